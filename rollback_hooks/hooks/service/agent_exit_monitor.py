"""Notice that an agent's process has died in the middle of a call, which no event would ever tell."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from rollback_hooks.base.model.events import Event
from rollback_hooks.base.system.agent_process import nearest_ancestor_named
from rollback_hooks.base.system.platforms import platform
from rollback_hooks.history.sessions.tracking import session_of
from rollback_hooks.workspace.store.turns import SessionKey


@dataclass(slots=True)
class _Watch:
    pid: int | None
    open_calls: dict[str, Event] = field(default_factory=dict)


class AgentExitMonitor:
    """A monitor that calls `on_death` with the "before" event of a call whose agent has died."""

    def __init__(self, on_death: Callable[[Event], None]) -> None:
        self._on_death = on_death
        self._sessions: dict[SessionKey, _Watch] = {}
        self._awaited: set[int] = set()
        self._lock = threading.Lock()

    def watch_agent(self, event: Event, connection: socket.socket, program: str | None) -> int | None:
        """Return the pid of the agent that begins this call. Call it while the hook still waits for its reply."""
        with self._lock:
            if (session := session_of(event)) not in self._sessions:
                self._sessions[session] = _Watch(self._await_the_sender(connection, program))
            return self._sessions[session].pid

    def follow(self, event: Event) -> None:
        """Note which calls are open after this event."""
        session, call = session_of(event), event.call_id or event.fingerprint
        with self._lock:
            if event.kind == "before_tool" and session in self._sessions:
                self._sessions[session].open_calls[call] = event
            elif event.kind in ("after_tool", "tool_failed") and session in self._sessions:
                self._sessions[session].open_calls.pop(call, None)
            elif event.kind in ("session_started", "turn_started", "session_ended"):
                # Another process may go on with the session.
                self._sessions.pop(session, None)

    def _await_the_sender(self, connection: socket.socket, program: str | None) -> int | None:
        if program is None:
            return None
        with suppress(OSError):
            pid = nearest_ancestor_named(program, platform.pid_of_peer(connection))
            if pid and pid not in self._awaited:
                threading.Thread(target=self._await, args=(pid, platform.waiter_for_exit(pid)), daemon=True).start()
                self._awaited.add(pid)
            return pid
        return None

    def _await(self, pid: int, wait: Callable[[], None]) -> None:
        wait()
        with self._lock:
            self._awaited.discard(pid)
            dead = [self._sessions.pop(key) for key, watch in list(self._sessions.items()) if watch.pid == pid]
        for watch in dead:
            if watch.open_calls:
                self._on_death(watch.open_calls.popitem()[1])
