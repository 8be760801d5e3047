"""Goals that take back one agent's work, one operation or one restore, and keep everything else."""

import os

from rollback_hooks.base.errors import NotFoundError, RefusedError, UsageError
from rollback_hooks.base.locations import LOOSE
from rollback_hooks.base.paths import for_people
from rollback_hooks.base.strings import plural, printable, summarize_names
from rollback_hooks.records import Operation
from rollback_hooks.restore.merge import take_back
from rollback_hooks.restore.plan import Goal
from rollback_hooks.sessions import authorship
from rollback_hooks.sessions.nested import nested_edits
from rollback_hooks.sessions.work import Work, calls_not_undone
from rollback_hooks.snapshot.changes import is_work, notes_of, outside_folders, without_uncaptured, work_changes
from rollback_hooks.snapshot.notes import Skipped
from rollback_hooks.snapshot.scanner import State
from rollback_hooks.store import OpenStore, owner_of
from rollback_hooks.store.calls import CallRow
from rollback_hooks.store.checkpoints import CheckpointRow
from rollback_hooks.store.restores import RestoreRow
from rollback_hooks.store.trees import EMPTY, Delta
from rollback_hooks.workspace import Workspace


def undo_work(workspace: Workspace, state: State, work: Work, *, force: bool) -> Goal:
    """Take back the share of some work that lies in this root."""
    store, unit = workspace.store, work.unit
    calls = list(calls_not_undone(store, work.calls))
    calls = calls[:1] if unit == "call" else sorted(calls, key=lambda call: call.ended or 0, reverse=True)
    edits = [edit for call in calls for edit in reversed(authorship.own_edits(store, call))]
    warnings = [warning for call in calls for warning in authorship.authorship_warnings(store, call)]
    edits = _without_nested_work(workspace, state, work, edits, warnings)
    with_changes = [call for call in work.calls if call.has_changes]
    made, changed = _repositories_touched(store, with_changes)
    deltas, conflicts = take_back(store, state.tree, outside_folders(edits, made), merge=True, force=force)
    if any(map(_may_have_written_unseen, work.calls)):
        warnings.append("A call never reported its end, or went on in the background. What it wrote then stays.")
    for folder in sorted((made | changed).intersection(state.notes.repositories)):
        warnings.append(f"This {unit} also changed the repository {folder or '.'}, which is left alone.")
    if workspace.is_loose:
        warnings += [f"This {unit} made the repository {path}, which stays." for path in _roots_made(store, work.calls)]
    return Goal(
        f"undo-{unit}",
        deltas,
        store.checkpoints.at(min((call.before or 0 for call in calls), default=None)),
        calls=calls,
        lost_git=_before_the_root_was_removed(store, calls) if state.git is None else None,
        subject=subject_of(work),
        conflicts=conflicts,
        warnings=warnings,
        skipped=_report_pruned(store, with_changes) + _report_not_saved(workspace, work),
    )


def subject_of(work: Work) -> str:
    return f"{work.unit} {work.id or work.session.session_id}"


def _without_nested_work(
    workspace: Workspace, state: State, work: Work, edits: list[Delta], warnings: list[str]
) -> list[Delta]:
    """A nested repository's own store knows who made an edit there while these calls ran."""
    since = min((call.started for call in work.calls), default=0)
    theirs = {each.edit: each.call for each in nested_edits(workspace, state.notes, since)} if edits else {}
    others = [edit for edit in edits if edit in theirs and theirs[edit].session != work.session]
    if paths := [edit.path for edit in work_changes(others)]:
        agents = summarize_names(sorted({theirs[edit].agent for edit in others}))
        warnings.append(f"Another session of {agents} changed {summarize_names(paths)} meanwhile, which stays.")
    return [edit for edit in edits if edit not in theirs]


def _before_the_root_was_removed(store: OpenStore, calls: list[CallRow]) -> CheckpointRow | None:
    for call in calls:
        before, after = store.checkpoints.at(call.before), store.checkpoints.at(call.after)
        if before and after and before.git and after.git is None and after.tree == EMPTY:
            return before
    return None


def _roots_made(store: OpenStore, calls: list[CallRow]) -> list[str]:
    def roots_in(seq: int | None) -> set[str]:
        checkpoint = store.checkpoints.at(seq)
        omitted = notes_of(store, checkpoint).omitted if checkpoint else {}
        return {path for path, omission in omitted.items() if omission.reason == "root"}

    made = {path for call in calls for path in roots_in(call.after) - roots_in(call.before)}
    return [for_people(f"/{path}") for path in sorted(made) if os.path.isdir(f"/{path}")]


def _report_not_saved(workspace: Workspace, work: Work) -> list[Skipped]:
    """What a call was allowed to change outside its own root, although that could not be saved."""
    store, found = workspace.store, dict[str, Skipped]()
    for call in (call for call in work.calls if call.after is not None):
        before = store.checkpoints.at(call.before) if workspace.is_loose else None
        for each in notes_of(store, before).problems() if before else ():
            found[each.path] = Skipped(each.path, each.reason, f"it was not saved ({each.detail})")
        for root in call.other_roots:
            twins = (
                workspace.other(root).store.calls.with_id(call.session, call.call_id) if owner_of(root.store) else []
            )
            if not any(twin.before is not None and twin.after is not None for twin in twins):
                what = "outside any project" if root.path == LOOSE else "there"
                found[str(root.path)] = Skipped(
                    str(root.path), "not-saved", f"no checkpoint has what a call did {what}"
                )
    return list(found.values())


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


def redo(workspace: Workspace, state: State, restore: RestoreRow, *, force: bool, pruned: list[Skipped]) -> Goal:
    store = workspace.store
    present = store.restores.at(restore.seq)
    if present is None or present.redone:
        raise RefusedError("Nothing was changed, since another command has reversed that restore meanwhile.")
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
        skipped=pruned,
    )
