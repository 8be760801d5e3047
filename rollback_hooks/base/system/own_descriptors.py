"""Read files without releasing this process's locks on them.

Closing any descriptor of a file drops all POSIX locks that the process holds on it. A program that uses us as a library
may hold such locks, as SQLite does. So our descriptor stays open for as long as the file is open elsewhere in this
process.
"""

import os
import threading
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK

_kept_open: dict[tuple[int, int], int] = {}
"""Our descriptors that cannot be closed yet, by device and inode."""
_lock = threading.RLock()


def inodes_open_here() -> set[int]:
    """Return the inodes that the rest of this process has open, and close our descriptors of all other files."""
    inodes = set()
    with _lock:
        with suppress(OSError):
            for descriptor in set(map(int, os.listdir("/dev/fd"))) - set(_kept_open.values()):
                with suppress(OSError):
                    inodes.add(os.fstat(descriptor).st_ino)
        for device, inode in list(_kept_open):
            if inode not in inodes:
                os.close(_kept_open.pop((device, inode)))
    return inodes


def is_open_here(path: str | Path) -> bool:
    with suppress(OSError):
        return os.lstat(path).st_ino in inodes_open_here()
    return False


@contextmanager
def reading(path: str | Path, open_here: Container[int] | None = None, folder: int | None = None) -> Iterator[int]:
    """Yield a descriptor at the start of a file.

    A final link is not followed, and a FIFO does not block. A caller that reads many files passes one result of
    `inodes_open_here` for all. `path` may be relative to `folder`.
    """
    open_here = inodes_open_here() if open_here is None else open_here
    descriptor = _kept_descriptor(path, folder)
    if descriptor is None:
        descriptor = os.open(path, _FLAGS, dir_fd=folder)
        status = os.fstat(descriptor)
        if status.st_ino not in open_here:
            try:
                yield descriptor
            finally:
                os.close(descriptor)
            return
        _kept_open.setdefault((status.st_dev, status.st_ino), descriptor)
    with _lock:
        os.lseek(descriptor, 0, os.SEEK_SET)
        yield descriptor


def _kept_descriptor(path: str | Path, folder: int | None) -> int | None:
    if not _kept_open:
        return None
    status = os.lstat(path, dir_fd=folder)
    return _kept_open.get((status.st_dev, status.st_ino))


def read_start(path: str | Path, size: int) -> bytes:
    with reading(path) as descriptor:
        return os.read(descriptor, size)
