"""The way back through history from the undo cursor."""

from collections.abc import Callable, Container, Iterator

from rollback_hooks.workspace.scan.changes import notes_of, without_uncaptured, work_changes
from rollback_hooks.workspace.scan.notes import Notes
from rollback_hooks.workspace.scan.record import STOPS
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.checkpoints import CheckpointRow


def lineage(store: StoreTables) -> Iterator[tuple[CheckpointRow, bytes, bool]]:
    """Yield each checkpoint on the way back from the cursor, the tree to return to, and whether it was a step.

    A restore is nobody's edit, so the tree to return to is what restores have made of the checkpoint's.
    """
    place = store.restores.undo_cursor()
    checkpoint, tree = store.checkpoints.at(place.checkpoint), place.tree
    while checkpoint:
        yield checkpoint, tree or checkpoint.tree, checkpoint.changed > 0 or checkpoint.base is None
        tree, checkpoint = checkpoint.base, store.checkpoints.at(checkpoint.parent)


def stops(
    store: StoreTables,
    present: bytes,
    repositories: list[str],
    busy: Container[str] = (),
    differs_in_git: Callable[[CheckpointRow], bool] | None = None,
) -> Iterator[tuple[CheckpointRow, bytes]]:
    """Yield the states that `undo` stops at, newest first. Each differs from the one before it.

    `repositories` are those of the present state. A change inside one is no step, nor is one to a `busy` file.
    """
    last, returns_to, passed = present, None, False
    for checkpoint, tree, is_step in lineage(store):
        returns_to = returns_to or tree
        if checkpoint.source in STOPS and (differs_in_git or not passed):
            deltas = [] if passed else [delta for delta in store.trees.diff(returns_to, last) if delta.path not in busy]
            passed = True
            deltas = without_uncaptured(deltas, notes_of(store, checkpoint), Notes(repositories=repositories))
            if work_changes(deltas) or (differs_in_git and differs_in_git(checkpoint)):
                yield checkpoint, (last := returns_to)
        if is_step:
            returns_to, passed = None, False
