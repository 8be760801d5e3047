"""The public records of what changed in a development database, and their words."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from rollback_hooks.base.strings import plural, printable, summarize_names
from rollback_hooks.base.system.paths import abbreviate_home

SERVER_PREFIX = "postgres:"
"""The start of the name of a database on a server. Any other name is the path of a SQLite file."""
DEFINITIONS = ""
"""The name under which a database's indexes, views, functions and the like are listed among its tables."""


@dataclass(frozen=True, slots=True)
class TableChange:
    """A table that differs. "written" means its rows alone, and "unknown" that it is too large to compare."""

    name: str
    change: Literal["made", "dropped", "altered", "written", "unknown"]
    rows_before: int
    rows_after: int
    added_columns: list[str] = field(default_factory=list)
    dropped_columns: list[str] = field(default_factory=list)

    @property
    def is_of_rows_only(self) -> bool:
        return self.change in ("written", "unknown")

    @property
    def loses_most_rows(self) -> bool:
        return 2 * self.rows_after < self.rows_before


@dataclass(frozen=True, slots=True)
class DatabaseChange:
    """The tables that differ in one database. In a restore, `discarded` has the later writes that go with them."""

    name: str
    tables: list[TableChange]
    discarded: list[TableChange] = field(default_factory=list)


def is_on_a_server(name: str) -> bool:
    return name.startswith(SERVER_PREFIX)


def name_from_outside(root: Path, name: str) -> str:
    """Return how a root's file or database is named from outside that root."""
    return name if is_on_a_server(name) else abbreviate_home(os.path.join(root, name))


def describe_table(table: TableChange) -> str:
    """Return a phrase such as "users: 50 → 0 rows"."""
    if table.name == DEFINITIONS:
        return "indexes, views or other definitions changed"
    rows = plural(table.rows_after, "row")
    counts = rows if table.rows_before == table.rows_after else f"{table.rows_before:,} → {rows}"
    columns = {"added": table.added_columns, "dropped": table.dropped_columns}
    altered = " and ".join(f"{verb} {name_columns(names)}" for verb, names in columns.items() if names)
    what = {
        "made": f"made, with {rows}",
        "dropped": f"dropped, with {plural(table.rows_before, 'row')}",
        "altered": f"{altered or 'altered'}, {counts}",
        "written": f"some of its {rows} changed" if counts == rows else counts,
        "unknown": f"{rows}, too many to compare",
    }
    return f"{printable(table.name)}: {what[table.change]}"


def name_columns(names: list[str]) -> str:
    return f"the column{'s' if len(names) > 1 else ''} {summarize_names(names, 3)}"


def describe_tables(tables: Sequence[TableChange], most: int = 4) -> str:
    """Return one phrase for the first few tables."""
    more = [f"and {plural(len(tables) - most, 'more table')}"] if tables[most:] else []
    return "; ".join([*map(describe_table, tables[:most]), *more])
