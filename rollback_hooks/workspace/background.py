"""Threads that copy something large while no hook waits, and the locks by which other processes know of them."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from rollback_hooks.base.system.files import try_lock
from rollback_hooks.base.system.processes import wait_until
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.sealing import lock_file

SERVERS = "using-servers"
"""The lock of whoever is connected to one of the project's database servers."""
FILES = "copying-files"
"""The lock that the copies of files share until they are stored."""
_LONGEST_COPY = 120.0

_log = logging.getLogger(__name__)
_log.addHandler(logging.NullHandler())


@contextmanager
def copy_lock(store_folder: Path, lock: str, seconds: float, *, shared: bool = False) -> Iterator[bool]:
    """Yield whether the lock could be had within this time."""
    descriptor = os.open(lock_file(store_folder, lock), os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        yield wait_until(lambda: try_lock(descriptor, shared=shared), seconds)
    finally:
        os.close(descriptor)


def wait_for_copies(store_folder: Path) -> None:
    """Return once no file is being copied. Hold no lock of the store."""
    with suppress(OSError), copy_lock(store_folder, FILES, _LONGEST_COPY):
        return


def start(store: StoreTables, work: Callable[[StoreTables], None], held: ExitStack | None = None) -> None:
    """Do the work on a thread and a connection of its own, and then release what is `held`."""

    def run() -> None:
        try:
            with held or ExitStack(), closing(StoreTables(store.folder, store.root)) as own:
                own.database.put_off_upkeep()
                work(own)
        except Exception:
            # The next hook or undo finds that the copy is missing, and has a user to tell.
            _log.exception("A copy in the background has failed")

    threading.Thread(target=run, daemon=True).start()
