"""Track which paths have changed. The answer is a hint, and in any doubt it asks for a full scan."""

import os
import select
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rollback_hooks.base.errors import describe
from rollback_hooks.base.system.files import TEMPORARY_PREFIX
from rollback_hooks.base.system.mounts import is_on_local_disks
from rollback_hooks.base.system.platforms import platform

if TYPE_CHECKING:
    from rollback_hooks.base.system.platforms.inotify import Inotify
    from rollback_hooks.hooks.service.observer import ObservedEvents

_MOST_PATHS = 20_000
_PAUSE = 0.05
"""The seconds between two background reads, so that constant writing does not keep the service busy."""


class Watcher:
    """A watcher of one root.

    It may call `on_change` from another thread. Only the thread that scans may use its methods. A scan asks for a watch
    on each folder just before it lists it.
    """

    def __init__(self, root: Path, on_change: Callable[[], None], on_take: Callable[[], None], *, scan: str) -> None:
        """`scan` is the setting of that name."""
        self._root = root
        self._on_change = on_change
        self._on_take = on_take
        self._scan = scan
        self._events: Inotify | ObservedEvents | None = None
        self._observed: ObservedEvents | None = None
        """This is `_events`, if they can come late."""
        self._wake_to_stop: int | None = None
        self._watched: int | None = None
        self._lock = threading.RLock()
        self._changed: set[str] | None = None
        self._new_in_git: set[str] = set()
        self.problem: str | None = "not started"
        """The reason why each checkpoint has to scan everything, if it has to."""
        self.has_failed = False
        """Whether watching has failed, so that no change is reported at all."""
        self._has_told = False

    def start(self) -> None:
        """Start watching, or start over."""
        self.stop()
        self.has_failed = False
        self.problem, self._changed = 'scan = "full"' if self._scan == "full" else None, None
        if not is_on_local_disks(self._root):
            self.problem = self.problem or "only a local disk is known to report every change"
        try:
            self._watched = self._root.stat().st_ino
            if self._scan != "observer" and (inotify := platform.open_inotify(str(self._root))):
                self._start_listening(inotify)
            else:
                from rollback_hooks.hooks.service.observer import ObservedEvents

                self._events = self._observed = ObservedEvents(self._root, self._on_change)
        except OSError as error:
            self._fail(error)

    def _start_listening(self, inotify: "Inotify") -> None:
        self._events = inotify
        inotify.watch("")
        stopping, self._wake_to_stop = os.pipe()
        # The thread has a descriptor of its own, so that it never waits on a number that has been given out again.
        threading.Thread(target=self._listen, args=(os.dup(inotify.descriptor), stopping), daemon=True).start()

    def stop(self) -> None:
        with self._lock:
            if self._events:
                self._events.close()
            if self._wake_to_stop is not None:
                os.close(self._wake_to_stop)
            self._events = self._observed = self._wake_to_stop = None

    def _fail(self, error: OSError) -> None:
        """Stop watching and record why. Other programs need the watches that are left."""
        self.stop()
        self.problem = f"cannot watch: {describe(error)}"
        self.has_failed = True

    def news(self) -> list[str]:
        """Return a warning if watching has failed. It is given only once."""
        if not self.has_failed or self._has_told or not self._root.is_dir():
            return []
        self._has_told = True
        return [f"Hooks still protect {self._root}, but are slower, since each scans all of it ({self.problem})."]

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
                {notice for notice in self._events.read() if TEMPORARY_PREFIX not in notice.path}
                if self._events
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
                if self._events:
                    self._events.watch(folder)
            except OSError as error:
                self._fail(error)

    def watch_git(self, folder: str) -> None:
        """Watch a folder in a .git and all below it, since no scan lists those."""
        pending = [folder] if self._events else []
        for path in pending:
            self.watch(path)
            with suppress(OSError), os.scandir(self._root / path) as entries:
                pending += [f"{path}/{entry.name}" for entry in entries if entry.is_dir(follow_symlinks=False)]

    def unwatch(self, folder: str) -> None:
        with self._lock:
            if self._events:
                self._events.unwatch(folder)

    def look_again_at(self, paths: Collection[str]) -> None:
        # Under load, an observer's event has been seen to come even after a later one.
        if self._observed and self._changed is not None:
            self._changed.update(paths)

    def take(self) -> set[str] | None:
        """Return every path that has changed since the last call, or None if that is not known."""
        if self._has_lost_the_root():
            self.start()
        if self._observed and self.problem is None:
            try:
                self._observed.catch_up()
            except OSError as error:
                self._fail(error)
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
