"""Runs the commands that read files, and takes examples from the docs."""

import json
import re
import sys
from pathlib import Path
from unittest import mock

import pytest

from dashboard import cli

DOCS = Path(__file__).parents[3] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def write(path, rows):
    path.write_text("".join(f"{row if isinstance(row, str) else json.dumps(row)}\n" for row in rows))
    return path


def run(capsys, *words):
    """The exit status, the output and the errors of a command run in this process."""
    with mock.patch.object(sys, "argv", ["toolvitals", *map(str, words)]), pytest.raises(SystemExit) as stopped:
        cli.main()
    out, err = capsys.readouterr()
    status = stopped.value.code
    return (1, out, err + status) if isinstance(status, str) else (status, out, err)
