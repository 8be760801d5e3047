"""Start, ask and stop a workspace's service."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.agent_process import has_lived_since, name_of_process
from rollback_hooks.base.system.files import try_lock
from rollback_hooks.base.system.locations import Root
from rollback_hooks.base.system.processes import processes_writing, wait_until
from rollback_hooks.hooks.service import address

_STOP_TIMEOUT = 3


def ask(root: Path, fields: Mapping[str, str], body: bytes = b"") -> bytes | None:
    """Return the service's reply, or None if there is no service or it passes. Raise TimeoutError if it hangs."""
    try:
        path = os.readlink(address.pointer(root))
        if os.stat(path).st_uid != os.geteuid():
            return None
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(address.SILENCE)
            connection.connect(path)
            connection.sendall(address.encode(fields, body))
            connection.shutdown(socket.SHUT_WR)
            reply = b"".join(iter(lambda: connection.recv(65536), b"")).lstrip(address.WORKING)
    except TimeoutError:
        raise
    except OSError:
        return None
    return reply[1:] if reply.startswith(address.REPLY) else None


def surroundings() -> dict[str, str]:
    """Return the variables that a host may read of a hook's environment. The others may hold API keys."""
    found = {name: value for name, value in os.environ.items() if name.endswith("_PROJECT_DIR")}
    with suppress(FileNotFoundError):
        found["PWD"] = os.getcwd()
    return found


def forward(root: Path, host: str, store: Path | None, event: bytes) -> bytes | None:
    fields = {"do": "hook", "python": sys.executable, "host": host, **({"store": str(store)} if store else {})}
    return ask(root, fields | surroundings(), event)


def ask_for_state(root: Root, exact_git: bool) -> bytes | None:
    """Return the root's present state from a service that watches it, or None."""
    fields = {"do": "state", "python": sys.executable, "root": str(root.path), "of_store": str(root.store)}
    with suppress(TimeoutError):
        return ask(root.path, fields | ({"exact_git": "1"} if exact_git else {})) if address.is_enabled() else None
    return None


def _holder(lock_file: Path) -> tuple[int, Path] | None:
    """Return the pid and the root of the service that holds the lock, if any.

    Never signal that pid, since it may come from another container.
    """
    with suppress(OSError, ValueError), open(lock_file, "rb") as file:
        if not try_lock(file.fileno(), shared=True):
            pid, _, root = file.read().partition(b"\n")
            return int(pid), Path(os.fsdecode(root))
    return None


def pid_of(root: Path) -> int | None:
    holder = _holder(address.lock_file(root))
    return holder[0] if holder else None


def all_served() -> list[Path]:
    return [holder[1] for path in (locations.data_home() / "run").glob("*.lock") if (holder := _holder(path))]


def status(root: Path) -> dict[str, Any]:
    pid, reply = pid_of(root), None
    with suppress(TimeoutError):
        reply = ask(root, {"do": "status"})
    details: dict[str, Any] = json.loads(reply or "{}")
    return {"running": pid is not None, "pid": pid, "responding": bool(reply), "workspace": root} | details


def launch(root: Path, store: Path | None) -> subprocess.Popen[bytes]:
    """Start a service, and return a process that ends once the service listens or has given up."""
    flags = "-EPm" if sys.flags.ignore_environment else "-Pm"  # The service must find the same plugins as we do.
    command = [sys.executable, flags, "rollback_hooks.hooks.service", str(root), *([str(store)] if store else [])]
    nowhere = subprocess.DEVNULL  # A child that keeps the hook's pipes would hold up the host.
    # glibc would keep a heap for each of the service's threads, though only one of them runs Python at a time.
    variables = {"MALLOC_ARENA_MAX": "2", **os.environ}
    return subprocess.Popen(
        command, stdin=nowhere, stdout=nowhere, stderr=nowhere, env=variables, start_new_session=True
    )


def stop_and_wait(root: Path) -> None:
    """Stop the service, and wait for its process, which still uses its store after it has given up its address."""
    if (pid := pid_of(root)) and stop(root):
        wait_until(lambda: has_lived_since(name_of_process(pid), time.time_ns()) is not True, _STOP_TIMEOUT)


def stop(root: Path, *, politely: bool = True) -> bool:
    """Stop the service, and return whether there was one. Killing it is safe, since the store survives any exit."""
    recorded = pid_of(root)
    if recorded is None:
        return False

    def has_stopped() -> bool:
        return pid_of(root) != recorded

    if politely:
        with suppress(TimeoutError):
            if ask(root, {"do": "stop"}) is not None and wait_until(has_stopped, _STOP_TIMEOUT):
                return True
    pids = list(processes_writing(address.lock_file(root)))
    for signal_number in (signal.SIGTERM, signal.SIGKILL) if politely else (signal.SIGKILL,):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal_number)
        if wait_until(has_stopped, _STOP_TIMEOUT if pids else 0):
            return True
    raise RollbackError(
        f"The service of {root} does not answer, and cannot be stopped from here. End it where it runs."
    )
