"""The files named on a command line, read with a progress bar."""

import io
import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dashboard.cli import report
from ingest.sources.files import logs

STANDARD_INPUT = "-"

_ZONE_HINT = "Give the zone of such times with --timezone, as in --timezone Europe/Berlin"


def readable_file(path: str) -> str:
    if path == STANDARD_INPUT:
        return path
    if os.path.isdir(path):
        raise ArgumentTypeError(f"{path} is a folder; name the files in it")
    if not os.access(path, os.R_OK):
        raise ArgumentTypeError(f"cannot read {path}" if os.path.exists(path) else f"there is no file {path}")
    return path


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ArgumentTypeError(f"{name!r} is not a time zone; write it like Europe/Berlin or UTC") from None


def configure(parser: ArgumentParser) -> None:
    forms = "JSON Lines or a JSON array, gzipped or not; - is standard input"
    parser.add_argument("files", nargs="+", type=readable_file, metavar="FILE", help=forms)
    parser.add_argument("--timezone", type=_zone, metavar="ZONE", help="the zone of timestamps that have no offset")


class _CountedFile(io.FileIO):
    on_read: Callable[[int], Any]

    def readinto(self, buffer: Any) -> int | None:
        count = super().readinto(buffer)
        self.on_read(count or 0)
        return count


def open_file(path: str, on_read: Callable[[int], Any] = int) -> io.BufferedReader:
    file = _CountedFile(sys.stdin.fileno(), closefd=False) if path == STANDARD_INPUT else _CountedFile(path)
    file.on_read = on_read
    return io.BufferedReader(file, 2**16)


def entries(args: Namespace) -> Iterator[logs.LogRow | logs.BadRow]:
    on_disk = {path: path != STANDARD_INPUT and os.path.isfile(path) for path in args.files}
    size = sum(map(os.path.getsize, on_disk)) if all(on_disk.values()) else None
    with report.progress(total=size, unit="B", unit_scale=True) as bar:
        named = [
            logs.Log(path, partial(open_file, path, bar.update), rereadable) for path, rereadable in on_disk.items()
        ]
        yield from logs.read(named, args.timezone, _ZONE_HINT)
