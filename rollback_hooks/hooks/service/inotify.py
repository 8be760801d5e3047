"""Linux's file events for chosen folders. watchdog's observer can only watch a whole tree, node_modules and all."""

import ctypes
import errno
import os
import struct
from collections.abc import Iterator
from typing import NamedTuple

from watchdog.observers.inotify_c import InotifyConstants as In
from watchdog.observers.inotify_c import WatchDescriptor, inotify_add_watch, inotify_init, inotify_rm_watch

from rollback_hooks.base.system.paths import join

_HEAD = struct.Struct("iIII")
_CHANGES = In.IN_MODIFY | In.IN_ATTRIB | In.IN_CLOSE_WRITE | In.IN_MOVE | In.IN_CREATE | In.IN_DELETE
_MASK = _CHANGES | In.IN_MOVE_SELF | In.IN_ONLYDIR | In.IN_DONT_FOLLOW
_NOT_THERE_TO_WATCH = (errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.ELOOP, errno.ENAMETOOLONG)


class Notice(NamedTuple):
    path: str
    """Empty if anything may have changed."""
    is_a_folder: bool = False


class Inotify:
    """The kernel queues an event before the call that causes it returns, so `read` misses none that came before it."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._paths: dict[int, str] = {}
        self._watches: dict[str, int] = {}
        self.descriptor = inotify_init()
        if self.descriptor < 0:
            raise OSError(ctypes.get_errno(), "no inotify instance is left")
        os.set_inheritable(self.descriptor, False)
        os.set_blocking(self.descriptor, False)

    def watch(self, path: str) -> None:
        """A folder that has moved keeps its watch, and gets its new name here."""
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
            inotify_rm_watch(self.descriptor, WatchDescriptor(watch))

    def read(self) -> Iterator[Notice]:
        while True:
            try:
                events = os.read(self.descriptor, 1 << 16)
            except BlockingIOError:
                return
            at = 0
            while at < len(events):
                watch, mask, _, length = _HEAD.unpack_from(events, at)
                at += _HEAD.size + length
                name, folder = os.fsdecode(events[at - length : at].rstrip(b"\0")), self._paths.get(watch)
                if mask & (In.IN_Q_OVERFLOW | In.IN_UNMOUNT):
                    yield Notice("")
                elif folder is not None and (name or not folder):
                    # What happens to any other folder itself is told by the one above it.
                    yield Notice(join(folder, name), bool(mask & In.IN_ISDIR))
                if mask & In.IN_IGNORED and folder is not None:
                    del self._paths[watch]
                    if self._watches.get(folder) == watch:
                        del self._watches[folder]

    def close(self) -> None:
        os.close(self.descriptor)
