"""Decide for each database whether it goes back, and how."""

import shlex

from rollback_hooks.base.model.databases import DatabaseChange, describe_tables, is_on_a_server
from rollback_hooks.restore.plan.in_use import find_in_use
from rollback_hooks.restore.records import DatabaseGoal, Goal, PlannedDatabase, RestoreOptions
from rollback_hooks.workspace.databases.discovery import engine_named
from rollback_hooks.workspace.databases.engine import DatabaseError
from rollback_hooks.workspace.databases.stored_files import is_a_database, tables_of_file
from rollback_hooks.workspace.databases.tables import Tables, compare, read_tables
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store.trees import Delta, Entry
from rollback_hooks.workspace.workspace import Workspace


def plan_databases(workspace: Workspace, state: State, goal: Goal, options: RestoreOptions) -> list[PlannedDatabase]:
    """Return the databases that go back. Add those that stay to the goal's reports, and closed files to its deltas."""
    planned: list[PlannedDatabase] = []
    for wanted in goal.databases:
        try:
            planned += filter(None, [_plan(workspace, state, goal, wanted, options)])
        except DatabaseError as error:
            detail = f"{str(error).rstrip('.')}. Once that is mended, run: {wanted.command}"
            goal.skipped.append(Skipped(wanted.name, "database", detail))
    return planned


def _plan(
    workspace: Workspace, state: State, goal: Goal, wanted: DatabaseGoal, options: RestoreOptions
) -> PlannedDatabase | None:
    store, name = workspace.store, wanted.name
    if wanted.copy is None:
        goal.skipped.append(Skipped(name, "not-saved", "its copy from that time was cut short, or given up for space"))
        return None
    entry = None if is_on_a_server(name) else store.trees.find(state.tree, name)
    delta = _as_a_closed_file(workspace, state, goal, wanted, entry)
    now = tables_of_file(store, entry) if delta else _present_tables(workspace, goal, name)
    if not (changes := compare(now, wanted.tables)):
        goal.deltas += [delta] if delta and delta.old != delta.new and not wanted.later_writes(now) else []
        return None
    later, is_agreed = wanted.later_writes(now), options.databases is True or (options.force and wanted.is_named)
    if not is_agreed and wanted.is_routine(later):
        goal.warnings.append(
            f"{name} is left alone, since something else also writes there. What has changed since before this work "
            f"stays ({describe_tables(compare(wanted.tables, now), 2)}). To discard all of that, run: {wanted.command}"
        )
        return None
    if later and not is_agreed:
        cost = f"would discard later writes ({describe_tables(later)}), until a `redo` brings them back."
        goal.database_questions.append(f"Putting {name} back {cost}")
        # Once the files are back, each database is a choice of its own.
        is_alone = goal.undoes_agent_work and not (options.dry_run or is_on_a_server(name))
        only = f" --only {shlex.quote(str(workspace.root / name))}" if is_alone else ""
        misfit = (
            "it stays as it is" if all(table.is_of_rows_only for table in changes) else "it may not fit the code now"
        )
        detail = f"{misfit}. Putting it back {cost} To do that, run: {wanted.command}{only}"
        goal.skipped.append(Skipped(name, "later-writes", detail))
        return None
    if delta:
        goal.deltas.append(delta)
    else:
        store.objects.check(wanted.copy)
    goal.unjournaled_warnings += filter(None, [wanted.doubt])
    change = DatabaseChange(name, changes, later)
    return PlannedDatabase(change, wanted.calls, now, wanted.tables, None if delta else wanted.copy, is_agreed)


def _as_a_closed_file(
    workspace: Workspace, state: State, goal: Goal, wanted: DatabaseGoal, entry: Entry | None
) -> Delta | None:
    """Return the delta that restores a SQLite file byte for byte, or None if it has to go through SQLite."""
    store, name, copy = workspace.store, wanted.name, wanted.copy or b""
    if is_on_a_server(name):
        return None
    old = goal.checkpoint and store.trees.find(goal.checkpoint.tree, name)
    mode = next((found.mode for found in (old, entry) if found and found.is_file), 0o100600)
    delta = Delta(name, entry, Entry(mode, store.objects.size_of(copy), copy))
    if state.notes.omission(name) or not is_a_database(store, entry):
        # The rules for files know what to do with one that is gone, or that no checkpoint can hold.
        return delta
    is_busy = name in state.notes.older_copies or find_in_use(
        workspace.root, store, state.tree, state.notes, [delta], ()
    )
    return None if is_busy else delta


def _present_tables(workspace: Workspace, goal: Goal, name: str) -> Tables:
    store = workspace.store
    seen = store.databases.seen(name)
    with engine_named(workspace, name, store.checkpoints.latest(), goal.checkpoint).snapshot() as snapshot:
        return snapshot.tables(read_tables(store.objects, seen.tables if seen else None))
