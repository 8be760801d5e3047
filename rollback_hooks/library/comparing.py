"""List the files of a state, and the differences between two states."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager

from rollback_hooks.library.results import FileInfo, Manifest
from rollback_hooks.workspace.scan.changes import (
    Change,
    as_change,
    notes_of,
    visible_changes,
    without_uncaptured,
    work_changes,
)
from rollback_hooks.workspace.scan.notes import Notes
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.trees import EMPTY, Delta, Entry
from rollback_hooks.workspace.workspace import Workspace


def file_info(store: StoreTables, entry: Entry) -> FileInfo:
    mode = stat.S_IMODE(entry.mode)
    if entry.is_folder:
        return FileInfo("directory", None, 0, mode, None)
    if entry.is_link:
        return FileInfo("symlink", entry.digest.hex(), entry.size, mode, os.fsdecode(store.objects.read(entry.digest)))
    return FileInfo("file", entry.digest.hex(), entry.size, mode, None)


def manifest(store: StoreTables, tree: bytes) -> Manifest:
    entries = store.trees.walk(tree)
    return {path: file_info(store, e) for path, e in entries if not e.is_folder or e.digest == EMPTY}


@contextmanager
def differences(workspace: Workspace, old: str, new: str | None) -> Iterator[list[Delta]]:
    """Yield the changes from one checkpoint to another, or to the workspace. Read their content inside the block."""
    store = workspace.store
    start = store.checkpoints.resolve(old)

    def up_to(tree: bytes, notes: Notes) -> list[Delta]:
        return without_uncaptured(visible_changes(store.trees.diff(start.tree, tree)), notes_of(store, start), notes)

    if new is None:
        state = workspace.look()
        yield up_to(state.tree, state.notes)
    else:
        end = store.checkpoints.resolve(new)
        yield up_to(end.tree, notes_of(store, end))


def changes_that_led_to(store: StoreTables, name: str) -> list[Change] | None:
    """Return the changes that led to a checkpoint, or None if no earlier state is stored.

    For the checkpoint after a call, they are all that changed during that call.
    """
    end = store.checkpoints.resolve(name)
    start = store.checkpoints.before(end)
    if start is None:
        return None
    is_next = store.checkpoints.previous(end) == start
    deltas = work_changes(store.trees.diff(end.base if is_next and end.base else start.tree, end.tree))
    return list(map(as_change, without_uncaptured(deltas, notes_of(store, start), notes_of(store, end))))
