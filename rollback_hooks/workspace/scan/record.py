"""Record a scanned state as a checkpoint."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from rollback_hooks.base.errors import PreflightError
from rollback_hooks.base.model.records import Checkpoint
from rollback_hooks.base.strings import storable
from rollback_hooks.base.system.gitdir import Head
from rollback_hooks.workspace.scan.changes import notes_of, outside_folders, work_changes
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.checkpoints import Cause, CheckpointRow
from rollback_hooks.workspace.store.restores import UndoCursor
from rollback_hooks.workspace.store.trees import EMPTY

STOPS = ("manual", "hook")
"""The sources that `undo` stops at. A checkpoint of another source is promoted when one lands on it."""


@dataclass(frozen=True, slots=True)
class CheckpointResult:
    """The result of taking a checkpoint. `created` is False if the latest one held this state already."""

    id: str
    created: bool
    skipped: list[Skipped]
    checkpoint: Checkpoint
    commit: str | None = None
    """HEAD's short hash, if a commit was asked for."""
    left_out: list[Skipped] = field(default_factory=list)
    """New files that the checkpoint holds, and the commit does not."""


class Recorded(NamedTuple):
    """A recorded state's checkpoint. `created` is False if the latest one held this state already."""

    checkpoint: CheckpointRow
    created: bool
    skipped: list[Skipped]

    def to_public(self) -> CheckpointResult:
        return CheckpointResult(self.checkpoint.id, self.created, self.skipped, self.checkpoint.to_public())


def record(store: StoreTables, state: State, head: Head, cause: Cause) -> Recorded:
    """Return the checkpoint of a state, which is added if need be. Call it in the transaction of the scan."""
    latest, place = store.checkpoints.latest(), store.restores.undo_cursor()
    here = storable(head.branch), storable(head.commit)
    if (
        latest
        and cause.dedupe
        and (latest.tree, latest.git, latest.branch, latest.head) == (state.tree, state.git, *here)
        and not _has_other_access(store, latest, state)
    ):
        seq, created = latest.seq, False
        _reuse(store, latest, state, cause)
    else:
        seq, created = _add(store, state, head, cause, place), True
    if cause.label:
        store.checkpoints.add_label(seq, cause.label)
    if created or place.tree != state.tree:
        store.restores.move_to(UndoCursor(seq, state.tree))
    checkpoint = store.checkpoints.get(seq)
    if created:
        details = {"source": cause.source, "phase": cause.phase, "agent": checkpoint.agent, "label": cause.label}
        store.operations.append("checkpoint.created", checkpoint.id, details)
    return Recorded(checkpoint, created, state.problems)


def _has_other_access(store: StoreTables, latest: CheckpointRow, state: State) -> bool:
    with suppress(PreflightError):
        return latest.notes != state.notes_digest and notes_of(store, latest).has_other_access_than(state.notes)
    return False


def _add(store: StoreTables, state: State, head: Head, cause: Cause, place: UndoCursor) -> int:
    base = place.tree
    try:
        deltas = store.trees.diff(base or EMPTY, state.tree)
    except PreflightError:
        # Damage to the past must not cost the present its checkpoint.
        base, deltas = None, store.trees.diff(EMPTY, state.tree)
    changes = work_changes(outside_folders(deltas, state.notes.repositories))
    seq = store.checkpoints.add(
        cause,
        head,
        changes,
        tree=state.tree,
        base=base,
        notes=state.notes_digest,
        git=state.git,
        parent=place.checkpoint,
    )
    store.own_versions.note(seq, deltas)
    return seq


def _reuse(store: StoreTables, latest: CheckpointRow, state: State, cause: Cause) -> None:
    if latest.source not in STOPS and cause.source in STOPS:
        store.checkpoints.set_cause(latest.seq, cause)
    if latest.notes != state.notes_digest:
        try:
            notes = notes_of(store, latest).joined(state.notes)
        except PreflightError:
            notes = state.notes
        store.checkpoints.set_notes(latest.seq, store.objects.put(notes.encode()))
