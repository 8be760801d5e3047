"""Decide when to take a checkpoint while an agent is at work, and to which call or turn it belongs."""

import time

from rollback_hooks.base.model.config import Watch
from rollback_hooks.history.sessions.missed_events import record_missed_events
from rollback_hooks.history.sessions.running_calls import is_running
from rollback_hooks.restore.recovery import finish_interrupted
from rollback_hooks.workspace.scan.changes import work_changes
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.checkpoints import Cause
from rollback_hooks.workspace.workspace import Workspace

_FORGOTTEN_AFTER = 12 * 3600 * 10**9
"""A host that crashes never says that its turn has ended."""


class Debounce:
    """The timer for mid-run checkpoints.

    One is due once writing pauses, at the latest after the interval, and never twice within the interval.
    """

    def __init__(self, settings: Watch) -> None:
        self._settings = settings
        self._first: float | None = None
        self._last = 0.0
        self._not_before = 0.0
        self._is_set_aside = False

    def changed(self) -> bool:
        """Note a change, and return whether it is the first since the last checkpoint."""
        self._last = time.monotonic()
        if self._first is not None:
            return False
        self._first = self._last
        return True

    @property
    def due(self) -> float | None:
        if (first := self._first) is None:
            return None
        return max(self._not_before, min(self._last + self._settings.debounce, first + self._settings.interval))

    def reset(self) -> None:
        self._first = None

    def set_aside(self) -> None:
        """Suspend the timer, since a scan has taken the changes.

        If that scan is recorded, they need no checkpoint of their own.
        """
        self._is_set_aside |= self._first is not None
        self.reset()

    def settle(self, *, recorded: bool) -> None:
        """Restart the timer for the changes that were set aside, unless they have been recorded."""
        if self._is_set_aside and not recorded:
            self.changed()
        self._is_set_aside = False

    def delay_next(self, started: float) -> None:
        """Delay the next checkpoint, so that slow checkpoints leave most of the time to the agent."""
        self._not_before = started + max(self._settings.interval, 4 * (time.monotonic() - started))


def cause_of_changes(store: StoreTables) -> Cause | None:
    """Return the call that is under way, or else the turn, or None while no agent is at work."""
    recent = time.time_ns() - _FORGOTTEN_AFTER
    calls = [call for call in store.calls.under_way() if call.started > recent]
    if call := min(calls, key=lambda call: call.status != "open", default=None):
        return Cause("watch", "during", session=call.session, turn_id=call.turn_id, call=call.seq)
    turn = store.turns.newest_under_way(recent)
    return Cause("watch", "during", session=turn.session, turn_id=turn.turn_id) if turn else None


def has_missed_a_change(store: StoreTables, state: State) -> bool:
    """Return whether files have changed since a running call's last checkpoint, as they may before a watcher starts."""
    cause = cause_of_changes(store)
    return cause is not None and cause.call is not None and state.tree != store.restores.undo_cursor().tree


def checkpoint_during(workspace: Workspace) -> None:
    store = workspace.store
    if cause_of_changes(store) is None:
        return
    finish_interrupted(workspace)
    with workspace.recording():
        record_missed_events(workspace)
        state, known = workspace.scan(), store.restores.undo_cursor().tree
        cause = cause_of_changes(store)
        # What a restore or the log wrote is known already, or is nobody's work.
        if cause and (known is None or work_changes(store.trees.diff(known, state.tree))):
            opened = [call for call in store.calls.under_way() if call.status == "open"]
            running = [call.seq for call in opened if is_running(store, call)]
            is_gone = any(call.seq == cause.call for call in opened) and cause.call not in running
            checkpoint = workspace.record(state, Cause("watch", "during") if is_gone else cause).checkpoint
            for call in running:
                store.calls.set_last_seen(call, checkpoint.seq)
