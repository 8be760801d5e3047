"""Read files into the store: in chunks, and on all cores when there is enough to read."""

import os
import stat
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rollback_hooks.base.paths import join
from rollback_hooks.snapshot.cache import RACY, UNWATCHABLE, Known, size_of, stat_key
from rollback_hooks.snapshot.notes import Omission
from rollback_hooks.snapshot.walk import GONE
from rollback_hooks.store.objects import CHUNK_SIZE, Objects, Packed, pack, pack_chunks
from rollback_hooks.store.trees import encode

LINK_MODE = stat.S_IFLNK | 0o777
"""Systems differ in what mode a link has, and it means nothing on any of them."""

_BATCH_BYTES = 2 << 20
_COST_OF_A_FILE = 8 << 10
_MOST_THREADS = 8
_MAPPED_ENDINGS = (".db", ".sqlite", ".sqlite3", ".mdb", ".lmdb", ".duckdb", "-wal", "-shm")
_OPEN_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK

Unread = tuple[str, str, Known]
"""A folder, a name in it, and what the walk saw."""
Outcome = Known | Omission


class Reader:
    def __init__(self, root: Path, objects: Objects) -> None:
        self._root = root
        self._objects = objects
        self.turn = threading.Lock()
        """Held by whichever thread uses the database."""
        self._stopped = False

    def read(self, files: list[Unread]) -> Generator[list[tuple[Unread, Outcome]], None, None]:
        """Yields batch after batch, each once its content is in the open transaction."""
        batches = list(_batches(files))
        if len(batches) < 2:
            yield from map(self._read_batch, batches)
            return
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
        try:
            yield from pool.map(self._read_batch, batches)
        finally:
            self._stopped = True
            pool.shutdown(cancel_futures=True)

    def _read_batch(self, batch: list[Unread]) -> list[tuple[Unread, Outcome]]:
        rows: list[Packed] = []

        def flush() -> None:
            with self.turn:
                self._objects.put_rows(rows)
            rows.clear()

        outcomes = [(file, self._outcome(file, rows, flush)) for file in batch]
        flush()
        return outcomes

    def _outcome(self, file: Unread, rows: list[Packed], flush: Callable[[], None]) -> Outcome:
        folder, name, (key, _, traits) = file
        path = f"{self._root}/{join(folder, name)}"
        started = time.time_ns()
        try:
            if stat.S_ISLNK(int.from_bytes(key[:4], "little")):
                rows.append(pack(os.fsencode(os.readlink(path))))
                found, mode = os.lstat(path), LINK_MODE
            else:
                found = self._read_file(path, size_of(file[2]), rows, flush)
                mode = found.st_mode
        except OSError as error:
            changed_type = error.errno in GONE or not _is_as_seen(path, key)
            return Omission("changing") if changed_type else Omission("unreadable", key.hex())
        if stat.S_IFMT(found.st_mode) != stat.S_IFMT(int.from_bytes(key[:4], "little")):
            return Omission("changing")
        if stat_key(found) != key or _is_recent(found, started):
            traits |= RACY
        if name.endswith(_MAPPED_ENDINGS):
            traits |= UNWATCHABLE
        return key, encode(name, mode, rows[-1].size, rows[-1].digest), traits

    def _read_file(self, path: str, size: int, rows: list[Packed], flush: Callable[[], None]) -> os.stat_result:
        """Reads as much as the walk saw, so that a file which keeps growing still ends."""
        descriptor = os.open(path, _OPEN_FLAGS)
        try:
            if size <= CHUNK_SIZE:
                rows.append(pack(_read_fully(descriptor, size)))
            else:
                for row in pack_chunks(self._chunks(descriptor, size)):
                    flush()
                    rows.append(row)
            return os.fstat(descriptor)
        finally:
            os.close(descriptor)

    def _chunks(self, descriptor: int, size: int) -> Iterator[bytes]:
        while size > 0 and not self._stopped and (chunk := _read_fully(descriptor, min(size, CHUNK_SIZE))):
            size -= len(chunk)
            yield chunk


def _read_fully(descriptor: int, size: int) -> bytes:
    content = os.read(descriptor, size)
    while len(content) < size and (more := os.read(descriptor, size - len(content))):
        content += more
    return content


def _is_as_seen(path: str, key: bytes) -> bool:
    try:
        return stat_key(os.lstat(path)) == key
    except OSError:
        return False


def _is_recent(found: os.stat_result, now: int) -> bool:
    """Timestamps move in ticks: of a few milliseconds, or of up to two seconds where they have no fraction."""
    tick = 20_000_000 if found.st_ctime_ns % 1_000_000_000 else 2_100_000_000
    return found.st_ctime_ns > now - tick or abs(found.st_mtime_ns - now) < tick


def cost_of(file: Unread) -> int:
    return size_of(file[2]) + _COST_OF_A_FILE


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
