"""Goals that return the workspace, or some paths in it, to an earlier state."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from rollback_hooks.base.errors import NotFoundError
from rollback_hooks.base.strings import plural, printable, summarize_names
from rollback_hooks.base.system.paths import nearest_covering, parents
from rollback_hooks.history.changes.busy_files import busy_right_now
from rollback_hooks.history.changes.call_intervals import CallInterval, Moment
from rollback_hooks.history.changes.git_work import GitWork
from rollback_hooks.history.databases.busy_sqlite import with_exact_copies
from rollback_hooks.restore.plan.in_use import find_in_use
from rollback_hooks.restore.records import Goal
from rollback_hooks.workspace.scan.lineage import stops
from rollback_hooks.workspace.scan.notes import Notes
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.store.trees import EMPTY
from rollback_hooks.workspace.workspace import Workspace


def to_checkpoint(workspace: Workspace, state: State, target: CheckpointRow, paths: Sequence[str] = ()) -> Goal:
    store, paths = workspace.store, workspace.with_other_spellings(paths, [target.tree])
    deltas = store.trees.diff(state.tree, with_exact_copies(store, target)[0])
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


def _rest_of_the_last_undo(root: Path, store: StoreTables, state: State) -> Goal | None:
    """Return a goal for what the last undo skipped as in use, if that is free now and nothing was saved since."""
    last, place = next(iter(store.restores.not_reversed(limit=1)), None), store.restores.undo_cursor()
    if last is None or last.kind != "undo" or last.place_after is None or last.place_after != place.checkpoint:
        return None
    skipped = [entry["path"] for entry in last.details.skipped if entry["reason"] == "in-use"]
    target = store.checkpoints.get(last.place_after)
    deltas = [delta for delta in store.trees.diff(state.tree, target.tree) if nearest_covering(delta.path, skipped)]
    if not deltas or find_in_use(root, store, state.tree, state.notes, deltas, ()):
        return None
    return Goal("undo", deltas, target, within=[""], place=target.seq)


def _stops(workspace: Workspace, state: State, busy: set[str], with_git: bool) -> Iterator[tuple[CheckpointRow, bytes]]:
    store, last_git = workspace.store, state.git

    def differs_in_git(checkpoint: CheckpointRow) -> bool:
        """Return whether refs or stashes differ. The index is ignored, since git rewrites it even when it reads."""
        if checkpoint.git in (None, last_git):
            return False
        interval = CallInterval(Moment(0, EMPTY, checkpoint.git, Notes()), Moment(1, EMPTY, last_git, Notes()), [])
        return GitWork(workspace.root, store, [interval], last_git).moved_or_deleted_anything()

    for checkpoint, tree in stops(
        store, state.tree, state.notes.repositories, busy, differs_in_git if with_git else None
    ):
        last_git = checkpoint.git
        yield checkpoint, tree


def steps_back(workspace: Workspace, state: State, steps: int, *, with_git: bool) -> Goal:
    store = workspace.store
    if steps == 1 and (rest := _rest_of_the_last_undo(workspace.root, store, state)):
        return rest
    # Busy files are left out, or every undo would take back only the newest lines of a server's log.
    busy = busy_right_now(store, state)
    found = list(islice(_stops(workspace, state, busy, with_git), steps))
    if not found:
        raise NotFoundError("There is nothing to undo: no earlier state is stored. `rollback-hooks list` shows all.")
    if len(found) < steps:
        raise NotFoundError(f"History goes back only {plural(len(found), 'step')}. Ask for no more than that.")
    checkpoint, tree = found[-1]
    deltas = [delta for delta in store.trees.diff(state.tree, tree) if delta.path not in busy]
    left = [f"Left alone, since something else also writes there: {summarize_names(sorted(busy))}."] if busy else []
    return Goal("undo", deltas, checkpoint, within=[""], place=checkpoint.seq, warnings=left)
