"""Atomic writes, and locks that are released when their process ends."""

import errno
import fcntl
import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from rollback_hooks.base.errors import ConfigError, StoreError
from rollback_hooks.base.strings import shorten
from rollback_hooks.base.system.access import read_access, set_access
from rollback_hooks.base.system.ownership import hand_over, make_folders
from rollback_hooks.base.system.platforms import platform

CLOCK_TICK = 10_000_000
"""The number of nanoseconds by which a file's time may lag behind the clock."""
TEMPORARY_PREFIX = ".rollback-hooks-tmp-"
OF_THE_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EIO)
"""The errors that would hit every path. They stop a restore, which stays in the journal to be finished."""
_LOCK_TIMEOUT_SECONDS = 300.0

on_long_wait: list[Callable[[str], object]] = []
"""The callbacks that are told who holds a lock, once this process has waited a second for it."""


def walk(top: str | Path) -> Iterator[tuple[str, list[str], list[str]]]:
    """Yield what `os.walk` yields, without its recursion, which before Python 3.12 fails on deeply nested folders."""
    pending = [os.fspath(top)]
    while pending:
        for parent, folders, files in islice(os.walk(pending.pop()), 1):
            yield parent, folders, files
            pending += [path for name in reversed(folders) if not os.path.islink(path := f"{parent}/{name}")]


def temporary_name() -> str:
    """Return a file name that no checkpoint captures. It holds the pid, so that a leftover can be recognised."""
    return f"{TEMPORARY_PREFIX}{os.getpid()}-{secrets.token_hex(4)}"


def is_leftover(name: str) -> bool:
    """Return whether the process that wrote this temporary file has died."""
    pid = name.removeprefix(TEMPORARY_PREFIX).partition("-")[0]
    return pid.isdecimal() and not is_running(int(pid))


def is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, OverflowError):
        return False
    except PermissionError:
        pass
    return True


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Replace a file in one step. An existing file keeps its mode and its access, and a link to it stays a link."""
    path = path.resolve()
    with replacing(path, mode) as file:
        with suppress(FileNotFoundError):
            set_access(file.fileno(), read_access(str(path)), path.stat().st_mode)
        file.write(content)


@contextmanager
def replacing(path: Path, mode: int) -> Iterator[BinaryIO]:
    """Yield a file to write, which takes the place of `path` once it is whole and on the disk."""
    new_folders = make_folders(path.parent)
    temporary = path.with_name(temporary_name())
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            hand_over(temporary)
            yield file
            file.flush()
            sync_to_disk(file.fileno())
        os.replace(temporary, path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    for new_path in (path, *new_folders):
        sync_path(new_path.parent)


def sync_path(path: str | Path, folder: int | None = None) -> None:
    """Sync a file's content, or a folder's names, to the disk. A path that cannot be opened or synced is skipped."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK, dir_fd=folder)
        try:
            sync_to_disk(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno in OF_THE_DISK:
            raise


def sync_to_disk(descriptor: int) -> None:
    os.fsync(descriptor)
    platform.flush_drive(descriptor)


def append_line(path: Path, line: str) -> None:
    old = read_if_present(path) or b""
    if old and not old.endswith(b"\n"):
        old += b"\n"
    write_atomically(path, old + os.fsencode(line) + b"\n")


def read_if_present(path: str | Path) -> bytes | None:
    """Return a regular file's bytes, or None. Any other kind of file counts as absent, as a FIFO would never end."""
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except FileNotFoundError:
        return None


def stamp(path: str | Path) -> str:
    """Return a string that changes whenever the file does, or "" if the file is absent."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the lock of a folder, or of a file that exists. That leaves no file behind, even after `kill -9`."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        started, listeners = time.monotonic(), list(on_long_wait)
        while not try_lock(descriptor):
            if (waited := time.monotonic() - started) > _LOCK_TIMEOUT_SECONDS:
                raise StoreError(f"{_describe_lock_holder(descriptor)} holds {folder}. Stop it, then try again.")
            while listeners and waited > 1:
                listeners.pop()(f"{_describe_lock_holder(descriptor)} holds {folder}. Waiting for it.")
            time.sleep(0.002)
        yield
    finally:
        os.close(descriptor)


def _describe_lock_holder(descriptor: int) -> str:
    """Return a phrase for the process that holds the lock."""
    import psutil

    with suppress(psutil.Error):
        if pid := platform.holder_of_flock(descriptor):
            process = psutil.Process(pid)
            stopped = ", which is suspended," if process.status() == psutil.STATUS_STOPPED else ""
            command = shorten(" ".join(map(os.path.basename, process.cmdline()[1:])), 80)
            return f"The process {process.pid} ({command}){stopped}"
    return "Another rollback-hooks process"


@contextmanager
def claim(path: Path) -> Iterator[bool]:
    """Try to lock this file, and yield whether that succeeded. The lock ends with the block or with its process."""
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
    is_ours = try_lock(descriptor)
    try:
        yield is_ours
    finally:
        if is_ours:
            with suppress(OSError):
                path.unlink()
        os.close(descriptor)


def read_text(path: Path) -> str:
    """Return the text of a file that a person wrote, with any line ends and with or without a BOM."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
