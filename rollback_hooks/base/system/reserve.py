"""A little disk space that is kept for the moment when there is no other."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.system.locations import data_home

SIZE = 4 << 20
_RECENT = 3600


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


def largest_recent_file(root: Path) -> str | None:
    """What has most likely filled the disk. This writes nothing, so it works where even the reserve is spent."""
    found = []
    for folder, _, names in os.walk(root):
        for path in (os.path.join(folder, name) for name in names):
            with suppress(OSError):
                if time.time() - (status := os.lstat(path)).st_mtime < _RECENT:
                    found.append((status.st_size, os.path.relpath(path, root)))
    return max(found)[1] if found else None
