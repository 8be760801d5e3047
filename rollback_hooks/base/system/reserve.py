"""A little disk space that is held in reserve, and freed when the disk is full."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.system.locations import data_home

SIZE = 4 << 20
_RECENT_SECONDS = 3600


def _reserve_file() -> Path:
    return data_home() / "reserve"


def keep() -> None:
    with suppress(OSError):
        if not _reserve_file().exists() and shutil.disk_usage(data_home()).free > 4 * SIZE:
            # A filesystem that compresses would keep no room for zeros.
            _reserve_file().write_bytes(os.urandom(1 << 20) * (SIZE >> 20))


def spend_if_needed(below: int = SIZE) -> None:
    with suppress(OSError):
        if shutil.disk_usage(data_home()).free < below:
            _reserve_file().unlink()


def largest_recent_file(root: Path) -> str | None:
    """Return the file that has most likely filled the disk. This writes nothing, so it works on a full disk."""
    found = []
    for folder, _, names in os.walk(root):
        for path in (os.path.join(folder, name) for name in names):
            with suppress(OSError):
                if time.time() - (status := os.lstat(path)).st_mtime < _RECENT_SECONDS:
                    found.append((status.st_size, os.path.relpath(path, root)))
    return max(found)[1] if found else None
