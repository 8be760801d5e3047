"""A stored state as plain files in another folder."""

import os
from pathlib import Path

from rollback_hooks.base.errors import RefusedError
from rollback_hooks.base.locations import real
from rollback_hooks.restore.access import plan_export
from rollback_hooks.restore.apply import apply
from rollback_hooks.restore.preflight import preflight
from rollback_hooks.snapshot.notes import Notes, Skipped
from rollback_hooks.store.trees import EMPTY
from rollback_hooks.workspace import Workspace


def export(workspace: Workspace, tree: bytes, folder: Path, notes: Notes | None = None) -> list[Skipped]:
    """Return the paths that could not be written as they were. `notes` has their owners, groups and ACLs."""
    if os.path.lexists(folder) and (not folder.is_dir() or os.listdir(folder)):
        raise RefusedError(f"{folder} is in use. Name a new or empty folder.")
    store = workspace.store
    with store.database.snapshot():
        deltas = store.trees.diff(EMPTY, tree)
        preflight(store, deltas)
        access = plan_export(notes or Notes(), deltas, makes_root=not folder.exists())
        return apply(real(folder), store, EMPTY, deltas, access, workspace.progress, durable=False)
