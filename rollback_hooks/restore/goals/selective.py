"""Goals that take back one operation or one restore, and keep everything else."""

from rollback_hooks.base.errors import NotFoundError, RefusedError, UsageError
from rollback_hooks.base.model.records import Operation
from rollback_hooks.base.strings import printable
from rollback_hooks.history.changes.merge import take_back
from rollback_hooks.restore.goals.databases import files_still_taken_back, goals_of_redo
from rollback_hooks.restore.records import Goal
from rollback_hooks.workspace.scan.changes import is_work, notes_of, without_uncaptured, work_changes
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.store.restores import RestoreRow
from rollback_hooks.workspace.store.trees import Delta
from rollback_hooks.workspace.workspace import Workspace


def undo_operation(workspace: Workspace, state: State, operation: Operation, *, merge: bool, force: bool) -> Goal:
    store = workspace.store
    checkpoint, edits = _edits_of_operation(store, operation)
    deltas, conflicts = take_back(store, state.tree, filter(is_work, edits), merge=merge, force=force)
    return Goal("op-revert", deltas, checkpoint, subject=f"operation {operation.id}", conflicts=conflicts)


def _edits_of_operation(store: StoreTables, operation: Operation) -> tuple[CheckpointRow, list[Delta]]:
    if operation.type not in ("checkpoint.created", "checkpoint.restored"):
        raise UsageError(f"{operation.id} is a {printable(operation.type)}, which changed no files. Name another.")
    if restore := store.restores.with_op_id(operation.id):
        return store.checkpoints.get(restore.safety), store.trees.diff(restore.before, restore.after)
    made = operation.type == "checkpoint.created" and store.checkpoints.with_id(operation.checkpoint_id)
    if not made or made.base is None:
        raise NotFoundError(f"The state before {operation.id} is not stored: it came first, or has been pruned.")
    before = store.checkpoints.get(made.parent or made.seq)
    edits = store.trees.diff(made.base, made.tree)
    return before, without_uncaptured(edits, notes_of(store, before), notes_of(store, made))


def redo(workspace: Workspace, state: State, restore: RestoreRow, *, force: bool, pruned: list[Skipped]) -> Goal:
    store = workspace.store
    present = store.restores.at(restore.seq)
    if present is None or present.redone:
        raise RefusedError("Nothing was changed, since another command has reversed that restore meanwhile.")
    databases = goals_of_redo(workspace, restore)
    names = {database.name for database in databases}
    edits = (
        edit for edit in store.trees.diff(restore.before, restore.after) if is_work(edit) and edit.path not in names
    )
    deltas, conflicts = take_back(store, state.tree, edits, merge=True, force=force)
    worked_since = work_changes(store.trees.diff(restore.after, state.tree))
    return Goal(
        "redo",
        deltas,
        store.checkpoints.get(restore.safety),
        place=None if worked_since else restore.place_before,
        calls=[],
        reverses=restore.seq,
        subject=f"the restore {restore.op_id}",
        conflicts=conflicts,
        skipped=[*pruned, *files_still_taken_back(workspace, restore)],
        databases=databases,
    )
