"""Recognise other programs' SQLite databases and their sidecars, and copy a database while it is in use."""

import os
import shutil
import sqlite3
import stat
import struct
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from io import BufferedReader
from pathlib import Path

from rollback_hooks.base.system.files import stamp
from rollback_hooks.base.system.own_descriptors import is_open_here, read_start, reading
from rollback_hooks.base.system.platforms import platform
from rollback_hooks.base.system.processes import scratch_folder

HEADER = b"SQLite format 3\0"
SIDECARS = ("-wal", "-shm", "-journal")
_BUSY_TIMEOUT_SECONDS = 0.5
PAGE = 512
"""The smallest page size. The size of every database is a multiple of it."""


_SIDECAR_STARTS = {
    "-wal": (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83"),
    "-shm": (struct.pack("=I", 3_007_000), bytes(12)),
    # A journal starts with zeros until its transaction has been synced, and again once that has ended.
    "-journal": (b"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7", bytes(12)),
}


def is_database(path: str | Path) -> bool:
    with suppress(OSError):
        found = os.lstat(path)
        if stat.S_ISREG(found.st_mode) and found.st_size and found.st_size % PAGE == 0:
            return read_start(path, len(HEADER)) == HEADER
    return False


def starts_like_a_sidecar(ending: str, content: bytes) -> bool:
    """Return whether the content starts as a sidecar with this ending does.

    An empty file counts as a sidecar. The name alone is not enough, because `trip-journal` can be a person's notes.
    """
    return any(start.startswith(content[: len(start)]) for start in _SIDECAR_STARTS[ending])


def _is_sidecar(database: str | Path, ending: str) -> bool:
    path = f"{database}{ending}"
    with suppress(OSError):
        return stat.S_ISREG(os.lstat(path).st_mode) and starts_like_a_sidecar(ending, read_start(path, len(HEADER)))
    return False


def sidecar_endings(database: str | Path) -> list[str]:
    """Return the endings of the sidecars beside this path, whether or not the database itself exists."""
    return [ending for ending in SIDECARS if _is_sidecar(database, ending)]


def is_sidecar_of_a_database(path: str) -> bool:
    if not path.endswith(SIDECARS):
        return False
    database, _, ending = path.rpartition("-")
    # A sidecar that has just vanished was a journal whose transaction has ended.
    return is_database(database) and (_is_sidecar(database, f"-{ending}") or not os.path.lexists(path))


def pending_stamp(path: str | Path) -> str:
    """Return a stamp that changes with the WAL or the journal, or "" if the main file holds all the data."""
    stamps = (stamp(f"{path}{ending}") for ending in ("-wal", "-journal") if _is_sidecar(path, ending))
    return " ".join(sidecar_stamp for sidecar_stamp in stamps if sidecar_stamp and not sidecar_stamp.startswith("0:"))


def _back_up(path: str | Path, scratch: Path) -> Path:
    live = f"{Path(path).as_uri()}?mode=ro"
    if is_open_here(path):
        return _copy_with_backup_api(live, scratch / "copy")
    if is_locked(path):
        # This fails if the owner keeps all readers out, and the files are then copied.
        with suppress(sqlite3.OperationalError):
            return _copy_with_backup_api(live, scratch / "copy")
    # Opening what a crashed program left would recover it, and so change it. We open a copy instead.
    before = stamp(path), pending_stamp(path)
    for ending in {"", *sidecar_endings(path)} - {"-shm"}:
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{path}{ending}", scratch / f"idle{ending}")
    if before != (stamp(path), pending_stamp(path)):
        return _copy_with_backup_api(live, scratch / "copy")
    return _copy_with_backup_api((scratch / "idle").as_uri(), scratch / "copy")


def _copy_with_backup_api(source: str, copy: Path) -> Path:
    with closing(sqlite3.connect(source, uri=True, timeout=_BUSY_TIMEOUT_SECONDS)) as reader:
        # The backup runs inside a read transaction, or it would wait for ever behind an exclusive lock.
        reader.execute("BEGIN")
        reader.execute("PRAGMA schema_version").fetchall()
        with closing(sqlite3.connect(copy)) as writer:
            writer.execute("PRAGMA synchronous = OFF")
            reader.backup(writer)
    return copy


@contextmanager
def backed_up(path: str | Path) -> Iterator[BufferedReader]:
    """Yield an open copy of the database, with every committed row in one file.

    This raises OperationalError if the database is busy, and DatabaseError if it is corrupt.
    """
    with (
        scratch_folder() as scratch,
        open(_back_up(path, Path(scratch)), "rb") as file,
    ):
        yield file


def is_locked(path: str | Path) -> bool:
    """Return whether another process holds any lock on the file.

    This takes no lock itself, because that could make the owner's write fail.
    """
    with suppress(OSError), reading(path) as descriptor:
        return platform.has_a_record_lock(descriptor)
    return False


def is_open_in_wal_mode(path: str | Path) -> bool:
    """Return whether a program has the database open in a way that lets a reader keep one state while it writes on."""
    return _is_sidecar(path, "-shm") and _is_sidecar(path, "-wal") and (is_locked(path) or is_open_here(path))


def stale_name(sidecar: str) -> str:
    """Return a new name for a sidecar that no checkpoint holds, under which SQLite will not find it."""
    return f"{sidecar}.stale-{time.time_ns()}"
