"""Which paths have changed. The answer is a hint, and in any doubt it is "look at everything"."""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from rollback_hooks.base.errors import describe
from rollback_hooks.base.files import TEMPORARY_PREFIX
from rollback_hooks.base.mounts import is_on_local_disks

# Without a filter our own reads would be reported. With one, lost events are reported only if it names them.
_WANTED: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileAttribEvent,
    events.FileClosedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirCreatedEvent,
    events.DirAttribEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
    events.EventsLostEvent,
]
_MOST_PATHS = 20_000
_MOST_LATE_MARKERS = 30


class _Complaints(logging.Handler):
    """Once it runs, watchdog only logs that it has run out of watches."""

    def __init__(self, heard: Callable[[str], None]) -> None:
        super().__init__(logging.WARNING)
        self._heard = heard

    def emit(self, record: logging.LogRecord) -> None:
        if "overflowed" not in str(record.msg):  # An overflow is also reported as an event.
            self._heard(record.getMessage())


class Watcher(events.FileSystemEventHandler):
    """`on_change` is called from the observer's thread; all else is for one other thread."""

    def __init__(self, root: Path, on_change: Callable[[], None], *, trust: bool) -> None:
        self._root = root
        self._prefix = len(f"{root}/")
        self._on_change = on_change
        self._trust = trust
        self._observer: BaseObserver | None = None
        self._complaints = _Complaints(self._fail)
        self._watched: int | None = None
        self._lock = threading.Lock()
        self._changed: set[str] | None = None
        self._doubtful_folders: set[str] = set()
        self._marker = ""
        self._marker_seen = threading.Event()
        self._late_markers: list[int] = []
        self.problem: str | None = "not started"
        """Why each checkpoint has to scan everything, if it has to."""

    def start(self) -> None:
        """Start watching, or start over."""
        self.stop()
        self.problem = None if self._trust else 'scan = "full"'
        self._changed, self._doubtful_folders = None, set()
        if not is_on_local_disks(self._root):
            self.problem = self.problem or "only inotify on a local disk is known to report every change"
        logging.getLogger("watchdog").addHandler(self._complaints)
        try:
            self._watched = self._root.stat().st_ino
            observer = Observer()
            observer.schedule(self, str(self._root), recursive=True, event_filter=_WANTED)
            observer.start()
            self._observer = observer
        except OSError as error:
            self._fail(describe(error))

    def stop(self) -> None:
        logging.getLogger("watchdog").removeHandler(self._complaints)
        if self._observer:
            self._observer.stop()
            self._observer = None
        self._close_late_markers()

    def _fail(self, problem: str) -> None:
        self.problem = f"cannot watch: {problem}"

    @property
    def is_blind(self) -> bool:
        return (self.problem or "").startswith("cannot watch")

    def dispatch(self, event: events.FileSystemEvent) -> None:
        try:
            self._note(event)
        except Exception:  # An exception would end the observer's thread.
            self.distrust()

    def _note(self, event: events.FileSystemEvent) -> None:
        paths = [os.fsdecode(path)[self._prefix :] for path in (event.src_path, event.dest_path) if path]
        if isinstance(event, events.EventsLostEvent):
            self.distrust()
        elif paths == [self._marker] and not event.is_directory:
            if isinstance(event, events.FileModifiedEvent):
                self._marker_seen.set()
            return
        elif not (paths := [path for path in paths if TEMPORARY_PREFIX not in path]):
            return
        with self._lock:
            if isinstance(event, events.DirMovedEvent | events.DirAttribEvent) and not event.is_synthetic:
                self._doubtful_folders.update(paths)
            if self._changed is not None:
                self._changed.update(paths)
                if len(self._changed) > _MOST_PATHS:
                    self._changed = None
        if not _is_nameless(paths[0]):
            self._on_change()

    def distrust(self) -> None:
        with self._lock:
            self._changed = None

    def take(self, patience: float, is_left_out: Callable[[str], bool]) -> set[str] | None:
        """Every path that changed before this call, since the last one; None if that is not known."""
        if self._has_lost_the_root():
            self.start()
        caught_up = self.problem is None and self._catch_up(patience)
        with self._lock:
            doubtful, self._doubtful_folders = self._doubtful_folders, set()
        # A folder made in one that was then moved, or while it could not be read, gets no watch, in silence.
        if self.problem is None and not all(map(is_left_out, doubtful)):
            self.start()
        with self._lock:
            changed, self._changed = self._changed, set()
        return changed if caught_up and self.problem is None else None

    def _has_lost_the_root(self) -> bool:
        with suppress(OSError):
            if self._root.stat().st_ino != self._watched:
                return True
            observer = self._observer
            return observer is not None and not all(each.is_alive() for each in (observer, *observer.emitters))
        self._watched = None
        return False

    def _catch_up(self, patience: float) -> bool:
        """Write a marker under the same watch: events come in order, so all before it have come once it has.

        The marker is a file without a name. It is reported as "#INODE", and cannot be left behind.
        """
        try:
            descriptor = os.open(self._root, getattr(os, "O_TMPFILE", 0) | os.O_WRONLY, 0o600)
        except OSError:
            return False
        # A late marker stays open, or the next could get its inode and be mistaken for it.
        self._late_markers.append(descriptor)
        self._marker = f"#{os.fstat(descriptor).st_ino}"
        self._marker_seen.clear()
        with suppress(OSError):
            os.ftruncate(descriptor, 1)
        if self._marker_seen.wait(patience):
            self._close_late_markers()
            return True
        if len(self._late_markers) > _MOST_LATE_MARKERS:
            self._fail("its marker does not arrive")
        return False

    def _close_late_markers(self) -> None:
        while self._late_markers:
            os.close(self._late_markers.pop())


def _is_nameless(path: str) -> bool:
    return path[:1] == "#" and path[1:].isdecimal()
