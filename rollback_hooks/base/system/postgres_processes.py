"""Find the Postgres process on this machine that listens at an address, without connecting to it.

A tunnel to production and a container's port look like loopback too. Only the listening process tells them apart.
"""

import ipaddress
import os
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rollback_hooks.base.system.files import read_if_present

if TYPE_CHECKING:
    import psutil  # It is imported late, since most projects have no server.

_NAMES = ("postgres", "postmaster")
_SOCKET_FOLDERS = ("/var/run/postgresql", "/tmp")
_LISTENING = b"0A"
_SECONDS_TO_REMEMBER = 2


class LocalServer(NamedTuple):
    host: str
    """The socket's folder, or the loopback address, at which the process listens."""
    process: "psutil.Process"
    programs: Path | None
    """The folder with the server's own client programs, if it is known and can be trusted."""


_found: dict[tuple[str, int], LocalServer | None] = {}


def is_local(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback or host == "0.0.0.0"
    return host in ("", "localhost") or host.startswith("/")


def find_server(host: str, port: int) -> LocalServer | None:
    """Return the server at a local address, or None if another program listens there.

    Raise ConnectionRefusedError if nothing is known to listen.
    """
    # A server keeps its address for as long as it runs, and asking the kernel again takes milliseconds.
    known = _found.get((host, port))
    if known is None or not _is_a_server(known.process):
        is_a_port = host and not host.startswith("/")
        known = _found[host, port] = _server_on_port(host, port) if is_a_port else _server_on_socket(host, port)
    return known


def _is_a_server(process: "psutil.Process") -> bool:
    import psutil

    with suppress(psutil.Error):
        return process.is_running() and process.name() in _NAMES and process.status() != psutil.STATUS_ZOMBIE
    return False


def _server_on_socket(host: str, port: int) -> LocalServer | None:
    import psutil

    sockets = [f"{folder}/.s.PGSQL.{port}" for folder in ([host] if host else _SOCKET_FOLDERS)]
    if not any(map(os.path.exists, sockets)):
        raise ConnectionRefusedError
    for path in sockets:
        with suppress(psutil.Error, ValueError, IndexError, OSError):
            if os.access(lock := f"{path}.lock", os.R_OK):
                candidates = [psutil.Process(int((read_if_present(lock) or b"").split()[0]))]
            else:
                # Another user's server keeps its lock file to itself, but the socket shows who that user is.
                candidates = [server for server in _servers() if server.uids().effective == os.stat(path).st_uid]
            for process in filter(_is_a_server, candidates):
                return LocalServer(os.path.dirname(path), process, _programs_of(process))
    return None


def _servers() -> "Iterator[psutil.Process]":
    """Yield the first process of each server. It starts another for each connection."""
    import psutil

    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            if process.info["name"] in _NAMES and not ((parent := process.parent()) and parent.name() in _NAMES):
                yield process


def _server_on_port(host: str, port: int) -> LocalServer | None:
    if (listeners := _listeners(port)) == ():
        raise ConnectionRefusedError
    return _search_processes(host, port, listeners or time.time() // _SECONDS_TO_REMEMBER)


class _Listener(NamedTuple):
    address: str
    uid: int
    inode: int


def _listeners(port: int) -> tuple[_Listener, ...] | None:
    """Return the sockets that listen on this port, or None where the system does not list them as Linux does."""
    if not os.path.exists("/proc/net/tcp"):
        return None
    found = []
    for table, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
        with suppress(FileNotFoundError), open(f"/proc/net/{table}", "rb", buffering=1024) as lines:
            next(lines)
            for _, local, _, state, _, _, _, uid, _, inode, *_ in map(bytes.split, lines):
                # The listening sockets come first, and the kernel takes milliseconds to look for any others.
                if state != _LISTENING:
                    break
                if int(local[-4:], 16) == port:
                    words = (int(local[at : at + 8], 16).to_bytes(4, "little") for at in range(0, len(local) - 5, 8))
                    found.append(_Listener(socket.inet_ntop(family, b"".join(words)), int(uid), int(inode)))
    return tuple(found)


@lru_cache(32)
def _search_processes(host: str, port: int, listeners: tuple[_Listener, ...] | float) -> LocalServer | None:
    """Return the server, by a walk over all processes. The answer holds for as long as `listeners` is the same."""
    import psutil

    for process in _servers():
        addresses: list[str] = []
        with suppress(psutil.Error):
            try:
                sockets = [end for end in process.net_connections("tcp") if end.status == psutil.CONN_LISTEN]
                addresses = [end.laddr.ip for end in sockets if end.laddr.port == port]
            except psutil.AccessDenied:
                # The sockets of another user's process are hidden, but not who owns the port.
                owned = listeners if isinstance(listeners, tuple) else ()
                addresses = [end.address for end in owned if end.uid == process.uids().effective != os.geteuid()]
        for wanted in ("127.0.0.1", "::1") if host in ("localhost", "0.0.0.0") else (host,):
            if {wanted, "::" if ":" in wanted else "0.0.0.0"}.intersection(addresses):
                return LocalServer(wanted, process, _programs_of(process))
    return None


def _programs_of(process: "psutil.Process") -> Path | None:
    import psutil

    with suppress(psutil.Error, OSError):
        folder = Path(process.exe()).parent
        if all((folder / name).stat().st_uid in (0, os.geteuid()) for name in (".", "pg_dump", "psql")):
            return folder
    return None
