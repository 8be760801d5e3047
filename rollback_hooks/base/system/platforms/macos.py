"""The `Platform` of macOS. Its numbers and layouts are those of Apple's headers, and `make test-macos` tries them."""

import ctypes
import fcntl
import os
import select
import struct
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache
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

NAME = "macos"
ASKS_BEFORE_LISTING = True
FLAG_TO_PASS_THROUGH = 0

_SF_DATALESS = 0x40000000
_F_FULLFSYNC = 51
_COPYFILE_XATTR = 4
_SOL_LOCAL, _LOCAL_PEERPID = 0, 2

_ASK_FOR_THE_NAME = struct.pack("HH5I", 5, 0, 1, 0, 0, 0, 0)
"""A `struct attrlist` with ATTR_CMN_NAME alone."""
_FSOPT_NOFOLLOW = 1
_PATH_MAX = 1024

_PROC_PIDLISTFDS, _PROC_PIDFDVNODEPATHINFO, _PROX_FDTYPE_VNODE, _FWRITE = 1, 2, 1, 2
_PROC_FDINFO = struct.Struct("iI")
_VNODE_FDINFOWITHPATH = struct.Struct(f"I20x152x{_PATH_MAX}s")
"""`fi_openflags`, the rest of `proc_fileinfo`, a `vnode_info`, and the path."""


@cache
def _system() -> ctypes.CDLL:
    return ctypes.CDLL("/usr/lib/libSystem.B.dylib", use_errno=True)


def _last_error() -> OSError:
    return OSError(number := ctypes.get_errno(), os.strerror(number))


def name_on_disk(folder: str, name: str) -> str:
    # Listing the folder would be slow, and for ~/Documents the system would ask the person.
    answer, path = ctypes.create_string_buffer(_PATH_MAX), os.fsencode(f"{folder}/{name}")
    with suppress(OSError):
        if not _system().getattrlist(path, _ASK_FOR_THE_NAME, answer, ctypes.c_size_t(len(answer)), _FSOPT_NOFOLLOW):
            _, offset, length = struct.unpack_from("IiI", answer)
            found = os.fsdecode(answer.raw[4 + offset : 4 + offset + length - 1])
            # A mount point gives its volume's name, and a file with several names may give another of them.
            return found if fold(found) == fold(name) else name
    return name


def is_only_in_the_cloud(status: os.stat_result) -> bool:
    return bool(getattr(status, "st_flags", 0) & _SF_DATALESS)


def mounted_filesystems() -> dict[Path, str]:
    import psutil

    return {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}


def flush_drive(descriptor: int) -> None:
    with suppress(OSError):  # Not every filesystem can.
        fcntl.fcntl(descriptor, _F_FULLFSYNC)


def read_acls(file: str | int) -> tuple[bytes, bytes]:
    return b"", b""


def write_acl(descriptor: int, acl: bytes, *, is_default: bool) -> None:
    pass


def copy_extended_attributes(source: int, target: int) -> None:
    if _system().fcopyfile(source, target, None, _COPYFILE_XATTR):
        raise _last_error()


def has_a_record_lock(descriptor: int) -> bool:
    try:
        os.lockf(descriptor, os.F_TEST, 0)  # Unlike on Linux, this sees a read lock too.
    except (BlockingIOError, PermissionError):
        return True
    return False


def holder_of_flock(descriptor: int) -> int | None:
    return None


def has_a_writer(descriptor: int) -> bool | None:
    return None


def files_written_by(process: "psutil.Process") -> list[str]:
    """psutil does not tell how a file is open. It also looks at each file, which can make the system ask the person."""
    system, pid, found = _system(), process.pid, []
    size = system.proc_pidinfo(pid, _PROC_PIDLISTFDS, ctypes.c_uint64(0), None, 0)
    table, answer = ctypes.create_string_buffer(max(size, 0)), ctypes.create_string_buffer(_VNODE_FDINFOWITHPATH.size)
    if size <= 0 or (size := system.proc_pidinfo(pid, _PROC_PIDLISTFDS, ctypes.c_uint64(0), table, size)) <= 0:
        raise _last_error()
    of_files = (number for number, kind in _PROC_FDINFO.iter_unpack(table.raw[:size]) if kind == _PROX_FDTYPE_VNODE)
    for descriptor in of_files:
        if system.proc_pidfdinfo(pid, descriptor, _PROC_PIDFDVNODEPATHINFO, answer, len(answer)) == len(answer):
            flags, path = _VNODE_FDINFOWITHPATH.unpack(answer.raw)
            found += [os.fsdecode(path.partition(b"\0")[0])] if flags & _FWRITE else []
    return found


def are_all_processes(names: Collection[str]) -> bool:
    return True


def pid_namespace() -> str:
    return ""


def pid_of_peer(connection: "socket") -> int:
    return connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)


def waiter_for_exit(pid: int) -> Callable[[], None]:
    if sys.platform != "darwin":
        raise NotImplementedError
    queue = select.kqueue()
    queue.control([select.kevent(pid, select.KQ_FILTER_PROC, select.KQ_EV_ADD, select.KQ_NOTE_EXIT)], 0)

    def wait() -> None:
        queue.control(None, 1)
        queue.close()

    return wait


def tcp_listeners(port: int) -> tuple[Listener, ...] | None:
    return None


def open_inotify(root: str) -> "Inotify | None":
    return None


def make_observer() -> "BaseObserver":
    from rollback_hooks.base.system.platforms.fsevents import make_observer

    return make_observer()
