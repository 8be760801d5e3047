"""What calls did to the databases. The checkpoints have that for most SQLite files, and own rows for the rest."""

import re
import sys
import time
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from rollback_hooks.base.model.databases import TableChange
from rollback_hooks.history.changes.authorship import LONG_CALL
from rollback_hooks.history.changes.busy_files import may_be_meant_by
from rollback_hooks.history.changes.root_history import RootHistory
from rollback_hooks.history.databases.calls import may_write_to_databases
from rollback_hooks.workspace.databases.stored_files import is_a_database, tables_of_file
from rollback_hooks.workspace.databases.tables import Tables, compare, compare_steps, read_tables
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.trees import Delta

_NAMED_LIKE_CHURN = re.compile(
    r"(?:\w+\.)?(?:(?:django_|user_|auth_)?sessions?|(?:\w+_)?cache(?:_\w+)?|\w*queue|solid_(?:queue|cable)_\w+)",
    re.IGNORECASE,
)
_CALLS_OF_EVIDENCE = 8
_MOST_CALLS_SEARCHED = 100
_OFTEN = 3
_ROWS_OF_A_SERVER = 20
"""The most rows that a dev server is taken to add to one table in a second, unless it is seen to add more."""


class DatabaseEdit(NamedTuple):
    """One database before and after one call. A database that does not exist has no tables."""

    name: str
    call: CallRow
    before: Tables
    after: Tables | None
    """None if the call's end was not seen, or if it may have gone on in the background."""
    copy: bytes | None
    """The digest of the database as it was before, or None if it is not stored."""
    delta: Delta | None = None
    """The change of the file, if the checkpoints have it exactly."""
    is_certain: bool = True


def edits_of_databases(history: RootHistory, call: CallRow) -> list[DatabaseEdit]:
    """Return the call's edits of each database, also those in which no table changed."""
    store, found = history.store, []
    rows = [row for row in store.databases.of_call(call.seq) if row.before]
    for row in rows:
        is_unseen = row.after is None or (call.task and row.after == row.before)
        before, after = read_tables(store.objects, row.before), read_tables(store.objects, row.after)
        found.append(DatabaseEdit(row.name, call, before, None if is_unseen else after, row.copy, None, row.is_certain))
    for delta in (edit.delta for edit in history.readable_edits_of(call)):
        may_be_its_work = may_write_to_databases(call) or may_be_meant_by(call, delta.path)
        is_one = may_be_its_work and (is_a_database(store, delta.old) or is_a_database(store, delta.new))
        if is_one and all(row.name != delta.path for row in rows):
            before, after = tables_of_file(store, delta.old), tables_of_file(store, delta.new)
            found.append(DatabaseEdit(delta.path, call, before, after, delta.old and delta.old.digest, delta))
    if call.task and not history.workspace.is_loose and (start := store.checkpoints.at(call.before)):
        for path, old, new in store.trees.diff(start.tree, history.present.tree):
            if old and is_a_database(store, old) and new and all(edit.name != path for edit in found):
                found.append(DatabaseEdit(path, call, tables_of_file(store, old), None, old.digest))
    return found


def is_named_like_churn(table: str) -> bool:
    """Return whether the name is that of a table whose rows come and go by themselves, such as sessions or a cache."""
    return _NAMED_LIKE_CHURN.fullmatch(table) is not None


def earlier_writers(history: RootHistory, call: CallRow) -> Iterator[CallRow]:
    """Yield the calls before this one that may have written to a database, newest first."""
    earlier = history.store.calls.before(call.seq, _MOST_CALLS_SEARCHED)
    return (other for other in earlier if other.after and (may_write_to_databases(other) or other.has_changes))


def changes_between_calls(history: RootHistory, name: str, last: CallRow) -> list[TableChange]:
    """Return what others did to the database between the last few calls up to this one. A table may come often."""
    store = history.store

    def ends_of(call: CallRow) -> tuple[Tables, Tables] | None:
        if row := next((row for row in store.databases.of_call(call.seq) if row.name == name), None):
            return read_tables(store.objects, row.before), read_tables(store.objects, row.after or row.before)
        before, after = store.checkpoints.at(call.before), store.checkpoints.at(call.after)
        old, new = (checkpoint and store.trees.find(checkpoint.tree, name) for checkpoint in (before, after))
        return (tables_of_file(store, old), tables_of_file(store, new)) if old and new else None

    calls = [last, *earlier_writers(history, last)][:_CALLS_OF_EVIDENCE]
    ends = list(filter(None, map(ends_of, reversed(calls))))
    return [change for (_, earlier), (later, _) in pairwise(ends) for change in compare(earlier, later)]


class DatabaseWork:
    """What some calls did to one database. `edits` are oldest first, and each changed a table or may have."""

    def __init__(self, history: RootHistory, edits: list[DatabaseEdit]) -> None:
        self._history = history
        self.edits = edits
        self.name = edits[0].name
        self.tables = compare_steps((edit.before, edit.after) for edit in edits if edit.after is not None)

    def can_stay(self, later: list[TableChange]) -> bool:
        """Return whether an undo may leave the database with only a note, since nothing shows that the work changed it.

        After a call whose end was not seen, the `later` writes may well be that call's.
        """
        unseen = [edit.call for edit in self.edits if edit.after is None]
        looks_like_work = any(not table.is_of_rows_only or table.loses_most_rows for table in later)
        is_latest = unseen and not self._history.store.turns.started_after(max(call.started for call in unseen))[1:]
        if any(not call.task for call in unseen) or (is_latest and looks_like_work):
            return False
        return self.is_routine(later)

    def doubt(self) -> str | None:
        """Return a warning if a person may have used the app during a permission prompt, a test run or a long call."""
        for edit in self.edits:
            if edit.call.waited:
                return (
                    f"{self.name} was saved before {edit.call.title} waited for your permission. "
                    "Anything that was written to it during that wait may not be in the copy."
                )
            is_long = (edit.call.ended or 0) - edit.call.started > LONG_CALL * 1e9
            if (is_long or edit.call.is_routine) and all(
                table.is_of_rows_only for table in compare(edit.before, edit.after or {})
            ):
                return f"The author is uncertain: what anyone wrote to {self.name} during {edit.call.title} goes back."
        return None

    def later_writes(self, now: Tables) -> list[TableChange]:
        """Return the writes between and after the calls, and those during them whose author is not certain."""
        steps, last = [], self.edits[0].before
        for earlier, edit in pairwise([self.edits[0], *self.edits]):
            # Calls that ran side by side have the same start.
            steps += [] if (edit.before, edit.after) == (earlier.before, earlier.after) else [(last, edit.before)]
            last = edit.after if edit.after is not None and edit.is_certain else edit.before
        return compare_steps([*steps, (last, now)])

    @cached_property
    def _writes_between_calls(self) -> list[TableChange]:
        return changes_between_calls(self._history, self.name, self.edits[-1].call)

    @cached_property
    def _rows_added_since(self) -> list[TableChange]:
        """The tables of a SQLite file that have grown since the work, if no later call can have done that."""
        store, last = self._history.store, self.edits[-1]
        newest = store.calls.before(sys.maxsize, _MOST_CALLS_SEARCHED)
        if not last.after or any(call.seq > last.call.seq and may_write_to_databases(call) for call in newest):
            return []
        now = tables_of_file(store, store.trees.find(self._history.present.tree, self.name))
        return [table for table in compare(last.after, now) if table.is_of_rows_only and _rows_added(table) > 0]

    def is_routine(self, later: list[TableChange] | None = None) -> bool:
        """Return whether all that changed looks like a server's own writes, such as a heartbeat or a login.

        It takes less evidence where there are `later` writes, which an undo would have to discard.
        """
        if not all(table.is_of_rows_only for table in self.tables):
            return False
        written_later = self._rows_added_since if later is None else later
        seconds = sum((edit.call.ended or edit.call.started) - edit.call.started for edit in self.edits) / 1e9
        seconds_since = max(time.time_ns() - (self.edits[-1].call.ended or 0), 1) / 1e9

        def is_routine(table: TableChange) -> bool:
            if later and is_named_like_churn(table.name):
                return True
            times = sum(other.name == table.name for other in (*self._writes_between_calls, *written_later))
            if _rows_added(table) > 0:
                pace = sum(_rows_added(other) for other in written_later if other.name == table.name) / seconds_since
                is_a_trickle = _rows_added(table) <= max(_ROWS_OF_A_SERVER, 2 * pace) * (1 + seconds)
                return is_a_trickle and times >= (1 if written_later else _OFTEN)
            may_be_a_heartbeat = table.change == "unknown" or (later and not _rows_added(table))
            return bool(may_be_a_heartbeat) and times >= _OFTEN

        return all(map(is_routine, self.tables))


def _rows_added(table: TableChange) -> int:
    return table.rows_after - table.rows_before


def work_by_database(history: RootHistory, edits: list[DatabaseEdit]) -> list[DatabaseWork]:
    """Return the work on each database, from edits in the order of time.

    A SQLite file that the calls made, or deleted while a checkpoint had it exactly, is left to the rules for files.
    """
    found = []
    for name in sorted({edit.name for edit in edits}):
        own: list[DatabaseEdit] = []
        for edit in (edit for edit in edits if edit.name == name):
            if edit.after is None or compare(edit.before, edit.after):
                own.append(edit)
        if own and (own[0].before or not own[0].delta) and (own[-1].after or not own[-1].delta):
            found.append(DatabaseWork(history, own))
    return found
