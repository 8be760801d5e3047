"""Write a stored state as plain files into another folder."""

import os
from pathlib import Path

from rollback_hooks.base.errors import RefusedError
from rollback_hooks.base.system.locations import real
from rollback_hooks.workspace.scan.notes import Notes, Skipped
from rollback_hooks.workspace.store.trees import EMPTY
from rollback_hooks.workspace.workspace import Workspace
from rollback_hooks.workspace.write.access import plan_export
from rollback_hooks.workspace.write.apply import apply
from rollback_hooks.workspace.write.preflight import preflight


def export(workspace: Workspace, tree: bytes, folder: Path, notes: Notes | None = None) -> list[Skipped]:
    """Write a tree into `folder`, and return the paths that could not be written as they were.

    `notes` has their owners, groups and ACLs.
    """
    if os.path.lexists(folder) and (not folder.is_dir() or os.listdir(folder)):
        raise RefusedError(f"{folder} is in use. Name a new or empty folder.")
    store = workspace.store
    with store.database.snapshot():
        deltas = store.trees.diff(EMPTY, tree)
        preflight(store, deltas)
        access = plan_export(notes or Notes(), deltas, makes_root=not folder.exists())
        return apply(real(folder), store, EMPTY, deltas, access, workspace.progress, durable=False)
