"""Read checkpoints without the scanner, the restore and the settings, whose import takes most of a command's time."""

from contextlib import closing
from pathlib import Path

from rollback_hooks.base.model import own_files
from rollback_hooks.base.model.records import Checkpoint
from rollback_hooks.base.system import locations
from rollback_hooks.workspace.store import open_store, owner_of
from rollback_hooks.workspace.store.database import FILE_NAME


def newest_checkpoints(cwd: Path, limit: int | None) -> list[Checkpoint] | None:
    """Return the newest checkpoints, or None if a `Store` is needed.

    It is needed to choose among nested workspaces, to check settings or to finish a restore.
    """
    root = locations.find_root(cwd)
    folder = locations.real(locations.store_for(root))
    has_settings = locations.user_settings().exists() or (root / own_files.SETTINGS).exists()
    if has_settings or locations.is_too_wide(root) or any(locations.enclosing_workspaces(root)):
        return None
    if owner_of(folder) is None or not (folder / FILE_NAME).exists() or not (folder / FILE_NAME).stat().st_size:
        return None
    with closing(open_store(folder, root)) as store:
        if store.restores.unfinished():
            return None
        found = store.checkpoints.matching(session_prefix=None, agent=None, since=None, limit=limit)
        return [checkpoint.to_public() for checkpoint in found]
