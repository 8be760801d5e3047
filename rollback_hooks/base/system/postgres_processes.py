"""Find the Postgres process on this machine that listens at an address, without connecting to it.

A tunnel to production and a container's port look like loopback too. Only the listening process tells them apart.
"""

import ipaddress
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rollback_hooks.base.system.files import read_if_present
from rollback_hooks.base.system.platforms import platform
from rollback_hooks.base.system.platforms.interface import Listener
from rollback_hooks.base.system.processes import PROCESS_ERRORS, all_processes

if TYPE_CHECKING:
    import psutil  # It is imported late, since most projects have no server.

_NAMES = ("postgres", "postmaster")
_SOCKET_FOLDERS = ("/var/run/postgresql", "/tmp")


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

    with suppress(psutil.Error, *PROCESS_ERRORS):
        return process.is_running() and process.name() in _NAMES and process.status() != psutil.STATUS_ZOMBIE
    return False


def _server_on_socket(host: str, port: int) -> LocalServer | None:
    import psutil

    sockets = [f"{folder}/.s.PGSQL.{port}" for folder in ([host] if host else _SOCKET_FOLDERS)]
    if not any(map(os.path.exists, sockets)):
        raise ConnectionRefusedError
    for path in sockets:
        with suppress(psutil.Error, ValueError, IndexError, *PROCESS_ERRORS):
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

    for process in all_processes():
        with suppress(psutil.Error, *PROCESS_ERRORS):
            if process.name() in _NAMES and not ((parent := process.parent()) and parent.name() in _NAMES):
                yield process


def _server_on_port(host: str, port: int) -> LocalServer | None:
    if (listeners := platform.tcp_listeners(port)) == ():
        raise ConnectionRefusedError
    # Its socket's lock file names the process, which saves a walk over all of them.
    with suppress(ConnectionRefusedError):
        if (known := _server_on_socket("", port)) and (found := _on_port(known.process, host, port, listeners or ())):
            return found
    return _search_processes(host, port, listeners) if listeners else None


@lru_cache(32)
def _search_processes(host: str, port: int, listeners: tuple[Listener, ...]) -> LocalServer | None:
    """Return the server, by a walk over all processes. The answer holds for as long as `listeners` is the same."""
    return next(filter(None, (_on_port(process, host, port, listeners) for process in _servers())), None)


def _on_port(process: "psutil.Process", host: str, port: int, listeners: tuple[Listener, ...]) -> LocalServer | None:
    """Return the server if this process listens at the address."""
    import psutil

    addresses: list[str] = []
    with suppress(psutil.Error, *PROCESS_ERRORS):
        try:
            sockets = [end for end in process.net_connections("tcp") if end.status == psutil.CONN_LISTEN]
            addresses = [end.laddr.ip for end in sockets if end.laddr.port == port]
        except psutil.AccessDenied:
            # The sockets of another user's process are hidden, but not who owns the port.
            addresses = [end.address for end in listeners if end.uid == process.uids().effective != os.geteuid()]
    for wanted in ("127.0.0.1", "::1") if host in ("localhost", "0.0.0.0") else (host,):
        if {wanted, "::" if ":" in wanted else "0.0.0.0"}.intersection(addresses):
            return LocalServer(wanted, process, _programs_of(process))
    return None


def _programs_of(process: "psutil.Process") -> Path | None:
    import psutil

    with suppress(psutil.Error, *PROCESS_ERRORS):
        folder = Path(process.exe()).parent
        if all((folder / name).stat().st_uid in (0, os.geteuid()) for name in (".", "pg_dump", "psql")):
            return folder
    return None
