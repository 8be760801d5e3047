"""The `seen_databases` and `database_changes` tables: what the checkpoints do not hold of a project's databases."""

import json
import os
import time
from collections.abc import Collection
from dataclasses import dataclass

from rollback_hooks.workspace.store.database import Database, columns_of


@dataclass(frozen=True, slots=True)
class SeenDatabase:
    """A database as it was last looked at."""

    key: str
    """A server's name for it, the absolute path of a SQLite file, or the digest of a stored one."""
    version: str
    tables: bytes
    copy: bytes | None = None
    """The newest copy, which is of `tables_of_copy`."""
    tables_of_copy: bytes | None = None


@dataclass(frozen=True, slots=True)
class DatabaseRow:
    """One database before and after a call or a restore. It lasts as long as `checkpoint`, which came just before."""

    seq: int
    name: str
    checkpoint: int
    call: int | None
    restore: int | None
    before: bytes | None
    copy: bytes | None
    """A copy of the database as it was before. It is None until it has been made, and once it has been given up."""
    after: bytes | None
    """The tables afterwards, or None until they have been seen."""
    target: bytes | None
    """The copy that a restore loads."""
    is_certain: bool
    """Whether `after` was seen as the call ended, and no other session's call ran meanwhile."""

    @property
    def objects(self) -> list[bytes]:
        return list(filter(None, (self.before, self.copy, self.after, self.target)))


class Databases:
    """The databases of all roots, since worktrees often share one. Each list of rows has the oldest first."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def seen(self, key: str) -> SeenDatabase | None:
        sql = "SELECT version, tables, copy, tables_of_copy FROM seen_databases WHERE key = ?"
        return next((SeenDatabase(key, *row) for row in self._database.rows(sql, os.fsencode(key))), None)

    def put_seen(self, seen: SeenDatabase) -> None:
        sql = f"INSERT OR REPLACE INTO seen_databases ({columns_of(SeenDatabase)}, at) VALUES (?, ?, ?, ?, ?, ?)"
        values = seen.version, seen.tables, seen.copy, seen.tables_of_copy
        self._database.run(sql, os.fsencode(seen.key), *values, time.time_ns())

    def set_copy(self, key: str, copy: bytes, tables: bytes) -> None:
        sql = "UPDATE seen_databases SET copy = ?, tables_of_copy = ? WHERE key = ?"
        self._database.run(sql, copy, tables, os.fsencode(key))

    def forget_seen(self) -> None:
        self._database.run("DELETE FROM seen_databases")

    def _select(self, where: str, *values: object) -> list[DatabaseRow]:
        sql = f"SELECT {columns_of(DatabaseRow)} FROM database_changes WHERE {where} ORDER BY seq"
        rows = self._database.named_rows(sql, *values)
        for row in rows:
            row.update(name=os.fsdecode(row["name"]), is_certain=bool(row["is_certain"]))
        return [DatabaseRow(**row) for row in rows]

    def all(self) -> list[DatabaseRow]:
        return self._select("1")

    def of_call(self, call: int) -> list[DatabaseRow]:
        return self._select("call = ?", call)

    def has_changed_in(self, call: int) -> bool:
        return any(row.before != row.after for row in self.of_call(call))

    def of_restore(self, restore: int) -> list[DatabaseRow]:
        return self._select("restore = ?", restore)

    def since(self, checkpoint: int) -> list[DatabaseRow]:
        return self._select("checkpoint >= ?", checkpoint)

    def without_an_end(self) -> list[DatabaseRow]:
        return self._select("after IS NULL")

    def not_judged(self) -> list[DatabaseRow]:
        """Return the rows of calls in which something changed, and which the alarm has not looked at yet."""
        return self._select("NOT is_judged AND call IS NOT NULL AND before != after")

    def add(self, name: str, checkpoint: int, **columns: bytes | int | None) -> int:
        return self._database.insert("database_changes", name=os.fsencode(name), checkpoint=checkpoint, **columns)

    def update(self, seq: int, **columns: bytes | int | None) -> None:
        self._database.update("database_changes", seq, **columns)

    def delete(self, seqs: Collection[int]) -> None:
        sql = "DELETE FROM database_changes WHERE seq IN (SELECT value FROM json_each(?))"
        self._database.run(sql, json.dumps(list(seqs)))
