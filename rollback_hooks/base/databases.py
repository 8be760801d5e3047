"""Other programs' SQLite databases: copy one while it is in use, and tell whether it is."""

import fcntl
import os
import shutil
import sqlite3
import stat
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from io import BufferedReader
from pathlib import Path

from rollback_hooks.base.files import stamp

HEADER = b"SQLite format 3\0"
SIDECARS = ("-wal", "-shm", "-journal")
_PATIENCE = 0.5
PAGE = 512
"""The size of each database is a multiple of this."""


def is_database(path: str | Path) -> bool:
    with suppress(OSError):
        found = os.lstat(path)
        if not stat.S_ISREG(found.st_mode) or not found.st_size or found.st_size % PAGE:
            return False
        if (own := _own_descriptor(found)) is not None:
            return os.pread(own, len(HEADER), 0) == HEADER
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
            return file.read(len(HEADER)) == HEADER
    return False


def _own_descriptor(file: os.stat_result) -> int | None:
    with suppress(OSError):
        for descriptor in map(int, os.listdir("/dev/fd")):
            with suppress(OSError):
                if os.path.samestat(os.fstat(descriptor), file) and fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_RDWR:
                    return descriptor
    return None


def is_open_here(path: str | Path) -> bool:
    """By a program that uses us as a library. Only SQLite may then open it: any other close drops its locks."""
    with suppress(OSError):
        return _own_descriptor(os.lstat(path)) is not None
    return False


def owner_of_sidecar(path: str) -> str | None:
    """The database that a file of this name would belong to."""
    return path.rpartition("-")[0] if path.endswith(SIDECARS) else None


def pending_stamp(path: str | Path) -> str:
    """Changes with the WAL or the journal. "" where there is none, so that the main file says all."""
    stamps = (stamp(f"{path}{ending}") for ending in ("-wal", "-journal"))
    return " ".join(each for each in stamps if each and not each.startswith("0:"))


def _back_up(path: str | Path, scratch: Path) -> Path:
    live = f"{Path(path).as_uri()}?mode=ro"
    if is_open_here(path):
        return _through_the_backup_api(live, scratch / "copy")
    if _is_locked(path):
        # Unless its owner keeps all readers out.
        with suppress(sqlite3.OperationalError):
            return _through_the_backup_api(live, scratch / "copy")
    # Opening what a crashed program left would recover it, and so change it. That is done to a copy.
    before = stamp(path), pending_stamp(path)
    for ending in ("", "-wal", "-journal"):
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{path}{ending}", scratch / f"idle{ending}")
    if before != (stamp(path), pending_stamp(path)):
        return _through_the_backup_api(live, scratch / "copy")
    return _through_the_backup_api((scratch / "idle").as_uri(), scratch / "copy")


def _through_the_backup_api(source: str, copy: Path) -> Path:
    with closing(sqlite3.connect(source, uri=True, timeout=_PATIENCE)) as reader:
        # Inside a read transaction, or the backup would wait for ever behind an exclusive lock.
        reader.execute("BEGIN")
        reader.execute("PRAGMA schema_version").fetchall()
        with closing(sqlite3.connect(copy)) as writer:
            writer.execute("PRAGMA synchronous = OFF")
            reader.backup(writer)
    return copy


@contextmanager
def backed_up(path: str | Path) -> Iterator[BufferedReader]:
    """Every committed row, as one file. Raises OperationalError if it is busy, and DatabaseError if corrupt."""
    with (
        tempfile.TemporaryDirectory(prefix="rollback-hooks-") as scratch,
        open(_back_up(path, Path(scratch)), "rb") as file,
    ):
        yield file


def _is_locked(path: str | Path) -> bool:
    """Whether another process holds any lock on the file. It only asks: taking one could fail the owner's write."""
    layout, at = ("hhqqi4x", 0) if sys.platform == "linux" else ("qqihh8x", 3)
    question = [0] * 5
    question[at] = fcntl.F_WRLCK
    with suppress(OSError), open(path, "rb") as file:
        answer = fcntl.fcntl(file, fcntl.F_GETLK, struct.pack(layout, *question))
        return bool(struct.unpack(layout, answer)[at] != fcntl.F_UNLCK)
    return False


def held_open(paths: Collection[Path]) -> set[Path]:
    """Those that some process has open. Outside WAL mode, an idle connection holds no lock to tell by."""
    names = _open_files(paths) if paths else set()
    return {path for path in paths if os.path.realpath(path) in names or is_open_here(path) or _is_locked(path)}


def _open_files(paths: Collection[Path]) -> set[str]:
    names = set()
    if os.path.isdir("/proc/self/fd"):
        for process in set(filter(str.isdecimal, os.listdir("/proc"))) - {str(os.getpid())}:
            with suppress(OSError):
                for entry in os.scandir(f"/proc/{process}/fd"):
                    with suppress(OSError):
                        names.add(os.readlink(entry))
    elif lsof := shutil.which("lsof") or shutil.which("/usr/sbin/lsof"):
        listed = subprocess.run([lsof, "-Fn", "--", *paths], capture_output=True).stdout
        names = {os.fsdecode(line[1:]) for line in listed.splitlines() if line.startswith(b"n")}
    return names


def stale_name(sidecar: str) -> str:
    """Where a sidecar that no checkpoint holds is kept out of SQLite's sight."""
    return f"{sidecar}.stale-{time.time_ns()}"
