"""A summary of a database's tables, which is small enough to keep for each call, and its differences."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from rollback_hooks.base.model.databases import DEFINITIONS, TableChange
from rollback_hooks.workspace.store.objects import Objects

UNKNOWN = "?"
"""The start of the hash of content that was too large to read."""


class Table(NamedTuple):
    definition: str
    columns: dict[str, str]
    """A hash of each column's values. It is "" for a column that holds nothing."""
    rows: int
    content: str
    """A hash of the rows."""
    stamp: str = ""
    """A value by which the engine can tell that nobody has written to the table."""


Tables = dict[str, Table]


def put_tables(objects: Objects, tables: Tables) -> bytes:
    return objects.put(json.dumps(dict(sorted(tables.items()))).encode())


def read_tables(objects: Objects, digest: bytes | None) -> Tables:
    return {name: Table(*table) for name, table in json.loads(objects.read(digest)).items()} if digest else {}


def compare(before: Tables, after: Tables) -> list[TableChange]:
    """Return the tables that differ, with the changes of structure first."""
    changes = [
        change
        for name in sorted(before.keys() | after.keys())
        if (change := _change_of(name, before.get(name), after.get(name)))
    ]
    changes = [change for change in changes if change.change != "unknown"] or changes
    # A table takes its indexes along, which is not worth a line of its own.
    if any(not change.is_of_rows_only and change.name != DEFINITIONS for change in changes):
        changes = [change for change in changes if change.name != DEFINITIONS]
    return sorted(changes, key=lambda change: (change.is_of_rows_only, not change.loses_most_rows))


def _change_of(name: str, old: Table | None, new: Table | None) -> TableChange | None:
    if old is None or new is None:
        return TableChange(name, "dropped" if old else "made", old.rows if old else 0, new.rows if new else 0)
    if old.definition != new.definition:
        added = [column for column in new.columns if column not in old.columns]
        dropped = [column for column in old.columns if column not in new.columns]
        return TableChange(name, "altered", old.rows, new.rows, added, dropped)
    if (old.rows, old.content) == (new.rows, new.content):
        return None
    is_unknown = old.rows == new.rows and UNKNOWN in (old.content[:1], new.content[:1])
    return TableChange(name, "unknown" if is_unknown else "written", old.rows, new.rows)


def compare_steps(steps: Iterable[tuple[Tables, Tables]]) -> list[TableChange]:
    """Return the net effect of several steps, oldest first. A table that changed only between them is left out."""
    first: dict[str, Table | None] = {}
    last: dict[str, Table | None] = {}
    for before, after in steps:
        for name in (change.name for change in compare(before, after)):
            first.setdefault(name, before.get(name))
            last[name] = after.get(name)
    return compare(*({name: table for name, table in side.items() if table} for side in (first, last)))


def as_loaded(fresh: Tables, loaded: Tables) -> Tables:
    """Return the tables of a database that was just loaded from a copy, with the hashes that the copy had.

    The hash of a large table and the spelling of a definition do not survive a load, and would pass for later writes.
    """

    def is_as_loaded(name: str, table: Table, old: Table) -> bool:
        is_unread = name == DEFINITIONS or UNKNOWN in (*table.columns.values(), *old.columns.values())
        return is_unread and table.rows == old.rows and (name == DEFINITIONS or table.definition == old.definition)

    return {
        name: old._replace(stamp=table.stamp) if (old := loaded.get(name)) and is_as_loaded(name, table, old) else table
        for name, table in fresh.items()
    }
