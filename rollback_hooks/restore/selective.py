"""Goals that take back one agent's work, one operation or one restore, and keep everything else."""

from rollback_hooks.base.errors import NotFoundError, UsageError
from rollback_hooks.base.strings import plural, printable
from rollback_hooks.records import Operation
from rollback_hooks.restore.merge import take_back
from rollback_hooks.restore.plan import Goal
from rollback_hooks.sessions import authorship
from rollback_hooks.sessions.work import calls_not_undone, find_work, last_work
from rollback_hooks.snapshot.changes import is_work, notes_of, outside_folders, without_uncaptured, work_changes
from rollback_hooks.snapshot.notes import Skipped
from rollback_hooks.snapshot.scanner import State
from rollback_hooks.store import OpenStore
from rollback_hooks.store.calls import CallRow, Unit
from rollback_hooks.store.checkpoints import CheckpointRow
from rollback_hooks.store.trees import Delta
from rollback_hooks.workspace import Workspace


def undo_work(workspace: Workspace, state: State, unit: Unit, name: str | None, *, force: bool) -> Goal:
    """Without a name, the last `unit` that changed files. An agent that asks gets its own."""
    store = workspace.store
    chosen = last_work(store, state.tree, unit) if name is None else find_work(store, unit, name)
    if chosen is None:
        return Goal(f"undo-{unit}", [], None, calls=[])
    calls = list(calls_not_undone(store, chosen.calls))
    # Some hosts number their calls anew in each turn.
    calls = calls[:1] if unit == "call" else sorted(calls, key=lambda call: call.ended or 0, reverse=True)
    edits = [edit for call in calls for edit in reversed(authorship.own_edits(store, call))]
    with_changes = [call for call in chosen.calls if call.has_changes]
    made, changed = _repositories_touched(store, with_changes)
    deltas, conflicts = take_back(store, state.tree, outside_folders(edits, made), merge=True, force=force)
    warnings = [warning for call in calls for warning in authorship.authorship_warnings(store, call)]
    if any(map(_may_have_written_unseen, chosen.calls)):
        warnings.append("A call never reported its end, or went on in the background. What it wrote then stays.")
    for folder in sorted((made | changed).intersection(state.notes.repositories)):
        warnings.append(f"This {unit} also changed the repository {folder or '.'}, which is left alone.")
    return Goal(
        f"undo-{unit}",
        deltas,
        store.checkpoints.at(min((call.before or 0 for call in calls), default=None)),
        calls=calls,
        subject=f"{unit} {chosen.id or chosen.session.session_id}",
        conflicts=conflicts,
        warnings=warnings,
        skipped=_report_pruned(store, with_changes),
    )


def _repositories_touched(store: OpenStore, calls: list[CallRow]) -> tuple[set[str], set[str]]:
    """The repositories that these calls made, and those that were there before and that they changed."""
    made: set[str] = set()
    changed: set[str] = set()
    for call in sorted(calls, key=lambda call: call.seq):
        before, after = store.checkpoints.at(call.before), store.checkpoints.at(call.after)
        if before is None or after is None:
            continue
        earlier, later = notes_of(store, before).repositories, notes_of(store, after).repositories
        for folder in {*earlier, *later}:
            old = store.trees.find(before.tree, folder)
            if old is None and folder not in changed:
                made.add(folder)
            elif folder not in made and old != store.trees.find(after.tree, folder):
                changed.add(folder)
    return made, changed


def _may_have_written_unseen(call: CallRow) -> bool:
    return call.task is not None or (call.status == "abandoned" and call.command is not None and not call.waited)


def _report_pruned(store: OpenStore, calls: list[CallRow]) -> list[Skipped]:
    pruned = [call for call in calls if not (store.checkpoints.at(call.before) and store.checkpoints.at(call.after))]
    if not pruned:
        return []
    return [Skipped(".", "pruned", f"the checkpoints of {plural(len(pruned), 'call')} have been pruned")]


def undo_operation(workspace: Workspace, state: State, operation: Operation, *, merge: bool, force: bool) -> Goal:
    store = workspace.store
    checkpoint, edits = _edits_of_operation(store, operation)
    deltas, conflicts = take_back(store, state.tree, filter(is_work, edits), merge=merge, force=force)
    return Goal("op-revert", deltas, checkpoint, subject=f"operation {operation.id}", conflicts=conflicts)


def _edits_of_operation(store: OpenStore, operation: Operation) -> tuple[CheckpointRow, list[Delta]]:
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


def redo(workspace: Workspace, state: State, *, force: bool) -> Goal:
    store = workspace.store
    restore = store.restores.next_to_redo()
    if restore is None:
        raise NotFoundError("There is nothing to redo: no restore is left to reverse.")
    edits = filter(is_work, store.trees.diff(restore.before, restore.after))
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
    )
