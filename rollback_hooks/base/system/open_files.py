"""Find out which running program has a file open for writing.

On a local Linux disk the kernel says whether there is a writer, and the processes are looked at only for its name.
Elsewhere a look at each process decides, as far as we can see them.
"""

import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rollback_hooks.base.errors import RefusedError
from rollback_hooks.base.system import sqlite_files
from rollback_hooks.base.system.files import walk
from rollback_hooks.base.system.mounts import is_on_local_disks
from rollback_hooks.base.system.own_descriptors import inodes_open_here, reading
from rollback_hooks.base.system.platforms import platform
from rollback_hooks.base.system.processes import PROCESS_ERRORS, all_processes
from rollback_hooks.base.system.spelling import real_path

_SWAP_FILE = re.compile(r"\.(.*\.)?sw[a-p]|.*\.kate-swp|\.#.*|#.*#|\.~lock\..*#", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Writer:
    """A program that has `path` open for writing.

    `program` is its name and pid, or None if it cannot be seen. Unless `certain`, there may be no writer at all.
    """

    path: str
    program: str | None
    certain: bool = True

    def describe(self, shown_path: str) -> str:
        if not self.certain:
            return f"{shown_path} is a database, and the programs that may have it open cannot be seen from here"
        return f"{self.program or 'a program that cannot be seen from here'} has {shown_path} open for writing"


@dataclass(frozen=True, slots=True)
class _Processes:
    writers: dict[str, str]
    """The program that has each path open for writing."""
    all_visible: bool


class OpenFiles:
    """The open files at or below one path. An instance keeps what it has seen, so make a new one for each check."""

    def __init__(self, top: Path, is_local: bool | None = None) -> None:
        self._kernel_knows = is_on_local_disks(top) if is_local is None else is_local
        self._open_here = inodes_open_here()

    def writer_of(self, path: str) -> Writer | None:
        try:
            status = os.lstat(path)
        except OSError:
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        is_written = self._kernel_reports_writer(path) if self._kernel_knows else None
        if is_written is False:
            return None
        program = self._processes.writers.get(real_path(path))
        if program or is_written:
            return Writer(path, program)
        could_be_hidden = not self._processes.all_visible or status.st_uid != os.geteuid()
        if could_be_hidden and (sqlite_files.is_database(path) or sqlite_files.is_locked(path)):
            return Writer(path, None, certain=False)
        return None

    def has_a_writer(self, path: str) -> bool:
        """Return whether the file is known to have a writer. No process is looked at, so a hook may ask.

        Where the kernel does not say, only a program that locks its file is noticed, as SQLite does.
        """
        is_written = self._kernel_reports_writer(path) if self._kernel_knows else None
        return sqlite_files.is_locked(path) if is_written is None else is_written

    def writer_of_file_or_sidecar(self, path: str) -> Writer | None:
        """Return a writer of the file or of one of its SQLite sidecars.

        A database that was deleted while its owner had it open is still in use through its WAL.
        """
        paths = [path, *(path + ending for ending in sqlite_files.sidecar_endings(path))]
        return next(filter(None, map(self.writer_of, paths)), None)

    def writers_in(self, folder: str, passes_over: Callable[[str], bool] = lambda _: False) -> Iterator[Writer]:
        """Yield the writers of the files below a folder, except those of an editor's swap file or our own output."""
        for parent, folders, files in walk(folder):
            folders[:] = sorted(name for name in folders if name != ".git" and not passes_over(f"{parent}/{name}"))
            for name in sorted(files):
                if (writer := self.writer_of(f"{parent}/{name}")) and not is_incidental(writer.path):
                    yield writer

    def _kernel_reports_writer(self, path: str) -> bool | None:
        """Return whether the file is open for writing, or None if the kernel will not say."""
        with suppress(OSError), reading(path, self._open_here) as descriptor:
            return platform.has_a_writer(descriptor)
        return None

    @cached_property
    def _processes(self) -> _Processes:
        import psutil  # This is imported late, as most restores never need it, and no hook does.

        writers: dict[str, str] = {}
        names, seen, refused = set(), 0, 0
        for process in all_processes():
            with suppress(psutil.Error, *PROCESS_ERRORS):
                is_same_user, name = process.uids().effective == os.geteuid(), "a program"
                with suppress(SystemError, RuntimeError):
                    names.add(name := process.name())
                try:
                    files = platform.files_written_by(process)
                except PermissionError:
                    refused += is_same_user
                    continue
                seen += is_same_user
                writers |= {path: f"{name} (pid {process.pid})" for path in files if path not in writers}
        return _Processes(writers, all_visible=platform.are_all_processes(names) and refused <= seen > 0)


def is_incidental(path: str) -> bool:
    """Return whether this is an editor's swap file, or the file that our own output goes to.

    Such a file is left alone, but does not make its whole folder count as in use.
    """
    if _SWAP_FILE.fullmatch(os.path.basename(path)):
        return True
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(os.fstat(descriptor), os.lstat(path)):
                return True
    return False


def server_working_in(folder: Path, pid_file_content: bytes) -> str | None:
    """Return the name and pid of the program in a pid file, if it still runs in this folder, even a deleted one."""
    import psutil

    with suppress(psutil.Error, *PROCESS_ERRORS, ValueError, IndexError, OverflowError):
        process = psutil.Process(int(pid_file_content.split()[0]))
        if process.cwd() == str(folder):
            return f"{process.name()} (pid {process.pid})"
    return None


def refuse_if_in_use(path: Path) -> None:
    """Raise RefusedError if a program is writing to this file, or to a file in this folder.

    This is for a command that replaces or deletes the whole of it, and cannot leave a part out.
    """
    open_files = OpenFiles(path)
    if path.is_dir() and not path.is_symlink():
        writer = next(open_files.writers_in(str(path)), None)
    else:
        writer = open_files.writer_of_file_or_sidecar(str(path))
    if writer:
        remedy = "Stop it, then try again." if writer.certain else "Run this outside the sandbox, as the file's owner."
        raise RefusedError(f"Nothing was changed: {writer.describe(writer.path)}. {remedy}")
