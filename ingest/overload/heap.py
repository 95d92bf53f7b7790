"""Returns freed memory to the system. Only glibc keeps it, and only glibc has these calls."""

import ctypes
import platform
import threading
import time

_ARENA_MAX, _MMAP_THRESHOLD, _TRIM_THRESHOLD = -8, -3, -1  # The parameters of mallopt(3).
_SETTINGS = {_ARENA_MAX: 2, _MMAP_THRESHOLD: 4 * 2**20, _TRIM_THRESHOLD: 16 * 2**20}
_SECONDS_BETWEEN_TRIMS = 10

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def configure() -> None:
    """By default glibc keeps the freed memory of large bodies, and does so for each thread."""
    if _glibc:
        for parameter, value in _SETTINGS.items():
            _glibc.mallopt(parameter, value)


def trim() -> None:
    """Returns what is free between blocks in use too."""
    if _glibc:
        _glibc.malloc_trim(0)


def trim_in_background() -> None:
    def keep_trimming() -> None:
        while True:
            time.sleep(_SECONDS_BETWEEN_TRIMS)
            trim()

    threading.Thread(target=keep_trimming, name="Trimming the heap", daemon=True).start()
