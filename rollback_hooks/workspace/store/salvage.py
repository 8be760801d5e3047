"""Copy whatever rows can still be read from a damaged database into a new one."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from rollback_hooks.base.errors import StoreError
from rollback_hooks.workspace.store.migrations import FORMAT, statements_to_migrate

_SINGLE_STEPS = 5000
_NOT_WORTH_COPYING = ("stat_cache", "busy_copies")


def copy_readable_rows(damaged: Path, new: Path) -> None:
    new.touch(0o600)
    with (
        closing(sqlite3.connect(f"{damaged.as_uri()}?mode=ro", uri=True)) as source,
        closing(sqlite3.connect(new)) as target,
    ):
        try:
            # With this, SQLite reads a file that has been cut short, and passes over a damaged table's definition.
            source.execute("PRAGMA writable_schema = ON")
            (stored_format,) = source.execute("PRAGMA user_version").fetchone()
        except sqlite3.DatabaseError as error:
            raise StoreError(f"Not even the start of {damaged} can be read ({error}), so nothing was saved.") from None
        if not 0 < stored_format <= FORMAT:
            raise StoreError(f"{damaged} holds no tables that this release knows, so nothing was saved.")
        target.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
        with target:
            for statement in statements_to_migrate(0, stored_format):
                target.execute(statement)
            tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
            for table in (name for (name,) in target.execute(tables).fetchall() if name not in _NOT_WORTH_COPYING):
                for row in _rows(source, table):
                    with suppress(sqlite3.IntegrityError, sqlite3.OperationalError):
                        target.execute(f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def _rows(source: sqlite3.Connection, table: str) -> Iterator[Any]:
    """Yield the readable rows of a table. After an error, try row after row, and then ever larger leaps."""
    with suppress(sqlite3.DatabaseError, UnicodeDecodeError):
        yield from source.execute(f"SELECT * FROM {table}")
        return
    last, failures = 0, 0
    while last < 1 << 40:
        try:
            row = source.execute(f"SELECT rowid, * FROM {table} WHERE rowid > ? LIMIT 1", [last]).fetchone()
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            failures += 1
            last += 1 if failures < _SINGLE_STEPS else last // 100 + 1
            continue
        if row is None:
            return
        last, failures = max(row[0], last + 1), 0
        yield row[1:]
