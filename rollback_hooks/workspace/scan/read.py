"""Read files into the store: in chunks, and on all cores when there is enough to read."""

import os
import sqlite3
import stat
import threading
import time
from collections.abc import Callable, Container, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rollback_hooks.base.system import sqlite_files
from rollback_hooks.base.system.own_descriptors import inodes_open_here, reading
from rollback_hooks.base.system.paths import join
from rollback_hooks.workspace.scan.cache import (
    DATABASE,
    RACY,
    STAT_KEY,
    UNWATCHABLE,
    CachedFile,
    is_recent,
    size_of,
    stat_key,
)
from rollback_hooks.workspace.scan.notes import Omission
from rollback_hooks.workspace.scan.walk import GONE
from rollback_hooks.workspace.store.objects import CHUNK_SIZE, Objects, Packed, pack, pack_chunks, pack_database
from rollback_hooks.workspace.store.trees import encode

LINK_MODE = stat.S_IFLNK | 0o777
"""Systems differ in what mode a link has, and it means nothing on any of them."""

_BATCH_BYTES = 2 << 20
_COST_OF_A_FILE = 8 << 10
_SMALL = 4 << 10
_MOST_THREADS = 8
MAPPED_ENDINGS = (".db", ".sqlite", ".sqlite3", ".mdb", ".lmdb", ".duckdb", *sqlite_files.SIDECARS)


class Unread(NamedTuple):
    """A file whose content is not in the store yet, with what the walk saw of it."""

    folder: str
    name: str
    seen: CachedFile


Reading = CachedFile | Omission


class FileReader:
    def __init__(self, root: Path, objects: Objects, stored_chunks: Container[bytes] = ()) -> None:
        self._stored_chunks = stored_chunks
        self._root = root
        self._objects = objects
        self.turn = threading.Lock()
        """The lock that a thread holds while it uses the database."""
        self._stopped = False
        self._open_here: set[int] = set()

    def read(self, files: list[Unread]) -> Generator[list[tuple[Unread, Reading]], None, None]:
        """Yield batch after batch, each once its content is in the open transaction."""
        if files:
            self._open_here = inodes_open_here()
        # For a small file, handing the interpreter from thread to thread costs more than a second core gains.
        yield from map(self._read_batch, _batches([file for file in files if size_of(file.seen) < _SMALL]))
        batches = list(_batches([file for file in files if size_of(file.seen) >= _SMALL]))
        if len(batches) < 2:
            yield from map(self._read_batch, batches)
            return
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
        try:
            yield from pool.map(self._read_batch, batches)
        finally:
            self._stopped = True
            pool.shutdown(cancel_futures=True)

    def _read_batch(self, batch: list[Unread]) -> list[tuple[Unread, Reading]]:
        rows: list[Packed] = []

        def flush() -> None:
            with self.turn:
                self._objects.put_rows(rows)
            rows.clear()

        readings = [(file, self._reading(file, rows, flush)) for file in batch]
        flush()
        return readings

    def _reading(self, file: Unread, rows: list[Packed], flush: Callable[[], None]) -> Reading:
        folder, name, (key, _, traits) = file
        path, key, size = f"{self._root}/{join(folder, name)}", key[: STAT_KEY.size], size_of(file.seen)
        started, pending = time.time_ns(), ""
        try:
            if stat.S_ISLNK(int.from_bytes(key[:4], "little")):
                rows.append(pack(os.fsencode(os.readlink(path))))
                found, mode = os.lstat(path), LINK_MODE
            elif size % sqlite_files.PAGE == 0 and sqlite_files.is_database(path):
                traits |= DATABASE | UNWATCHABLE
                found, pending = os.lstat(path), sqlite_files.pending_stamp(path)
                self._read_database(path, (stat_key(found), pending), found.st_size, rows, flush)
                mode = found.st_mode
                if _was_written_lately(path, started) or found.st_ino in self._open_here:
                    traits |= RACY
            else:
                found = self._read_file(path, size, rows, flush)
                mode = found.st_mode
        except sqlite3.OperationalError:
            return Omission("changing")
        except OSError as error:
            changed_type = error.errno in GONE or not _is_as_seen(path, key)
            return Omission("changing") if changed_type else Omission("unreadable", key.hex())
        if stat.S_IFMT(found.st_mode) != stat.S_IFMT(int.from_bytes(key[:4], "little")):
            return Omission("changing")
        if stat_key(found) != key or is_recent(found, started):
            traits |= RACY
        if name.endswith(MAPPED_ENDINGS):
            traits |= UNWATCHABLE
        return key + pending.encode(), encode(name, mode, rows[-1].size, rows[-1].digest), traits

    def _read_database(
        self, path: str, seen: tuple[bytes, str], size: int, rows: list[Packed], flush: Callable[[], None]
    ) -> None:
        """Read a database's own bytes while nobody writes to it, and otherwise a copy with every committed row."""
        is_quiet = not seen[1]
        if is_quiet and (stat_key(self._read_file(path, size, rows, flush)), sqlite_files.pending_stamp(path)) == seen:
            return
        try:
            with sqlite_files.backed_up(path) as copy:
                self._read_open(copy.fileno(), os.fstat(copy.fileno()).st_size, rows, flush)
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:
            self._read_file(path, size, rows, flush)

    def _read_file(self, path: str, size: int, rows: list[Packed], flush: Callable[[], None]) -> os.stat_result:
        with reading(path, self._open_here) as descriptor:
            self._read_open(descriptor, size, rows, flush)
            return os.fstat(descriptor)

    def _read_open(self, descriptor: int, size: int, rows: list[Packed], flush: Callable[[], None]) -> None:
        """Read only as much as the walk saw, so that reading a file which keeps growing still ends."""
        if size <= CHUNK_SIZE:
            rows.append(pack(_read_fully(descriptor, size)))
            return
        chunks, stored, unflushed = self._chunks(descriptor, size), self._stored_chunks, 0
        is_a_database = os.pread(descriptor, len(sqlite_files.HEADER), 0) == sqlite_files.HEADER
        for row in pack_database(chunks, size, stored) if is_a_database else pack_chunks(chunks, stored):
            if unflushed >= CHUNK_SIZE:
                flush()
                unflushed = 0
            rows.append(row)
            unflushed += row.size

    def _chunks(self, descriptor: int, size: int) -> Iterator[bytes]:
        while size > 0 and not self._stopped and (piece := _read_fully(descriptor, min(size, CHUNK_SIZE))):
            size -= len(piece)
            yield piece


def _read_fully(descriptor: int, size: int) -> bytes:
    content = os.read(descriptor, size)
    while len(content) < size and (more := os.read(descriptor, size - len(content))):
        content += more
    return content


def _was_written_lately(database: str, now: int) -> bool:
    with suppress(OSError):
        return is_recent(os.lstat(f"{database}-wal"), now)
    return False


def _is_as_seen(path: str, key: bytes) -> bool:
    try:
        return stat_key(os.lstat(path)) == key
    except OSError:
        return False


def cost_of(file: Unread) -> int:
    return size_of(file.seen) + _COST_OF_A_FILE


def _batches(files: list[Unread]) -> Iterator[list[Unread]]:
    batch, cost = [], 0
    for file in files:
        batch.append(file)
        cost += cost_of(file)
        if cost >= _BATCH_BYTES:
            yield batch
            batch, cost = [], 0
    if batch:
        yield batch
