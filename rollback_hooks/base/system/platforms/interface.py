"""What the rest of the code needs of a system. The modules `linux` and `macos` each provide it."""

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from socket import socket

    import psutil
    from watchdog.observers.api import BaseObserver

    from rollback_hooks.base.system.platforms.inotify import Inotify


class Listener(NamedTuple):
    address: str
    uid: int
    inode: int


class Platform(Protocol):
    NAME: str
    """It is "linux" or "macos"."""
    ASKS_BEFORE_LISTING: bool
    """Whether the system asks the person before a program first lists a folder such as ~/Documents."""
    FLAG_TO_PASS_THROUGH: int
    """The flag that opens a folder which we may enter but not list, or 0."""

    def name_on_disk(self, folder: str, name: str) -> str:
        """Return the disk's own spelling of a name in a folder, or `name` if nothing is there."""

    def is_only_in_the_cloud(self, status: os.stat_result) -> bool:
        """Return whether reading this file, or listing this folder, would download it."""

    def mounted_filesystems(self) -> dict[Path, str]:
        """Return the kind of filesystem at each mount point."""

    def flush_drive(self, descriptor: int) -> None:
        """Write out whatever `fsync` has left in the drive's own cache."""

    def read_acls(self, file: str | int) -> tuple[bytes, bytes]:
        """Return the POSIX ACL and the default ACL. Each is empty if there is none. A link is not followed."""

    def write_acl(self, descriptor: int, acl: bytes, *, is_default: bool) -> None:
        """Set a POSIX ACL, or remove it if `acl` is empty."""

    def copy_extended_attributes(self, source: int, target: int) -> None:
        """Copy those attributes that people and their programs set, such as Finder's tags."""

    def has_a_record_lock(self, descriptor: int) -> bool:
        """Return whether another process holds a POSIX lock on the file. No lock is taken."""

    def holder_of_flock(self, descriptor: int) -> int | None:
        """Return the pid of the process that holds the file's `flock`, if the system tells."""

    def has_a_writer(self, descriptor: int) -> bool | None:
        """Return whether any process has the file open for writing, or None if only a look at each would tell."""

    def files_written_by(self, process: "psutil.Process") -> list[str]:
        """Return the files that the process has open for writing. Raise PermissionError if that is hidden."""

    def are_all_processes(self, names: Collection[str]) -> bool:
        """Return whether the processes with these names can be all of the machine's, and not only a sandbox's."""

    def pid_namespace(self) -> str:
        """Return a name for the set of processes within which our pids are valid."""

    def pid_of_peer(self, connection: "socket") -> int:
        """Return the process at the other end of a Unix socket."""

    def waiter_for_exit(self, pid: int) -> Callable[[], None]:
        """Return a function that blocks until the process has ended. Raise OSError if it has already."""

    def tcp_listeners(self, port: int) -> tuple[Listener, ...] | None:
        """Return the sockets that listen on this port, or None if only a look at each process would tell."""

    def open_inotify(self, root: str) -> "Inotify | None":
        """Return file events that are never late, or None if the system has none."""

    def make_observer(self) -> "BaseObserver":
        """Return watchdog's observer, which sends an `EventsLostEvent` if it may have missed a change."""
