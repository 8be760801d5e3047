"""Find out which running program has a file open for writing.

On a local Linux disk the kernel says whether there is a writer, even one in another container, and psutil is asked only
for its name. Elsewhere psutil decides, as far as it can see.
"""

import fcntl
import os
import re
import signal
import stat
import sys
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
    """The open files at or below one path. An instance caches psutil's answer, so make a new one for each check."""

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
        program = self._processes.writers.get(os.path.realpath(path))
        if program or is_written:
            return Writer(path, program)
        could_be_hidden = not self._processes.all_visible or status.st_uid != os.geteuid()
        if could_be_hidden and (sqlite_files.is_database(path) or sqlite_files.is_locked(path)):
            return Writer(path, None, certain=False)
        return None

    def has_a_writer(self, path: str) -> bool:
        """Return whether the file certainly has a writer. Where the kernel can say, this is quick enough for a hook."""
        is_written = self._kernel_reports_writer(path) if self._kernel_knows else None
        return os.path.realpath(path) in self._processes.writers if is_written is None else is_written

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
        """Return whether the file is open for writing, or None if the kernel will not say.

        The kernel grants a read lease only on a file that nobody has open for writing.
        """
        if sys.platform != "linux":
            return None
        try:
            with reading(path, self._open_here) as descriptor:
                # If a writer opens the file now, the kernel signals us, and the default signal would end this process.
                fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
                fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        except BlockingIOError:
            return True
        except OSError:
            return None
        return False

    @cached_property
    def _processes(self) -> _Processes:
        import psutil  # This is imported late, as most restores never need it, and no hook does.

        writers: dict[str, str] = {}
        names, seen, refused = set(), 0, 0
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                names.add(name := process.name())
                is_same_user = process.uids().effective == os.geteuid()
                try:
                    files = process.open_files()
                except psutil.AccessDenied:
                    refused += is_same_user
                    continue
                seen += is_same_user
                # Only Linux tells the mode. Elsewhere a reader has to count as a writer.
                for file in (file for file in files if getattr(file, "mode", "w") != "r"):
                    writers.setdefault(file.path, f"{name} (pid {process.pid})")
        # A sandbox or a container with process ids of its own shows none of the kernel's threads.
        is_confined = sys.platform == "linux" and "kthreadd" not in names
        return _Processes(writers, all_visible=not is_confined and refused <= seen)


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

    with suppress(psutil.Error, ValueError, IndexError, OverflowError):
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
