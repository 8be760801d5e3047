"""Goals that take back one agent's work, one operation or one restore, and keep everything else."""

from collections.abc import Iterator
from typing import Literal

from rollback_hooks.base.errors import NotFoundError, UsageError
from rollback_hooks.base.strings import plural, printable, storable
from rollback_hooks.restore.merge import take_back
from rollback_hooks.restore.records import Goal
from rollback_hooks.sessions import authorship
from rollback_hooks.snapshot.changes import certain, is_work, notes_of, outside, work
from rollback_hooks.snapshot.notes import Skipped
from rollback_hooks.snapshot.scanner import State
from rollback_hooks.store import OpenStore
from rollback_hooks.store.calls import Call
from rollback_hooks.store.checkpoints import Checkpoint
from rollback_hooks.store.ids import only_match
from rollback_hooks.store.operations import Operation
from rollback_hooks.store.restores import Restore
from rollback_hooks.store.trees import Delta, same

Unit = Literal["call", "turn", "session"]


def of_an_agent(store: OpenStore, state: State, unit: Unit, name: str | None, *, force: bool) -> Goal:
    """Without a name, the last `unit` that changed files. An agent that asks gets its own."""
    column = f"{unit}_id"
    if name is None:
        caller = authorship.call_that_runs_us(store)
        last = next(_standing(store, state, "session_id = coalesce(?, session_id)", caller and caller.session_id), None)
        if last is None:
            return Goal(f"undo-{unit}", [], None, calls=[])
        where, values = f"{column} IS ? AND session_id = ?", [getattr(last, column), last.session_id]
        name = values[0] or last.session_id
    else:
        where, values = f"{column} = ?", [name := _full_name(store, unit, name)]
    calls = list(_standing(store, state, where, *values, first_only=False))
    # Some hosts number their calls anew in each session.
    calls = calls[:1] if unit == "call" else sorted(calls, key=lambda call: call.ended or 0, reverse=True)
    edits = [edit for call in calls for edit in reversed(authorship.own_edits(store, call))]
    made, changed = _repositories_touched(store, store.calls.select(f"after != before AND {where}", *values))
    deltas, conflicts = take_back(store, state.tree, outside(edits, made), merge=True, force=force)
    warnings = [doubt for call in calls for doubt in authorship.authorship_warnings(store, call)] + _unseen(
        store, where, values
    )
    for folder in sorted((made | changed).intersection(state.notes.repositories)):
        warnings.append(f"This {unit} also changed the repository {folder or '.'}, which is left alone.")
    return Goal(
        f"undo-{unit}",
        deltas,
        store.checkpoints.at(min((call.before or 0 for call in calls), default=None)),
        calls=calls,
        subject=f"{unit} {name}",
        conflicts=conflicts,
        warnings=warnings,
        skipped=_pruned(store, where, values),
    )


def _repositories_touched(store: OpenStore, calls: list[Call]) -> tuple[set[str], set[str]]:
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


def _full_name(store: OpenStore, unit: Unit, name: str) -> str:
    """A prefix will do, and so will a checkpoint that it made."""
    tables = ("calls",) if unit == "call" else ("calls", "turns")
    sql = " UNION ".join(f"SELECT {unit}_id FROM {table} WHERE instr({unit}_id, ?) = 1" for table in tables)
    rows = store.database.rows(sql, *[storable(name)] * len(tables)) if name else []
    found = only_match(name, [row[0] for row in rows]) or getattr(store.checkpoints.find(name), f"{unit}_id", None)
    if found is None:
        raise NotFoundError(f"No {unit} is named {name!r}. Give the id of a checkpoint that it made, from `list`.")
    return str(found)


def _standing(store: OpenStore, state: State, where: str, *values: object, first_only: bool = True) -> Iterator[Call]:
    """The calls whose changes have not been taken back, newest first."""
    undone = authorship.undone_calls(store)
    for call in store.calls.select(f"after != before AND {where}", *values):
        edits = [] if call.seq in undone else authorship.own_edits(store, call)
        # Among several calls, one can look undone only because a later one reversed it.
        if any(not first_only or not same(store.trees.find(state.tree, edit.path), edit.old) for edit in edits):
            yield call


def _unseen(store: OpenStore, where: str, values: list[str]) -> list[str]:
    test = "(task IS NOT NULL OR (status = 'abandoned' AND command IS NOT NULL AND NOT waited))"
    said = "A call never reported its end, or went on in the background. What it wrote then stays."
    return [said for _ in store.calls.select(f"{where} AND {test}", *values, limit=1)]


def _pruned(store: OpenStore, where: str, values: list[str]) -> list[Skipped]:
    stored = "before IN (SELECT seq FROM checkpoints) AND after IN (SELECT seq FROM checkpoints)"
    calls = store.calls.select(f"{where} AND after != before AND NOT ({stored})", *values)
    return [Skipped(".", "pruned", f"the checkpoints of {plural(len(calls), 'call')} have been pruned")] * bool(calls)


def of_an_operation(store: OpenStore, state: State, operation: Operation, *, merge: bool, force: bool) -> Goal:
    checkpoint, edits = _edits_of_operation(store, operation)
    deltas, conflicts = take_back(store, state.tree, filter(is_work, edits), merge=merge, force=force)
    return Goal("op-revert", deltas, checkpoint, subject=f"operation {operation.id}", conflicts=conflicts)


def _edits_of_operation(store: OpenStore, operation: Operation) -> tuple[Checkpoint, list[Delta]]:
    if operation.type not in ("checkpoint.created", "checkpoint.restored"):
        raise UsageError(f"{operation.id} is a {printable(operation.type)}, which changed no files. Name another.")
    if restore := store.restores.first("op_id = ?", operation.id):
        return store.checkpoints.get(restore.safety), store.trees.diff(restore.before, restore.after)
    made = operation.type == "checkpoint.created" and store.checkpoints.first("c.id = ?", operation.checkpoint_id)
    if not made or made.base is None:
        raise NotFoundError(f"The state before {operation.id} is not stored: it came first, or has been pruned.")
    before = store.checkpoints.get(made.parent or made.seq)
    edits = store.trees.diff(made.base, made.tree)
    return before, certain(edits, notes_of(store, before), notes_of(store, made))


def last_restore(store: OpenStore) -> Restore | None:
    """The one that `redo` reverses."""
    did_something = "before != after OR place_after != place_before OR git_after IS NOT NULL"
    return store.restores.first(f"kind != 'redo' AND NOT redone AND ({did_something})")


def redo(store: OpenStore, state: State, *, force: bool) -> Goal:
    restore = last_restore(store)
    if restore is None:
        raise NotFoundError("There is nothing to redo: no restore is left to reverse.")
    edits = filter(is_work, store.trees.diff(restore.before, restore.after))
    deltas, conflicts = take_back(store, state.tree, edits, merge=True, force=force)
    worked_since = work(store.trees.diff(restore.after, state.tree))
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
