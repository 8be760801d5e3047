"""Linux's file events for chosen folders. watchdog's observer can only watch a whole tree, including node_modules."""

import ctypes
import errno
import os
import struct
from collections.abc import Iterator

from rollback_hooks.base.system.paths import ChangedPath, join

_libc = ctypes.CDLL(None, use_errno=True)
inotify_init1, inotify_add_watch, inotify_rm_watch = (
    _libc.inotify_init1,
    _libc.inotify_add_watch,
    _libc.inotify_rm_watch,
)

# These values are from <sys/inotify.h>, and are the same on every architecture.
_IN_MODIFY = 0x2
_IN_ATTRIB = 0x4
_IN_CLOSE_WRITE = 0x8
_IN_MOVE = 0xC0
_IN_CREATE = 0x100
_IN_DELETE = 0x200
_IN_MOVE_SELF = 0x800
_IN_UNMOUNT = 0x2000
_IN_Q_OVERFLOW = 0x4000
_IN_IGNORED = 0x8000
_IN_ONLYDIR = 0x1000000
_IN_DONT_FOLLOW = 0x2000000
_IN_ISDIR = 0x40000000

_EVENT_HEADER = struct.Struct("iIII")
_CHANGES = _IN_MODIFY | _IN_ATTRIB | _IN_CLOSE_WRITE | _IN_MOVE | _IN_CREATE | _IN_DELETE
_MASK = _CHANGES | _IN_MOVE_SELF | _IN_ONLYDIR | _IN_DONT_FOLLOW
_NOT_THERE_TO_WATCH = (errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.ELOOP, errno.ENAMETOOLONG)


class Inotify:
    """One inotify instance.

    The kernel queues an event before the system call that causes it returns, so `read` misses no earlier change.
    """

    def __init__(self, root: str) -> None:
        self._root = root
        self._paths: dict[int, str] = {}
        self._watches: dict[str, int] = {}
        self.descriptor: int = inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self.descriptor < 0:
            raise OSError(ctypes.get_errno(), "no inotify instance is left")

    def watch(self, path: str) -> None:
        """Watch a folder. One that has moved keeps its watch, and gets its new name here."""
        watch = inotify_add_watch(self.descriptor, os.fsencode(f"{self._root}/{path}"), _MASK)
        if watch < 0:
            if (number := ctypes.get_errno()) in _NOT_THERE_TO_WATCH:
                return
            raise OSError(
                number, "the inotify watch limit is reached" if number == errno.ENOSPC else os.strerror(number)
            )
        if self._watches.get(path, watch) != watch:
            self.unwatch(path)
        self._paths[watch], self._watches[path] = path, watch

    def unwatch(self, path: str) -> None:
        watch = self._watches.pop(path, None)
        if watch is not None and self._paths.get(watch) == path:
            del self._paths[watch]
            inotify_rm_watch(self.descriptor, watch)

    def read(self) -> Iterator[ChangedPath]:
        """Yield the changes that the kernel has queued, without waiting for more."""
        while True:
            try:
                events = os.read(self.descriptor, 1 << 16)
            except BlockingIOError:
                return
            offset = 0
            while offset < len(events):
                watch, mask, _, length = _EVENT_HEADER.unpack_from(events, offset)
                offset += _EVENT_HEADER.size + length
                name, folder = os.fsdecode(events[offset - length : offset].rstrip(b"\0")), self._paths.get(watch)
                if mask & (_IN_Q_OVERFLOW | _IN_UNMOUNT):
                    yield ChangedPath("")
                elif folder is not None and (name or not folder):
                    # A change to a folder itself, other than the root, is reported by the watch on its parent.
                    yield ChangedPath(join(folder, name), bool(mask & _IN_ISDIR))
                if mask & _IN_IGNORED and folder is not None:
                    del self._paths[watch]
                    if self._watches.get(folder) == watch:
                        del self._watches[folder]

    def close(self) -> None:
        os.close(self.descriptor)
