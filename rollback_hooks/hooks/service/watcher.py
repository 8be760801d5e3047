"""Track which paths have changed. The answer is a hint, and in any doubt it asks for a full scan."""

import os
import select
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from rollback_hooks.base.errors import describe
from rollback_hooks.base.system.files import TEMPORARY_PREFIX
from rollback_hooks.base.system.mounts import is_on_local_disks

if TYPE_CHECKING or sys.platform == "linux":
    from rollback_hooks.base.system.platforms.inotify import Inotify

_MOST_PATHS = 20_000
_PAUSE = 0.05
"""The seconds between two background reads, so that constant writing does not keep the service busy."""


class Watcher(FileSystemEventHandler):
    """A watcher of one root.

    It may call `on_change` from another thread. Only the thread that scans may use its methods.

    On Linux a scan asks for a watch on each folder just before it lists it. Elsewhere watchdog's observer only says
    that something has changed.
    """

    def __init__(self, root: Path, on_change: Callable[[], None], on_take: Callable[[], None], *, trust: bool) -> None:
        self._root = root
        self._on_change = on_change
        self._on_take = on_take
        self._trust = trust
        self._inotify: Inotify | None = None
        self._observer: BaseObserver | None = None
        self._wake_to_stop: int | None = None
        self._watched: int | None = None
        self._lock = threading.RLock()
        self._changed: set[str] | None = None
        self._new_in_git: set[str] = set()
        self.problem: str | None = "not started"
        """The reason why each checkpoint has to scan everything, if it has to."""
        self.has_failed = False
        """Whether watching has failed, so that no change is reported at all."""

    def start(self) -> None:
        """Start watching, or start over."""
        self.stop()
        self.has_failed = False
        self.problem, self._changed = None if self._trust else 'scan = "full"', None
        if not is_on_local_disks(self._root):
            self.problem = self.problem or "only inotify on a local disk is known to report every change"
        try:
            self._watched = self._root.stat().st_ino
            if sys.platform == "linux":
                self._start_inotify()
            else:
                self._start_observer()
        except OSError as error:
            self._fail(error)

    def _start_inotify(self) -> None:
        self._inotify = Inotify(str(self._root))
        self._inotify.watch("")
        stopping, self._wake_to_stop = os.pipe()
        # The thread has a descriptor of its own, so that it never waits on a number that has been given out again.
        descriptors = os.dup(self._inotify.descriptor), stopping
        threading.Thread(target=self._listen, args=descriptors, daemon=True).start()

    def _start_observer(self) -> None:
        observer = Observer()
        observer.schedule(self, str(self._root), recursive=True)
        observer.start()
        self._observer = observer

    def on_any_event(self, event: FileSystemEvent) -> None:
        self._on_change()

    def stop(self) -> None:
        with self._lock:
            if self._inotify:
                self._inotify.close()
            if self._wake_to_stop is not None:
                os.close(self._wake_to_stop)
            if self._observer:
                self._observer.stop()
            self._inotify = self._wake_to_stop = self._observer = None

    def _fail(self, error: OSError) -> None:
        """Stop watching and record why. Other programs need the watches that are left."""
        self.stop()
        self.problem = f"cannot watch: {describe(error)}"
        self.has_failed = True

    def _listen(self, events: int, stopping: int) -> None:
        waiting = select.poll()
        for descriptor in (events, stopping):
            waiting.register(descriptor, select.POLLIN)
        while stopping not in dict(waiting.poll()):
            if self._read():
                self._on_change()
            time.sleep(_PAUSE)
        os.close(events)
        os.close(stopping)

    def _read(self) -> bool:
        """Read the queued events, and return whether anything has changed."""
        with self._lock:
            notices = (
                {notice for notice in self._inotify.read() if TEMPORARY_PREFIX not in notice.path}
                if self._inotify
                else ()
            )
            self._new_in_git.update(path for path, is_a_folder in notices if is_a_folder and "/.git/" in f"/{path}/")
            if self._changed is not None:
                self._changed.update(notice.path for notice in notices)
                if "" in self._changed or len(self._changed) > _MOST_PATHS:
                    self._changed = None
        return bool(notices)

    def watch(self, folder: str) -> None:
        with self._lock:
            try:
                if self._inotify:
                    self._inotify.watch(folder)
            except OSError as error:
                self._fail(error)

    def watch_git(self, folder: str) -> None:
        """Watch a folder in a .git and all below it, since no scan lists those."""
        pending = [folder] if self._inotify else []
        for path in pending:
            self.watch(path)
            with suppress(OSError), os.scandir(self._root / path) as entries:
                pending += [f"{path}/{entry.name}" for entry in entries if entry.is_dir(follow_symlinks=False)]

    def unwatch(self, folder: str) -> None:
        with self._lock:
            if self._inotify:
                self._inotify.unwatch(folder)

    def take(self) -> set[str] | None:
        """Return every path that has changed since the last call, or None if that is not known."""
        if self._has_lost_the_root():
            self.start()
        with self._lock:
            if self._read():
                self._on_change()
            self._on_take()
            changed, new_in_git, self._changed, self._new_in_git = self._changed, self._new_in_git, set(), set()
        for folder in new_in_git:
            self.watch_git(folder)
        return changed if self.problem is None else None

    def _has_lost_the_root(self) -> bool:
        with suppress(OSError):
            return self._root.stat().st_ino != self._watched
        self._watched = None
        return False
