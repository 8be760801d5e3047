"""A large SQLite file that a server keeps writing is copied while the call runs, as it was at the call's start.

A read transaction preserves that state, whatever the call does to the file.
"""

import os
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from rollback_hooks.base.system import sqlite_files
from rollback_hooks.base.system.processes import wait_until
from rollback_hooks.workspace import background
from rollback_hooks.workspace.databases.saving import observe, save
from rollback_hooks.workspace.databases.sqlite import Sqlite
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.notes import Notes
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.store.databases import DatabaseRow
from rollback_hooks.workspace.store.objects import LARGE_DATABASE
from rollback_hooks.workspace.store.throttled_objects import ThrottledObjects
from rollback_hooks.workspace.workspace import Workspace

_one_copy_at_a_time = threading.Lock()
_being_counted: set[tuple[Path, int, str]] = set()
"""The store, row and column of each count that a thread of this process is making."""


def can_be_copied_later(workspace: Workspace, path: str) -> bool:
    """Return whether a call need not wait for this file's copy. Outside WAL mode, a reader would block the call."""
    with suppress(OSError):
        is_large = os.path.getsize(file := workspace.root / path) > LARGE_DATABASE
        return workspace.outlives_the_event and is_large and sqlite_files.is_open_in_wal_mode(file)
    return False


def begin(workspace: Workspace, call: CallRow, name: str) -> None:
    """Start to copy the file as it is now."""
    with workspace.store.transaction():
        seq = workspace.store.databases.add(name, call.before or 0, call=call.seq)
    _record(workspace, name, seq, "before")


def end(workspace: Workspace, row: DatabaseRow, *, is_certain: bool) -> None:
    """Start to record the file's tables as they are now, unless that has been started already."""
    if (workspace.folder, row.seq, "after") not in _being_counted:
        with workspace.store.transaction():
            workspace.store.databases.update(row.seq, is_certain=is_certain)
        _record(workspace, row.name, row.seq, "after")


def wait_for_counts(workspace: Workspace, until: float) -> None:
    """Return once the tables are recorded, which the alarm needs. The copies may take longer."""
    wait_until(lambda: all(folder != workspace.folder for folder, _, _ in list(_being_counted)), until - time.time())


def _record(workspace: Workspace, name: str, seq: int, column: Literal["before", "after"]) -> None:
    job = workspace.folder, seq, column

    def record(own: StoreTables) -> None:
        seen = observe(own, str(workspace.root / name), snapshot)
        with own.transaction():
            own.databases.update(seq, **{column: seen.tables})
        _being_counted.discard(job)
        if column == "before":
            with _one_copy_at_a_time:
                copy = save(own, seen, snapshot, ThrottledObjects(own.database))
            with own.transaction():
                own.databases.update(seq, copy=copy)

    with ExitStack() as held:
        held.enter_context(background.copy_lock(workspace.folder, background.FILES, 1, shared=True))
        snapshot = held.enter_context(Sqlite(workspace.root, name).snapshot())
        _being_counted.add(job)
        held.callback(_being_counted.discard, job)
        background.start(workspace.store, record, held.pop_all())


def with_exact_copies(store: StoreTables, checkpoint: CheckpointRow) -> tuple[bytes, Notes]:
    """Return a checkpoint's tree and notes, with each older copy replaced by the one from the call that followed."""
    notes = notes_of(store, checkpoint)
    rows = [row for row in store.databases.since(checkpoint.seq) if row.checkpoint == checkpoint.seq]
    # Calls that change no other file share a checkpoint. The first that changed the database is the one to go back to.
    exact = {
        row.name: entry._replace(size=store.objects.size_of(row.copy), digest=row.copy)
        for row in sorted(rows, key=lambda row: (row.before != row.after, -row.seq))
        if row.copy and row.name in notes.older_copies and (entry := store.trees.find(checkpoint.tree, row.name))
    }
    if not exact or not store.database.writable:
        return checkpoint.tree, notes
    older = {path: at for path, at in notes.older_copies.items() if path not in exact}
    with store.transaction():
        return store.trees.edit(checkpoint.tree, exact), replace(notes, older_copies=older)
