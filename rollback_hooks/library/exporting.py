"""A stored state as plain files in another folder."""

import os
from pathlib import Path

from rollback_hooks.base.errors import RefusedError
from rollback_hooks.base.locations import real
from rollback_hooks.restore.apply import apply
from rollback_hooks.restore.preflight import preflight
from rollback_hooks.snapshot.notes import Skipped
from rollback_hooks.store.trees import EMPTY
from rollback_hooks.workspace import Workspace


def export(workspace: Workspace, tree: bytes, folder: Path) -> list[Skipped]:
    """Returns the paths that could not be written."""
    if os.path.lexists(folder) and (not folder.is_dir() or os.listdir(folder)):
        raise RefusedError(f"{folder} is in use. Name a new or empty folder.")
    store = workspace.store
    with store.database.snapshot():
        deltas = store.trees.diff(EMPTY, tree)
        preflight(store, deltas)
        return apply(real(folder), store, EMPTY, deltas, workspace.progress, durable=False)
