"""Goals that return the workspace, or some paths in it, to an earlier state."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from rollback_hooks.base.errors import NotFoundError
from rollback_hooks.base.paths import covering, parents
from rollback_hooks.base.strings import plural, printable
from rollback_hooks.restore.in_use import find_in_use
from rollback_hooks.restore.records import Goal
from rollback_hooks.snapshot.changes import certain, notes_of, work
from rollback_hooks.snapshot.notes import Notes
from rollback_hooks.snapshot.record import STOPS
from rollback_hooks.snapshot.scanner import State
from rollback_hooks.store import OpenStore
from rollback_hooks.store.checkpoints import CheckpointRow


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
        if covering(delta.path, paths) is not None or (delta.path in above and not delta.only_folders)
    ]
    return Goal("revert", chosen, target, within=list(paths))


def lineage(store: OpenStore) -> Iterator[tuple[CheckpointRow, bytes, bool]]:
    """The way back from the workspace's place: each checkpoint, the tree to return to, and whether it was a step.

    A restore is nobody's edit, so the tree to return to is what restores have made of the checkpoint's.
    """
    place = store.restores.place()
    checkpoint, tree = store.checkpoints.at(place.checkpoint), place.tree
    while checkpoint:
        yield checkpoint, tree or checkpoint.tree, checkpoint.changed > 0 or checkpoint.base is None
        tree, checkpoint = checkpoint.base, store.checkpoints.at(checkpoint.parent)


def stops(store: OpenStore, present: bytes, repositories: list[str]) -> Iterator[tuple[CheckpointRow, bytes]]:
    """The states that `undo` stops at, newest first. Each differs from the one before it.

    `repositories` are those of the present state. A change inside one is no step.
    """
    last, returns_to, passed = present, None, False
    for checkpoint, tree, is_step in lineage(store):
        returns_to = returns_to or tree
        if checkpoint.source in STOPS and not passed:
            passed = True
            deltas = store.trees.diff(returns_to, last)
            if work(certain(deltas, notes_of(store, checkpoint), Notes(repositories=repositories))):
                yield checkpoint, (last := returns_to)
        if is_step:
            returns_to, passed = None, False


def _rest_of_the_last_undo(root: Path, store: OpenStore, state: State) -> Goal | None:
    """What the last undo skipped as in use, if nothing has been saved since, and it is no longer in use."""
    last, place = store.restores.first("NOT redone"), store.restores.place()
    if last is None or last.kind != "undo" or last.place_after is None or last.place_after != place.checkpoint:
        return None
    skipped = [each["path"] for each in last.details["skipped"] if each["reason"] == "in-use"]
    target = store.checkpoints.get(last.place_after)
    deltas = [each for each in store.trees.diff(state.tree, target.tree) if covering(each.path, skipped)]
    if not deltas or find_in_use(root, store, state.tree, state.notes, deltas, ()):
        return None
    return Goal("undo", deltas, target, within=[""], place=target.seq)


def steps_back(root: Path, store: OpenStore, state: State, steps: int) -> Goal:
    if steps == 1 and (rest := _rest_of_the_last_undo(root, store, state)):
        return rest
    found = list(islice(stops(store, state.tree, state.notes.repositories), steps))
    if not found:
        raise NotFoundError("There is nothing to undo: no earlier state is stored. `rollback-hooks list` shows all.")
    if len(found) < steps:
        raise NotFoundError(f"History goes back only {plural(len(found), 'step')}. Ask for no more than that.")
    checkpoint, tree = found[-1]
    return Goal("undo", store.trees.diff(state.tree, tree), checkpoint, within=[""], place=checkpoint.seq)
