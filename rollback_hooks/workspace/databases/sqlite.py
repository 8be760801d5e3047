"""The engine for a SQLite file, which its owner may have open."""

import hashlib
import marshal
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from rollback_hooks.base.model.databases import DEFINITIONS
from rollback_hooks.base.system import sqlite_files
from rollback_hooks.base.system.files import stamp
from rollback_hooks.base.system.processes import scratch_folder
from rollback_hooks.workspace.databases.engine import DatabaseError, Snapshot
from rollback_hooks.workspace.databases.tables import UNKNOWN, Table, Tables
from rollback_hooks.workspace.scan.cache import is_recent
from rollback_hooks.workspace.store.objects import CHUNK_SIZE, Packed, pack_database

_MOST_ROWS_HASHED = 50_000
_MOST_BYTES_HASHED = 32 << 20
_LOCK_TIMEOUT_SECONDS = 10


class Sqlite:
    def __init__(self, root: Path, name: str) -> None:
        self.name = name
        self._path = root / name

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        """Yield the database as it is now. In WAL mode that takes no time, since a read transaction preserves it."""
        with _translating_errors(), ExitStack() as stack:
            version, source = self._version(), self._path
            if not sqlite_files.is_database(source):
                yield _Snapshot(None, "", stack)
                return
            is_live = sqlite_files.is_open_in_wal_mode(source)
            if not is_live:
                source = Path(stack.enter_context(sqlite_files.backed_up(source)).name)
            connection = stack.enter_context(closing(connect(source, "mode=ro" if is_live else "immutable=1")))
            connection.execute("BEGIN")
            connection.execute("PRAGMA schema_version").fetchall()
            yield _Snapshot(connection, version if version == self._version() else str(time.time_ns()), stack)

    def _version(self) -> str:
        stamps = []
        for path in (self._path, f"{self._path}-wal"):
            with suppress(FileNotFoundError):
                if is_recent(found := os.stat(path), now := time.time_ns()) and found.st_size:
                    return str(now)
                stamps += [stamp(path)] if found.st_size else []
        return " ".join(stamps)

    def load(self, copy: Iterator[bytes], when_locked: Callable[[], None]) -> None:
        give_up, is_locked = time.monotonic() + _LOCK_TIMEOUT_SECONDS, False

        def after_each_page(status: int, *_: int) -> None:
            nonlocal is_locked
            if status == sqlite3.SQLITE_OK and not is_locked:
                is_locked = True
                when_locked()
            elif not is_locked and status != sqlite3.SQLITE_DONE and time.monotonic() > give_up:
                raise DatabaseError("another program keeps it locked")

        with _translating_errors(), opened(copy) as source, closing(connect(self._path, "mode=rw")) as live:
            # A copy of one page is written by the very step that takes the lock.
            if source.execute("PRAGMA page_count").fetchone()[0] < 2:
                when_locked()
            source.backup(live, pages=1, progress=after_each_page, sleep=0.01)


def connect(path: Path, options: str) -> sqlite3.Connection:
    connection = sqlite3.connect(f"{path.as_uri()}?{options}", uri=True, isolation_level=None, check_same_thread=False)
    connection.text_factory = bytes
    return connection


@contextmanager
def opened(content: Iterator[bytes]) -> Iterator[sqlite3.Connection]:
    """Yield a connection to a temporary file with this content."""
    with scratch_folder() as scratch:
        with open(path := Path(scratch, "copy"), "wb") as file:
            file.writelines(content)
        with closing(connect(path, "immutable=1")) as connection:
            yield connection


@contextmanager
def _translating_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise DatabaseError(f"SQLite says: {error}") from error


class _Snapshot:
    def __init__(self, connection: sqlite3.Connection | None, version: str, stack: ExitStack) -> None:
        self._connection = connection
        self._stack = stack
        self.version = version

    def size(self) -> int:
        return self._file.stat().st_size

    def tables(self, known: Tables) -> Tables:
        return tables_in(self._connection, self.version) if self._connection else {}

    def copy(self, stored: Container[bytes]) -> Iterator[Packed]:
        with open(self._file, "rb") as file:
            yield from pack_database(iter(lambda: file.read(CHUNK_SIZE), b""), self.size(), stored)

    @cached_property
    def _file(self) -> Path:
        """A copy of the database. Making it ends the transaction, which keeps the owner from resetting its WAL."""
        (path := Path(self._stack.enter_context(scratch_folder()), "copy")).touch()
        if self._connection:
            with closing(connect(path, "mode=rw")) as writer:
                writer.execute("PRAGMA synchronous = OFF")
                self._connection.backup(writer)
            self._connection.close()
            self._connection = self._stack.enter_context(closing(connect(path, "immutable=1")))
        return path


def tables_in(connection: sqlite3.Connection, version: str) -> Tables:
    """Return the tables. The smallest are hashed first, and any past the limits get `version` in place of a hash."""
    stored = "type = 'table' AND rootpage"
    schema = connection.execute(f"SELECT name, sql, {stored} FROM sqlite_master WHERE sql NOT NULL").fetchall()
    # The tables behind a search index grow and shrink by themselves. Only the one with its content counts.
    indexes = tuple(name + b"_" for name, sql, _ in schema if sql.startswith(b"CREATE VIRTUAL"))
    definitions = {
        name.decode(errors="replace"): _hash(sql.partition(b"(")[2])
        for name, sql, is_a_table in schema
        if is_a_table and not name.startswith(b"sqlite_") and (not name.startswith(indexes) or b"_content" in name)
    }
    others = sorted(sql for _, sql, is_a_table in schema if not is_a_table)
    tables = {DEFINITIONS: Table(_hash((others, connection.execute("PRAGMA user_version").fetchone())), {}, 0, "")}
    for name, definition in definitions.items():
        tables[name] = Table(definition, {}, 0, UNKNOWN + version)
        # A table may need a function or a collation that only its owner defines.
        with suppress(sqlite3.OperationalError):
            columns = connection.execute(f"SELECT * FROM {_quoted(name)} LIMIT 0").description
            (rows,) = connection.execute(f"SELECT count(*) FROM {_quoted(name)}").fetchone()
            tables[name] = Table(definition, {column[0]: UNKNOWN for column in columns}, rows, UNKNOWN + version)
    budget = _MOST_BYTES_HASHED
    for name in sorted(definitions, key=lambda name: tables[name].rows):
        if tables[name].rows <= _MOST_ROWS_HASHED and budget > 0:
            with suppress(sqlite3.OperationalError):
                tables[name], budget = _hashed(connection, name, tables[name], budget)
    return tables


def _hashed(connection: sqlite3.Connection, name: str, table: Table, budget: int) -> tuple[Table, int]:
    """Return the table with its hashes, unless they take more bytes than the budget, and what is left of that."""
    hashes, filled = dict.fromkeys(table.columns, 0), set()
    with closing(connection.execute(f"SELECT * FROM {_quoted(name)} NOT INDEXED")) as cursor:
        while rows := cursor.fetchmany(100):
            for column, values in zip(table.columns, zip(*rows, strict=True), strict=True):
                # Later versions of this format depend on which objects are shared.
                hashes[column] = zlib.crc32(content := marshal.dumps(values, 2), hashes[column])
                budget -= len(content)
                if values.count(None) + values.count(b"") < len(values):
                    filled.add(column)
            if budget <= 0:
                return table, budget
    columns = {column: f"{value:x}" if column in filled else "" for column, value in hashes.items()}
    return table._replace(columns=columns, content=_hash(list(hashes.values()))), budget


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
