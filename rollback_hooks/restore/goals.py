"""Goals that return the workspace, or some paths in it, to one checkpoint."""

from collections.abc import Sequence

from rollback_hooks.base.errors import NotFoundError
from rollback_hooks.base.paths import covering, parents
from rollback_hooks.base.strings import printable
from rollback_hooks.restore.records import Goal
from rollback_hooks.snapshot.scanner import State
from rollback_hooks.store import Storage
from rollback_hooks.store.checkpoints import Checkpoint


def to_checkpoint(storage: Storage, state: State, target: Checkpoint, paths: Sequence[str] = ()) -> Goal:
    deltas = storage.trees.diff(state.tree, target.tree)
    if not paths or "" in paths:
        return Goal("revert", deltas, target, within=[""], place=target.seq)
    for path in paths:
        known = any(storage.trees.find(tree, path) for tree in (state.tree, target.tree))
        if not known and not state.notes.omission(path):
            raise NotFoundError(
                f"{printable(path)} is neither in {target.id} nor in the workspace. "
                f"`rollback-hooks show {target.id}` lists its files."
            )
    above = {folder for path in paths for folder in parents(path)}
    chosen = [
        delta
        for delta in deltas
        if covering(delta.path, paths) is not None or (delta.path in above and not delta.only_folders)
    ]
    return Goal("revert", chosen, target, within=list(paths))
