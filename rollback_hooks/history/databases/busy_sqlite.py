"""A large SQLite file that a server keeps writing is copied while the call runs, as it was at the call's start.

A read transaction preserves that state, whatever the call does to the file.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from rollback_hooks.base.system import sqlite_files
from rollback_hooks.base.system.processes import wait_until
from rollback_hooks.history.databases import background
from rollback_hooks.workspace.databases.engine import Snapshot
from rollback_hooks.workspace.databases.saving import observe, save
from rollback_hooks.workspace.databases.sqlite import Sqlite
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.databases import DatabaseRow
from rollback_hooks.workspace.store.objects import LARGE_DATABASE
from rollback_hooks.workspace.store.throttled_objects import ThrottledObjects
from rollback_hooks.workspace.workspace import Workspace

_one_copy_at_a_time = threading.Lock()


def can_be_copied_later(workspace: Workspace, path: str) -> bool:
    """Return whether a call need not wait for this file's copy. Outside WAL mode, a reader would block the call."""
    with suppress(OSError):
        is_large = os.path.getsize(file := workspace.root / path) > LARGE_DATABASE
        return workspace.outlives_the_event and is_large and sqlite_files.is_open_in_wal_mode(file)
    return False


def begin(workspace: Workspace, call: CallRow, name: str) -> None:
    """Start to copy the file as it is now."""
    store = workspace.store

    def copy(own: StoreTables, snapshot: Snapshot) -> None:
        seen = observe(own, str(workspace.root / name), snapshot)
        with own.transaction():
            own.databases.update(seq, before=seen.tables)
        with _one_copy_at_a_time:
            digest = save(own, seen, snapshot, ThrottledObjects(own.database))
        with own.transaction():
            own.databases.update(seq, copy=digest)

    with store.transaction():
        seq = store.databases.add(name, call.before or 0, call=call.seq)
    _in_the_background(workspace, name, copy)


def end(workspace: Workspace, row: DatabaseRow, until: float, *, is_certain: bool) -> None:
    """Record the file's tables as they are now, and wait for those of both ends no longer than `until`."""
    store = workspace.store

    def count(own: StoreTables, snapshot: Snapshot) -> None:
        seen = observe(own, str(workspace.root / row.name), snapshot)
        with own.transaction():
            own.databases.update(row.seq, after=seen.tables, is_certain=is_certain)

    def has_its_start() -> bool:
        return all(found.before for found in store.databases.of_call(row.call or 0) if found.seq == row.seq)

    _in_the_background(workspace, row.name, count).join(until - time.time())
    wait_until(has_its_start, min(until - time.time(), 2))


def _in_the_background(
    workspace: Workspace, name: str, work: Callable[[StoreTables, Snapshot], None]
) -> threading.Thread:
    with ExitStack() as held:
        held.enter_context(background.holding(workspace.folder, background.FILES, 1, shared=True))
        snapshot = held.enter_context(Sqlite(workspace.root, name).snapshot())
        return background.start(workspace.store, lambda own: work(own, snapshot), held.pop_all())
