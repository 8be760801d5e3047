"""The SQLite file: its format, its lock and its transactions."""

import dataclasses
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from rollback_hooks.base.errors import StoreError
from rollback_hooks.base.system import locations, reserve
from rollback_hooks.base.system.files import locked
from rollback_hooks.base.system.locations import STORE_MARKER, data_home, name_for, private_folder
from rollback_hooks.base.system.ownership import hand_over_at_exit
from rollback_hooks.base.system.sqlite_files import stale_name
from rollback_hooks.workspace.store.migrations import FENCE_FUNCTION, FORMAT, statements_to_migrate
from rollback_hooks.workspace.store.sealing import is_sealed, unsealed

FILE_NAME = "store.sqlite"
_BUSY_SECONDS = 60
_PAGES_AT_ONCE = 400
_LARGE_WAL = reserve.SIZE * 3 // 4


class NoRoomError(StoreError):
    """An error which means that the disk is full, or has failed."""

    largest_new_file: str | None = None

    def __str__(self) -> str:
        hint = f" The largest file that has changed is {self.largest_new_file}." if self.largest_new_file else ""
        return super().__str__() + hint


class Database:
    """One connection to a store's database. Threads may share it as long as they take turns."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / FILE_NAME
        self.writable = _can_write(folder, self.path)
        hand_over_at_exit(folder)
        hand_over_at_exit(locations.data_home())
        # Even a reader has to make the -shm file.
        reserve.spend_if_needed(below=1 << 18)
        self.rollbacks = 0
        """The number of transactions that were rolled back. A cache of what was written is stale once this changes."""
        self.has_lost_its_history = False
        """Whether this connection found nothing where there had been checkpoints, and so began anew."""
        self._holds_lock = False
        self._on_commit: list[Callable[[], object]] = []
        if self.writable:
            self._replace_files_if_emptied()
        with self._changing_files():
            # SQLite gives its -wal and -shm files the mode of this one. An existing file is not opened here:
            # closing any descriptor of it would drop the locks of this process's other connections.
            if self.writable and not self.path.exists():
                with suppress(FileExistsError):
                    self.path.touch(mode=0o600, exist_ok=False)
            self._connection = self._connect(self._address())
            # The first read makes those two files. `_prepare` reports any failure.
            with suppress(StoreError):
                self.value("PRAGMA user_version")
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def _changing_files(self) -> AbstractContextManager[None]:
        return unsealed(self.folder) if self.writable else nullcontext()

    def _replace_files_if_emptied(self) -> None:
        """Give an emptied store new files, since a process that still has the old ones open would lock us out."""

        def is_emptied() -> bool:
            return os.path.exists(f"{self.path}-wal") and not (self.path.exists() and self.path.stat().st_size)

        if is_emptied():
            with locked(self.folder), self._changing_files():
                if is_emptied():
                    # The WAL has the newest checkpoints, so it is kept in case the database is found again.
                    os.rename(f"{self.path}-wal", stale_name(f"{self.path}-wal"))
                    for suffix in ("-shm", ""):
                        Path(f"{self.path}{suffix}").unlink(missing_ok=True)

    def delete_stale_wals(self) -> None:
        for path in self.folder.glob(f"{FILE_NAME}-wal.*"):
            with self._changing_files():
                path.unlink()

    def _address(self) -> str:
        if self.writable:
            return f"{self.path.as_uri()}?mode=rw"
        # A reader needs the -shm file, which it cannot make in a read-only folder.
        return f"{self.path.as_uri()}?{'mode=ro' if os.path.exists(f'{self.path}-shm') else 'immutable=1'}"

    def _connect(self, address: str) -> sqlite3.Connection:
        try:
            connection = sqlite3.connect(
                address, uri=True, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
        except sqlite3.Error as error:
            raise self._explain(error) from error
        connection.create_function(FENCE_FUNCTION, 0, lambda: None)
        return connection

    def _prepare(self) -> None:
        self.run("PRAGMA synchronous = NORMAL")
        stored_format = self._checked_format()
        if 0 < stored_format < FORMAT and not self.writable:
            self._migrate_in_memory(stored_format)
        elif stored_format < FORMAT:
            self._migrate()
        # On macOS, a safety checkpoint that is synced in the WAL must be synced in the database before the WAL goes.
        self.run("PRAGMA checkpoint_fullfsync = ON")
        # Some builds overwrite whatever is deleted, which takes as much room in the WAL as it frees.
        self.run("PRAGMA secure_delete = FAST")
        self.run(f"PRAGMA journal_size_limit = {_LARGE_WAL}")
        # Digests come in no order, so a first checkpoint writes all over their index, which has to fit in the cache.
        self.run("PRAGMA cache_size = -12000")

    def _checked_format(self) -> int:
        """Return the store's format, or 0 if it has no tables yet. Raise StoreError if the format is too new."""
        stored_format: int = self.value("PRAGMA user_version")
        if stored_format > FORMAT:
            raise StoreError(
                f"The store {self.folder} has format {stored_format}, which is newer than this rollback-hooks "
                f"(format {FORMAT}). Upgrade rollback-hooks."
            )
        return stored_format

    def _migrate(self) -> None:
        with self.lock(), self._changing_files():
            # Another process may have done it while we waited for the lock.
            stored_format = self._checked_format()
            if stored_format == 0:
                self.has_lost_its_history = has_had_a_history(self.folder)
                self.run("PRAGMA auto_vacuum = INCREMENTAL")
                self.run("PRAGMA journal_mode = WAL")
            with self.transaction():
                for statement in statements_to_migrate(stored_format):
                    self.run(statement)

    def _migrate_in_memory(self, stored_format: int) -> None:
        """Migrate a copy in memory, for a sandbox that may only read an old store. Objects are read from the file."""
        self._connection.close()
        self._connection = self._connect(":memory:")
        self.run("ATTACH ? AS disk", self._address())
        self.run("BEGIN")
        tables = "SELECT name, sql FROM disk.sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        for table, definition in self.rows(tables):
            self.run(definition)
            if table not in ("objects", "stat_cache"):
                self.run(f"INSERT INTO main.{table} SELECT * FROM disk.{table}")
        for statement in statements_to_migrate(stored_format):
            self.run(statement)
        self.run("DROP TABLE main.objects")
        self.run("COMMIT")
        self.run("PRAGMA query_only = ON")

    def _explain(self, error: Exception) -> StoreError:
        # SQLite's complaint about a damaged schema quotes it, and then Python may be unable to read the complaint.
        name = "SQLITE_CORRUPT" if isinstance(error, UnicodeDecodeError) else getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
            return unwritable(self.folder)
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            advice = (
                "`rollback-hooks verify --salvage` saves what is left. Move that folder aside to start a new history."
            )
        elif name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return NoRoomError(f"The store {self.folder} failed: {error}. Check the disk's free space, then try again.")
        else:
            advice = "Try again."
        return StoreError(f"The store {self.folder} failed: {error}. {advice}")

    def close(self) -> None:
        # The last connection deletes the WAL. If the folder cannot be unsealed for that, the WAL stays and is valid.
        with suppress(OSError, StoreError), self._changing_files():
            self._connection.close()
        self._connection.close()

    def put_off_upkeep(self) -> None:
        """Leave the WAL to grow. Moving it into the database syncs the disk, so the service does it between events."""
        self.run("PRAGMA wal_autocheckpoint = 8000")

    def catch_up_on_upkeep(self) -> None:
        self.run("PRAGMA wal_checkpoint(PASSIVE)")

    def catch_up_if_far_behind(self) -> None:
        """Move a large WAL into the database. That needs as much room again, and a full disk has only the reserve."""
        with suppress(FileNotFoundError):
            if os.stat(f"{self.path}-wal").st_size > _LARGE_WAL:
                self.catch_up_on_upkeep()

    def integrity_problems(self) -> list[str]:
        try:
            return [
                line for (text,) in self.rows("PRAGMA integrity_check(5)") for line in text.splitlines() if line != "ok"
            ]
        except StoreError as error:
            return [str(error)]

    def used_size(self) -> int:
        pages = self.value("PRAGMA page_count") - self.value("PRAGMA freelist_count")
        return int(pages * self.value("PRAGMA page_size"))

    def give_space_back(self, *, without_a_trace: bool = False) -> None:
        """Shrink the file. `without_a_trace` rewrites it whole, since only that leaves no byte of what was deleted."""
        if without_a_trace:
            with self.lock():
                self._run_script("VACUUM")
                if not self._empty_wal(waits=True):
                    raise StoreError("Another process is reading the store, so its WAL was not emptied. Try again.")
            return
        # Each step needs room for its own pages alone, and lets waiting hooks in.
        for _ in range(self.value("PRAGMA freelist_count") // _PAGES_AT_ONCE + 1):
            with self.lock():
                self._run_script(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE})")
                self._empty_wal(waits=False)
            time.sleep(0.006)

    def _run_script(self, script: str) -> None:
        try:
            self._connection.executescript(script)
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def _empty_wal(self, *, waits: bool) -> bool:
        """Return whether the WAL could be emptied. While this waits for a reader, every hook waits for the lock."""
        self.run(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000 if waits else 0}")
        try:
            return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self.run(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Read one version of the store for as long as it takes, and keep no writer waiting."""
        self.run("BEGIN")
        try:
            yield
        finally:
            self._connection.rollback()

    def rows(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise self._explain(error) from error

    def named_rows(self, sql: str, *values: object) -> list[dict[str, Any]]:
        """Return each row as a dictionary by column name."""
        try:
            cursor = self._connection.execute(sql, values)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor]
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def value(self, sql: str, *values: object) -> Any:
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def run(self, sql: str, *values: object) -> None:
        self.rows(sql, *values)

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def insert(self, table: str, **columns: object) -> int:
        marks = ", ".join("?" * len(columns))
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})"
        try:
            return self._connection.execute(sql, tuple(columns.values())).lastrowid or 0
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def update(self, table: str, seq: int, **columns: object) -> None:
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self.run(f"UPDATE {table} SET {assignments} WHERE seq = ?", *columns.values(), seq)

    def get(self, key: str, root: bytes = b"") -> Any:
        """Return a value of the `meta` table. With `root`, it is that worktree's own value."""
        return self.value("SELECT value FROM meta WHERE key = ?", _key_of(key, root))

    def set(self, key: str, value: object, root: bytes = b"") -> None:
        self.run("INSERT OR REPLACE INTO meta (key, value) VALUES (?, ?)", _key_of(key, root), value)

    def unset(self, key: str, root: bytes = b"") -> None:
        self.run("DELETE FROM meta WHERE key = ?", _key_of(key, root))

    def is_set_for_any_root(self, key: str) -> bool:
        return bool(self.value("SELECT 1 FROM meta WHERE key BETWEEN ?1 AND ?1 || ' g'", key))

    def bump(self, key: str) -> None:
        """Tell other processes that what they remember of `key` is stale."""
        self.set(key, (self.get(key) or 0) + 1)

    @property
    def holds_lock(self) -> bool:
        return self._holds_lock

    def write_stamp(self) -> tuple[object, int, int]:
        """Return a value that changes whenever anyone writes to the store."""
        return self._connection, self._connection.total_changes, self.version_by_others()

    def version_by_others(self) -> int:
        """Return a number that changes whenever another connection writes to the store."""
        return int(self.value("PRAGMA data_version"))

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold the store's write lock, across any number of transactions. Calls may be nested."""
        if self._holds_lock:
            yield
            return
        if not self.writable:
            raise unwritable(self.folder)
        with locked(self.folder):
            self._holds_lock = True
            try:
                yield
            finally:
                self._holds_lock = False

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Run the block as one transaction, under the lock. An inner transaction joins the outer one."""
        if self._connection.in_transaction:
            yield
            return
        with self.lock():
            self.run("BEGIN IMMEDIATE")
            try:
                # A newer release may have migrated the store since we opened it.
                self._checked_format()
                yield
                self.run("COMMIT")
            except BaseException:
                self.rollbacks += 1
                self._on_commit.clear()
                with suppress(sqlite3.Error):
                    self._connection.rollback()
                raise
            actions, self._on_commit = self._on_commit, []
        for action in actions:
            action()

    def after_commit(self, action: Callable[[], object]) -> None:
        """Do something outside the database only if the open transaction succeeds."""
        self._on_commit.append(action)

    def keep_progress(self) -> None:
        """Commit what the open transaction has so far, and carry on."""
        if self._connection.in_transaction:
            self.run("COMMIT")
            self.run("BEGIN IMMEDIATE")

    @contextmanager
    def durable_transaction(self) -> Iterator[None]:
        """Run the block as a transaction that is synced to the disk when it ends, together with all before it."""
        self.run("PRAGMA synchronous = FULL")
        self.run("PRAGMA fullfsync = ON")
        try:
            with self.transaction():
                yield
        finally:
            self.run("PRAGMA fullfsync = OFF")
            self.run("PRAGMA synchronous = NORMAL")


def _history_marker(folder: Path) -> Path:
    return data_home() / "histories" / name_for(folder)


def has_had_a_history(folder: Path) -> bool:
    return _history_marker(folder).exists() or (folder / "ops.jsonl").exists()


def note_that_it_has_a_history(folder: Path) -> None:
    """Record that the store has checkpoints. The marker lies outside it, so that its deletion is noticed too."""
    with suppress(OSError):
        if not _history_marker(folder).exists():
            private_folder("histories")
            _history_marker(folder).touch(0o600)
            reserve.keep()


def _key_of(key: str, root: bytes) -> str:
    return f"{key} {root.hex()}" if root else key


def columns_of(row_type: Any) -> str:
    """Return the columns that a row's dataclass names. Only those are read, so an unknown column does no harm."""
    return ", ".join(field.name for field in dataclasses.fields(row_type))


def _can_write(folder: Path, database: Path) -> bool:
    try:
        # Some sandboxes refuse a write that `access` has promised.
        os.close(os.open(folder / STORE_MARKER, os.O_WRONLY))
    except OSError:
        return False
    may_add_files = is_sealed(folder) or os.access(folder, os.W_OK)
    return may_add_files and (not database.exists() or os.access(database, os.W_OK))


def unwritable(folder: Path, how: str = "") -> StoreError:
    return StoreError(f"Cannot write to the store {folder}. Allow writing to that folder{how}, then try again.")
