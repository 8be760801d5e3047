"""Tracked files that a sparse checkout keeps off the disk. Their absence does not mean that they were deleted."""

from pathlib import Path

from rollback_hooks.base.errors import GitError
from rollback_hooks.base.system import git
from rollback_hooks.base.system.processes import scratch_folder
from rollback_hooks.restore.records import Goal
from rollback_hooks.workspace.store import StoreTables


def left_out(root: Path, **variables: str) -> set[str]:
    """Return the paths that git's index marks as skipped in the work tree."""
    # Otherwise git forgets the mark of each file that is on disk by now.
    options = ("-c", "sparse.expectFilesOutsideOfPatterns=true", "-c", "core.fsmonitor=false")
    listed = git.run(root, *options, "ls-files", "-t", "-z", given=b"", **variables).split("\0")
    return {line.removeprefix("S ") for line in listed if line.startswith("S ")}


def left_out_of_checkpoint(root: Path, store: StoreTables, goal: Goal) -> set[str]:
    """Return the tracked files that a sparse checkout had left out of the goal's checkpoint.

    Git is started only if the goal deletes something, and the checkout was sparse at the time.
    """
    stored = goal.checkpoint.git if goal.checkpoint else None
    if stored is None or all(delta.new for delta in goal.deltas):
        return set()
    index = store.trees.find(stored, ".git/index")
    if index is None or store.trees.find(stored, ".git/info/sparse-checkout") is None:
        return set()
    with scratch_folder() as scratch:
        Path(scratch, "index").write_bytes(store.objects.read(index.digest))
        try:
            return left_out(root, GIT_INDEX_FILE=f"{scratch}/index")
        except GitError:
            # Files must come back even when the repository is broken or gone.
            return set()
