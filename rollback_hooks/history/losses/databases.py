"""The tables, columns and rows that a call has lost."""

import re
from collections import Counter
from collections.abc import Iterator

from rollback_hooks.base.model.databases import TableChange, is_on_a_server, name_columns
from rollback_hooks.base.strings import plural, printable
from rollback_hooks.history.changes.databases import (
    DatabaseEdit,
    changes_between_calls,
    earlier_writers,
    edits_of_databases,
    is_named_like_churn,
)
from rollback_hooks.history.changes.root_history import RootHistory
from rollback_hooks.history.losses.git_copies import INDEX, GitCopies
from rollback_hooks.history.losses.prompts import asks_to_destroy
from rollback_hooks.workspace.databases.tables import UNKNOWN, Table, Tables, compare
from rollback_hooks.workspace.store.calls import CallRow

_OF_FRAMEWORKS = ("django_", "auth_permission", "_prisma", "alembic_", "schema_migrations", "ar_internal")
_TIMES_EMPTIED = 2
"""A table that has lost most of its rows this often between calls is one whose rows come and go."""


def lost_in_databases(history: RootHistory, call: CallRow) -> dict[str, list[str]]:
    """Return phrases such as "dropped the table leads (1,500 rows)", for each database in which data was lost."""
    found = {}
    for edit in edits_of_databases(history, call):
        # A SQLite file that is gone is judged as a file.
        is_judged = edit.after or (edit.after is not None and is_on_a_server(edit.name))
        losses = _losses(edit.before, edit.after or {}) if is_judged else {}
        if not losses or _is_expendable(history, edit):
            continue
        of_others = _losses(_without_own_work(history, edit, set(losses)), edit.after or {})
        between = changes_between_calls(history, edit.name, call) if of_others else []
        emptied = Counter(change.name for change in between if change.loses_most_rows and change.is_of_rows_only)
        lost = [table for table in losses if table in of_others and emptied[table] < _TIMES_EMPTIED]
        if lost and not edit.after:
            rows = sum(table.rows for table in edit.before.values())
            found[edit.name] = [f"dropped all the tables ({plural(rows, 'row')})"]
        elif lost:
            # A framework's own tables can be made again, and must not push the person's out of the message.
            found[edit.name] = [
                losses[table] for table in sorted(lost, key=lambda table: table.startswith(_OF_FRAMEWORKS))
            ]
    return found


def _losses(before: Tables, after: Tables) -> dict[str, str]:
    """Return a phrase for each table that has lost data. What was only renamed or moved is not lost."""
    changes = compare(before, after)
    phrases = {change.name: _loss_in(change, before, after, changes) for change in changes if change.rows_before}
    return {table: phrase for table, phrase in phrases.items() if phrase}


def _loss_in(change: TableChange, before: Tables, after: Tables, changes: list[TableChange]) -> str | None:
    old, name, rows = before[change.name], printable(change.name), plural(change.rows_before, "row")
    if is_named_like_churn(change.name) and change.is_of_rows_only:
        return None
    if change.change == "dropped":
        made = (after[other.name] for other in changes if other.change == "made")
        is_renamed = any((new.rows, list(new.columns)) == (old.rows, list(old.columns)) for new in made)
        return None if is_renamed or not any(_gone(old, None, after)) else f"dropped the table {name} ({rows})"
    if change.loses_most_rows:
        return f"deleted {change.rows_before - change.rows_after:,} of the {rows} of {name}"
    gone = list(_gone(old, after[change.name], after))
    # The values of a large table are not compared, so a new column there is taken for the old one's new name.
    gone = [column for column in gone if old.columns[column] != UNKNOWN or not change.added_columns]
    verb = "dropped" if set(gone) & set(change.dropped_columns) else "emptied"
    return f"{verb} {name_columns(gone)} of {name} ({rows})" if gone else None


def _gone(old: Table, new: Table | None, after: Tables) -> Iterator[str]:
    """Yield the columns that held something, and whose values no column of the database has any more."""
    remaining = {values for table in after.values() for values in table.columns.values()} - {UNKNOWN}
    for column, values in old.columns.items():
        if values and values not in remaining and not (new and new.columns.get(column)):
            yield column


def _is_expendable(history: RootHistory, edit: DatabaseEdit) -> bool:
    """Return whether the database is for tests, is in git, or is one that the prompt asked to destroy."""
    store, call = history.store, edit.call
    if re.search(r"(?<![a-z])test(?:s|ing|db)?(?![a-z])[^/]*$", edit.name.lower()):
        return True
    if is_on_a_server(edit.name):
        return False
    if asks_to_destroy(store.turns.prompt(call.session, call.turn_id) or "", edit.name, is_discarded=False):
        return True
    start = store.checkpoints.at(call.before)
    if not (edit.delta and edit.delta.old and start) or history.is_ignored(edit.name):
        return False
    return bool(GitCopies(history.workspace).held({edit.name: edit.delta.old}, [start.head or INDEX]))


def _without_own_work(history: RootHistory, edit: DatabaseEdit, tables: set[str]) -> Tables:
    """Return the tables as they were before this session or a test run began to fill them.

    The search for each table stops at the last write by anyone else.
    """
    found = dict(edit.before)
    for call in earlier_writers(history, edit.call):
        is_own = call.session == edit.call.session or (call.runs and all(run.kind == "routine" for run in call.runs))
        for earlier in (
            earlier for earlier in reversed(edits_of_databases(history, call)) if earlier.name == edit.name
        ):
            tables -= {change.name for change in compare(earlier.after or {}, found)}
            written = tables.intersection(change.name for change in compare(earlier.before, earlier.after or {}))
            tables -= set() if is_own else written
            for table in written if is_own else ():
                del found[table]
                found |= {table: earlier.before[table]} if table in earlier.before else {}
        if not (tables := tables & found.keys()):
            break
    return found
