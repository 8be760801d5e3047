"""Goals that return the workspace, or some paths in it, to an earlier state."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from rollback_hooks.base.errors import NotFoundError
from rollback_hooks.base.paths import nearest_covering, parents
from rollback_hooks.base.strings import plural, printable
from rollback_hooks.restore.in_use import find_in_use
from rollback_hooks.restore.plan import Goal
from rollback_hooks.snapshot.lineage import stops
from rollback_hooks.snapshot.scanner import State
from rollback_hooks.store import OpenStore
from rollback_hooks.store.checkpoints import CheckpointRow
from rollback_hooks.workspace import Workspace


def to_checkpoint(store: OpenStore, state: State, target: CheckpointRow, paths: Sequence[str] = ()) -> Goal:
    deltas = store.trees.diff(state.tree, target.tree)
    if not paths or "" in paths:
        return Goal("revert", deltas, target, within=[""], place=target.seq)
    for path in paths:
        known = any(store.trees.find(tree, path) for tree in (state.tree, target.tree))
        if not known and not state.notes.omission(path):
            raise NotFoundError(
                f"{printable(path)} is neither in {target.id} nor in the workspace. "
                f"`rollback-hooks show {target.id}` lists its files."
            )
    above = {folder for path in paths for folder in parents(path)}
    chosen = [
        delta
        for delta in deltas
        if nearest_covering(delta.path, paths) is not None or (delta.path in above and not delta.only_folders)
    ]
    return Goal("revert", chosen, target, within=list(paths))


def _rest_of_the_last_undo(root: Path, store: OpenStore, state: State) -> Goal | None:
    """What the last undo skipped as in use, if nothing has been saved since, and it is no longer in use."""
    last, place = next(iter(store.restores.not_reversed(limit=1)), None), store.restores.place()
    if last is None or last.kind != "undo" or last.place_after is None or last.place_after != place.checkpoint:
        return None
    skipped = [each["path"] for each in last.details.skipped if each["reason"] == "in-use"]
    target = store.checkpoints.get(last.place_after)
    deltas = [each for each in store.trees.diff(state.tree, target.tree) if nearest_covering(each.path, skipped)]
    if not deltas or find_in_use(root, store, state.tree, state.notes, deltas, ()):
        return None
    return Goal("undo", deltas, target, within=[""], place=target.seq)


def steps_back(workspace: Workspace, state: State, steps: int) -> Goal:
    store = workspace.store
    if steps == 1 and (rest := _rest_of_the_last_undo(workspace.root, store, state)):
        return rest
    found = list(islice(stops(store, state.tree, state.notes.repositories), steps))
    if not found:
        raise NotFoundError("There is nothing to undo: no earlier state is stored. `rollback-hooks list` shows all.")
    if len(found) < steps:
        raise NotFoundError(f"History goes back only {plural(len(found), 'step')}. Ask for no more than that.")
    checkpoint, tree = found[-1]
    return Goal("undo", store.trees.diff(state.tree, tree), checkpoint, within=[""], place=checkpoint.seq)
