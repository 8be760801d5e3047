"""A little disk space that is kept for the moment when there is no other."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.locations import data_home

SIZE = 4 << 20


def _file() -> Path:
    return data_home() / "reserve"


def keep() -> None:
    with suppress(OSError):
        if not _file().exists() and shutil.disk_usage(data_home()).free > 4 * SIZE:
            # A filesystem that compresses would keep no room for zeros.
            _file().write_bytes(os.urandom(1 << 20) * (SIZE >> 20))


def spend_if_needed(below: int = SIZE) -> None:
    with suppress(OSError):
        if shutil.disk_usage(data_home()).free < below:
            _file().unlink()
