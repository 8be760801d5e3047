"""The changes that a call may have made while no checkpoint followed it. They have no known author."""

from typing import NamedTuple

from rollback_hooks.base.system.paths import nearest_covering
from rollback_hooks.history.sessions.running_calls import is_running
from rollback_hooks.workspace.scan.changes import notes_of, without_uncaptured, work_changes
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.checkpoints import CheckpointRow


class Gap(NamedTuple):
    start: CheckpointRow
    """The last checkpoint before the gap."""
    paths: list[str]
    """The paths that changed up to the first checkpoint after the gap, and that still differ."""


def gap_of(store: StoreTables, call: CallRow, present: State) -> Gap | None:
    """Return the call's gap, or None if checkpoints cover the whole call or no checkpoint is older than the gap."""
    if call.missed_start:
        start = store.checkpoints.last_before(call.started)
    elif call.missed_end or (call.status == "open" and not is_running(store, call)):
        start = store.checkpoints.at(call.last_seen) or store.checkpoints.at(call.before)
    else:
        return None
    if start is None:
        return None
    end = store.checkpoints.first_after(start.seq, call.ended or call.started)
    tree, notes = (end.tree, notes_of(store, end)) if end else (present.tree, present.notes)
    deltas = work_changes(without_uncaptured(store.trees.diff(start.tree, tree), notes_of(store, start), notes))
    possible = (delta for delta in deltas if call.owns is None or nearest_covering(delta.path, call.owns) is not None)
    return Gap(start, [delta.path for delta in possible if store.trees.find(present.tree, delta.path) != delta.old])
