"""File events from watchdog's observer, as on macOS. They come late, so a cookie file shows when all have arrived."""

import os
import threading
from collections.abc import Callable
from pathlib import Path

from watchdog import events

from rollback_hooks.base.system.files import TEMPORARY_PREFIX, temporary_name
from rollback_hooks.base.system.paths import ChangedPath, join, split
from rollback_hooks.base.system.platforms import platform

_SECONDS_FOR_A_COOKIE = 0.25
_MOST_LATE_COOKIES = 3
_MOST_PATHS = 20_000
_ANYTHING = ChangedPath("")
_WANTED: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileDeletedEvent, events.FileMovedEvent, events.FileAttribEvent),
    *(events.DirCreatedEvent, events.DirDeletedEvent, events.DirMovedEvent, events.DirAttribEvent),
    *(events.FileModifiedEvent, events.FileClosedEvent, events.EventsLostEvent),
]


class ObservedEvents(events.FileSystemEventHandler):
    """The observer reports the whole tree. Only events in the folders that are given to `watch` are kept."""

    def __init__(self, root: Path, on_change: Callable[[], None]) -> None:
        self._root = root
        self._depth = len(root.parts)
        self._on_change = on_change
        self._folders = {""}
        self._lock = threading.Lock()
        self._changed: set[ChangedPath] = set()
        self._cookie, self._has_seen_the_cookie, self._late_cookies = "", threading.Event(), 0
        self._observer = platform.make_observer()
        try:
            self._observer.schedule(self, str(root), recursive=True, event_filter=_WANTED)
            self._observer.start()
        except (OSError, SystemError, RuntimeError) as error:
            self.close()
            raise OSError(f"the observer did not start ({error})") from error

    def dispatch(self, event: events.FileSystemEvent) -> None:
        for given in filter(None, (event.src_path, event.dest_path)):
            # The system may spell the root in another Unicode form.
            path = "/".join(os.fsdecode(given).split("/")[self._depth :])
            if isinstance(event, events.EventsLostEvent):
                self._note(_ANYTHING)
            elif TEMPORARY_PREFIX in path:
                if path == self._cookie:
                    self._has_seen_the_cookie.set()
            elif split(path)[0] in self._folders:
                self._note(ChangedPath(path, event.is_directory))

    def _note(self, change: ChangedPath) -> None:
        with self._lock:
            self._changed.add(change if len(self._changed) < _MOST_PATHS else _ANYTHING)
        self._on_change()

    def watch(self, path: str) -> None:
        self._folders.add(path)

    def unwatch(self, path: str) -> None:
        self._folders.discard(path)

    def catch_up(self) -> None:
        """Wait until every earlier change has been reported. If that keeps failing, raise OSError."""
        self._has_seen_the_cookie.clear()
        # A dev server's own watcher, and git, pass over what happens in .git.
        self._cookie = join(".git" if (self._root / ".git").is_dir() else "", temporary_name())
        try:
            os.close(os.open(self._root / self._cookie, os.O_CREAT | os.O_EXCL, 0o600))
            os.unlink(self._root / self._cookie)
            is_late = not self._has_seen_the_cookie.wait(_SECONDS_FOR_A_COOKIE)
        except OSError:
            is_late = True
        self._late_cookies = self._late_cookies + 1 if is_late else 0
        if self._late_cookies >= _MOST_LATE_COOKIES:
            raise OSError("the observer's events do not arrive in time")
        if is_late:
            self._note(_ANYTHING)

    def read(self) -> set[ChangedPath]:
        """Return the changes that have been reported since the last call."""
        with self._lock:
            changed, self._changed = self._changed, set()
        return changed

    def close(self) -> None:
        self._observer.stop()
