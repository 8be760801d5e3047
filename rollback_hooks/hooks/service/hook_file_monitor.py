"""Put our hooks back while a call is still running: a host can drop them for good after a third of a second.

The monitor polls on a thread of its own. The watcher covers neither the user's settings nor the main checkout
of a worktree, and a root's worker may be busy for longer than that.
"""

import logging
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from rollback_hooks.base.errors import ConfigError
from rollback_hooks.base.model.events import Event
from rollback_hooks.history.sessions.running_calls import FORGOTTEN_AFTER
from rollback_hooks.history.sessions.tracking import session_of
from rollback_hooks.hosts.settings.hook_repair import HookFile
from rollback_hooks.shell.reading import read_command
from rollback_hooks.workspace.store.turns import SessionKey

_PAUSE = 0.04
_log = logging.getLogger(__name__)


class _Call(NamedTuple):
    session: SessionKey
    fingerprint: str
    started: int
    files: Mapping[HookFile, bool]
    """The files at risk, each with whether the call visibly reaches it."""


class HookFileMonitor:
    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._lock = threading.Lock()
        self._has_work = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def follow(self, event: Event, files: Mapping[HookFile, bool]) -> None:
        session = session_of(event)
        if event.kind == "before_tool":
            self.keep(session, event.fingerprint, time.time_ns(), files)
        elif event.kind in ("after_tool", "tool_failed") and self._calls:
            self._end(session, event.fingerprint, goes_on=self._reaches_a_hook_file(session) and _goes_on(event))
        elif event.kind in ("turn_started", "turn_ended", "session_ended"):
            self._end(session, None, goes_on=event.kind == "turn_ended" and bool(event.running_tasks))

    def _reaches_a_hook_file(self, session: SessionKey) -> bool:
        return any(call.session == session and any(call.files.values()) for call in self._calls)

    def keep(self, session: SessionKey, fingerprint: str, started: int, files: Mapping[HookFile, bool]) -> None:
        if files:
            with self._lock:
                self._calls.append(_Call(session, fingerprint, started, files))
                self._has_work.set()

    def _end(self, session: SessionKey, fingerprint: str | None, *, goes_on: bool) -> None:
        """Stop guarding files for the calls that have ended.

        A server that runs on in the background must not undo a person's removal of the hooks, so only the files that
        such a call visibly reaches stay guarded.
        """
        with self._lock:
            ending = [
                call for call in self._calls if call.session == session and fingerprint in (None, call.fingerprint)
            ]
            self._calls = [call for call in self._calls if call not in ending]
            for call in ending if goes_on else ():
                if reached := {file: True for file, is_reached in call.files.items() if is_reached}:
                    self._calls.append(call._replace(files=reached))

    def _files_at_risk(self) -> dict[HookFile, int]:
        """Return the guarded files, each with the start of the oldest call that could take our hooks from it."""
        with self._lock:
            self._calls = [call for call in self._calls if time.time_ns() - call.started < FORGOTTEN_AFTER]
            if not self._calls:
                self._has_work.clear()
            return {file: call.started for call in reversed(self._calls) for file in call.files}

    def _run(self) -> None:
        last: dict[HookFile, object] = {}
        repaired: dict[HookFile, object] = {}
        while self._has_work.wait():
            time.sleep(_PAUSE)
            for file, started in self._files_at_risk().items():
                version = file.version()
                # A file that has changed within the last pause may still be being written.
                if version != repaired.get(file) and version == last.get(file) and _repair(file, started):
                    repaired[file] = version
                last[file] = version


def _goes_on(event: Event) -> bool:
    return bool(event.background_task) or read_command(event.command or "", event.cwd).has_a_background_part


def _repair(file: HookFile, started: int) -> bool:
    """Put our hooks back, and return whether no further attempt is needed. The end of the call reports a failure."""
    try:
        with suppress(ConfigError):
            file.put_back(started)
            return True
        return not file.is_being_written()
    except Exception:
        _log.exception("The hooks could not be put back")
        return True
