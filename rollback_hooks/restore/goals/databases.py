"""The databases that each kind of restore wants back."""

import shlex
from functools import partial

from rollback_hooks.base.model.databases import is_on_a_server
from rollback_hooks.base.system.paths import nearest_covering
from rollback_hooks.history.changes.busy_files import may_be_meant_by
from rollback_hooks.history.changes.databases import DatabaseWork
from rollback_hooks.restore.advice import our_command
from rollback_hooks.restore.records import DatabaseGoal, Goal
from rollback_hooks.workspace.databases.stored_files import is_a_database, tables_of_file
from rollback_hooks.workspace.databases.tables import compare, read_tables
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.store.restores import RestoreRow
from rollback_hooks.workspace.workspace import Workspace


def goal_of_work(work: DatabaseWork, command: str) -> DatabaseGoal:
    """Return the goal that makes a database as it was before some calls."""
    first = work.edits[0]
    return DatabaseGoal(
        work.name,
        first.copy,
        first.before,
        command,
        later_writes=work.later_writes,
        is_routine=work.can_stay,
        calls=[edit.call.seq for edit in work.edits],
        doubt=work.doubt(),
        is_named=any(may_be_meant_by(edit.call, work.name) for edit in work.edits),
    )


def goals_of_redo(workspace: Workspace, restore: RestoreRow) -> list[DatabaseGoal]:
    store, found = workspace.store, []
    command = shlex.join([*our_command(workspace), "redo", "--databases"])
    rows = {row.name: row for row in store.databases.of_restore(restore.seq)}
    for name in (stored["name"] for stored in restore.details.databases):
        old, new = (store.trees.find(tree, name) for tree in (restore.before, restore.after))
        if row := rows.get(name):
            copy, tables, left = row.copy, read_tables(store.objects, row.before), read_tables(store.objects, row.after)
        elif old and is_a_database(store, old):
            copy, tables, left = old.digest, tables_of_file(store, old), tables_of_file(store, new)
        else:
            continue
        found.append(
            DatabaseGoal(name, copy, tables, command, partial(compare, left), is_named=not is_on_a_server(name))
        )
    return found


def files_still_taken_back(workspace: Workspace, restore: RestoreRow) -> list[Skipped]:
    """Return a report if the restore only added a database to an earlier one, which took back the same work's files."""
    calls = {call for database in restore.details.databases for call in database["calls"]}
    earlier = [
        other for other in workspace.store.restores.not_reversed() if other.seq < restore.seq and other.kind != "redo"
    ]
    for other in earlier[:1]:
        if other.details.changes and not other.details.databases and calls.intersection(other.details.calls):
            command = shlex.join([*our_command(workspace), "redo"])
            return [
                Skipped(
                    ".", "earlier-restore", f"the files of that work are still taken back. For them, run: {command}"
                )
            ]
    return []


def add_those_of_the_checkpoint(workspace: Workspace, goal: Goal, *, is_asked_for: bool) -> None:
    """Have a return to a checkpoint take the databases along, if that is asked for. Otherwise name those that stay.

    A server's database is as it was before the first call since then that may have written to it.
    """
    store, wanted = workspace.store, dict[str, DatabaseGoal]()
    if goal.checkpoint is None or goal.within is None:
        return
    command = shlex.join([*our_command(workspace), "revert", goal.checkpoint.id, "--databases"])
    for path, old, new in goal.deltas if is_asked_for else ():
        if new and is_a_database(store, new) and is_a_database(store, old):
            wanted[path] = DatabaseGoal(path, new.digest, tables_of_file(store, new), command)
    rows = [row for row in store.databases.since(goal.since) if nearest_covering(row.name, goal.within) is not None]
    rows = [row for row in rows if is_on_a_server(row.name)]
    own = {checkpoint.seq for checkpoint in store.checkpoints.after(goal.since - 1, -1)} if rows else set()
    rows = [row for row in rows if row.checkpoint in own and row.before]
    for row in reversed(rows):
        wanted[row.name] = DatabaseGoal(row.name, row.copy, read_tables(store.objects, row.before), command)
    if is_asked_for:
        goal.deltas = [delta for delta in goal.deltas if delta.path not in wanted]
        goal.databases = list(wanted.values())
        return
    last = {row.name: read_tables(store.objects, row.after or row.before) for row in rows}
    if changed := {name: found for name, tables in last.items() if (found := compare(wanted[name].tables, tables))}:
        detail = f"has changed since, and is left alone. To put it back too, run: {command}"
        for name, tables in changed.items():
            if all(table.is_of_rows_only for table in tables):
                goal.warnings.append(f"{name} {detail}")
            else:
                goal.skipped.append(Skipped(name, "later-writes", f"it {detail}"))
