"""watchdog's observer for macOS, changed so that it tells of dropped events and reads nothing from the disk."""

from typing import Any

from watchdog.events import DirAttribEvent, EventsLostEvent, FileAttribEvent
from watchdog.observers.api import BaseObserver
from watchdog.observers.fsevents import FSEventsEmitter

# These values are from <FSEvents.h>: MustScanSubDirs, UserDropped, KernelDropped, RootChanged, Mount and Unmount.
_ANYTHING_MAY_HAVE_CHANGED = 0x1 | 0x2 | 0x4 | 0x20 | 0x40 | 0x80


class _Emitter(FSEventsEmitter):
    def queue_events(self, timeout: float, events: list[Any]) -> None:  # type: ignore[override]
        """Pass on each path. watchdog's own would look at each, and walk every folder that has moved."""
        for event in events:
            if event.flags & _ANYTHING_MAY_HAVE_CHANGED:
                self.queue_event(EventsLostEvent(self.watch.path, is_directory=True))
            else:
                self.queue_event((DirAttribEvent if event.is_directory else FileAttribEvent)(event.path))


def make_observer() -> BaseObserver:
    return BaseObserver(_Emitter, latency=0)
