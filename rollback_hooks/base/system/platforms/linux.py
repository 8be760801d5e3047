"""The `Platform` of Linux, with WSL."""

import errno
import fcntl
import os
import re
import select
import signal
import struct
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rollback_hooks.base.system.folding import fold
from rollback_hooks.base.system.platforms.interface import Listener

# What most commands do not need is imported late.
if TYPE_CHECKING:
    from socket import socket

    import psutil
    from watchdog.observers.api import BaseObserver

    from rollback_hooks.base.system.platforms.inotify import Inotify

assert sys.platform != "darwin"

NAME = "linux"
ASKS_BEFORE_LISTING = False
FLAG_TO_PASS_THROUGH = os.O_PATH

_ACL, _DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"
_HAS_NO_ATTRIBUTES = (errno.EPERM, errno.EACCES, errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.ENODATA)
_FLOCK = struct.Struct("hhqqi4x")
_CREDENTIALS = struct.Struct("3i")
_LISTENING = b"0A"
_MOST_FOLDERS_REMEMBERED = 50_000

_exact_folders: set[str] = set()
"""The folders that have been seen to tell cases apart."""


def name_on_disk(folder: str, name: str) -> str:
    if folder in _exact_folders or not os.path.lexists(f"{folder}/{name}"):
        return name
    other_case = name.encode(errors="surrogateescape").swapcase().decode(errors="surrogateescape")
    if other_case != name and not os.path.lexists(f"{folder}/{other_case}"):
        # It may also have been deleted just now.
        if os.path.lexists(f"{folder}/{name}") and len(_exact_folders) < _MOST_FOLDERS_REMEMBERED:
            _exact_folders.add(folder)
    elif other_case != name or not name.isascii():
        with suppress(OSError):
            names, wanted = os.listdir(folder or "/"), fold(name)
            return name if name in names else next((found for found in names if fold(found) == wanted), name)
    return name


def is_only_in_the_cloud(status: os.stat_result) -> bool:
    return False


def _read_proc(name: str) -> bytes:
    with suppress(OSError), open(f"/proc/{name}", "rb") as file:
        return file.read()
    return b""


def mounted_filesystems() -> dict[Path, str]:
    kinds = {}
    for line in _read_proc("self/mounts").splitlines():
        _, mount_point, kind, *_ = line.split(b" ")
        unescaped = re.sub(rb"\\([0-7]{3})", lambda found: bytes([int(found[1], 8)]), mount_point)
        kinds[Path(os.fsdecode(unescaped))] = os.fsdecode(kind)
    return kinds


def flush_drive(descriptor: int) -> None:
    pass


def read_acls(file: str | int) -> tuple[bytes, bytes]:
    follows, acls = isinstance(file, int), {}
    try:
        for name in os.listxattr(file, follow_symlinks=follows):
            if name in (_ACL, _DEFAULT_ACL):
                acls[name] = os.getxattr(file, name, follow_symlinks=follows)
    except OSError as error:
        if error.errno not in _HAS_NO_ATTRIBUTES:
            raise
    return acls.get(_ACL, b""), acls.get(_DEFAULT_ACL, b"")


def write_acl(descriptor: int, acl: bytes, *, is_default: bool) -> None:
    name = _DEFAULT_ACL if is_default else _ACL
    os.setxattr(descriptor, name, acl) if acl else os.removexattr(descriptor, name)


def copy_extended_attributes(source: int, target: int) -> None:
    # The other kinds grant rights, which belong to the content that had them.
    for name in (name for name in os.listxattr(source) if name.startswith("user.")):
        os.setxattr(target, name, os.getxattr(source, name))


def has_a_record_lock(descriptor: int) -> bool:
    kind, *_ = _FLOCK.unpack(fcntl.fcntl(descriptor, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0)))
    return bool(kind != fcntl.F_UNLCK)


def holder_of_flock(descriptor: int) -> int | None:
    found = re.search(rb"FLOCK +\w+ +WRITE +(\d+) +\w+:\w+:%d " % os.fstat(descriptor).st_ino, _read_proc("locks"))
    return int(found[1]) if found else None


def has_a_writer(descriptor: int) -> bool | None:
    """The kernel grants a read lease only on a file that nobody has open for writing, even in another container."""
    try:
        # If a writer opens the file now, the kernel signals us, and the default signal would end this process.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as error:
        return True if isinstance(error, BlockingIOError) else None
    return False


def files_written_by(process: "psutil.Process") -> list[str]:
    import psutil

    try:
        return [file.path for file in process.open_files() if file.mode != "r"]
    except psutil.AccessDenied:
        raise PermissionError from None


def are_all_processes(names: Collection[str]) -> bool:
    # A sandbox or a container with process ids of its own shows none of the kernel's threads.
    return "kthreadd" in names


def pid_namespace() -> str:
    with suppress(OSError):
        return os.readlink("/proc/self/ns/pid")
    return ""


def pid_of_peer(connection: "socket") -> int:
    from socket import SO_PEERCRED, SOL_SOCKET

    return int(_CREDENTIALS.unpack(connection.getsockopt(SOL_SOCKET, SO_PEERCRED, _CREDENTIALS.size))[0])


def waiter_for_exit(pid: int) -> Callable[[], None]:
    descriptor = os.pidfd_open(pid)

    def wait() -> None:
        waiting = select.poll()
        waiting.register(descriptor, select.POLLIN)
        waiting.poll()
        os.close(descriptor)

    return wait


def tcp_listeners(port: int) -> tuple[Listener, ...] | None:
    from socket import AF_INET, AF_INET6, inet_ntop

    if not os.path.exists("/proc/net/tcp"):
        return None
    found = []
    for table, family in (("tcp", AF_INET), ("tcp6", AF_INET6)):
        with suppress(FileNotFoundError), open(f"/proc/net/{table}", "rb", buffering=1024) as lines:
            next(lines)
            for _, local, _, state, _, _, _, uid, _, inode, *_ in map(bytes.split, lines):
                # The listening sockets come first, and the kernel takes milliseconds to look for any others.
                if state != _LISTENING:
                    break
                if int(local[-4:], 16) == port:
                    words = (int(local[at : at + 8], 16).to_bytes(4, "little") for at in range(0, len(local) - 5, 8))
                    found.append(Listener(inet_ntop(family, b"".join(words)), int(uid), int(inode)))
    return tuple(found)


def open_inotify(root: str) -> "Inotify | None":
    from rollback_hooks.base.system.platforms.inotify import Inotify

    return Inotify(root)


def make_observer() -> "BaseObserver":
    from watchdog.observers import Observer

    return Observer()
