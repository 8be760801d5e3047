"""A goal that is a git commit, for which no checkpoint was taken."""

import os
import stat
from pathlib import Path

from rollback_hooks.base.system import git
from rollback_hooks.base.system.paths import parents
from rollback_hooks.base.system.processes import scratch_folder
from rollback_hooks.restore.plan import sparse_checkouts
from rollback_hooks.restore.records import Goal
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.scan.read import LINK_MODE
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.trees import EMPTY, Delta, Entry
from rollback_hooks.workspace.workspace import Workspace

_NOT_CHECKED_OUT = "left alone, as git skips it in this checkout (a sparse checkout, or --skip-worktree)"


def to_commit(workspace: Workspace, state: State, commit: str) -> Goal:
    """Return the goal that makes the tracked files as in the commit. Untracked files stay."""
    root, store = workspace.root, workspace.store
    listing = ("diff-index", "-z", "--no-renames", "--ignore-submodules", "--name-status", commit)
    fields = git.run(root, *git.without_hooks(root), *listing).split("\0")[:-1]
    statuses = dict(zip(fields[1::2], fields[::2], strict=True))
    # Git would neither see nor commit a change to these.
    skipped = [
        Skipped(path, "sparse", _NOT_CHECKED_OUT) for path in sorted(sparse_checkouts.left_out(root) & statuses.keys())
    ]
    for sparse_file in skipped:
        del statuses[sparse_file.path]
    wanted: dict[str, Entry | None] = {path: None for path, status in statuses.items() if status == "A"}
    with scratch_folder() as scratch:
        # Git writes the files itself, so that its filters and line ends apply as in any checkout.
        index, paths = f"{scratch}/index", statuses.keys() - wanted.keys()
        options = git.without_hooks(root, "-c", "core.sparseCheckout=false", "-c", "index.sparse=false")
        git.run(root, *options, "read-tree", commit, GIT_INDEX_FILE=index)
        checkout = ("checkout-index", f"--prefix={scratch}/files/", "-z", "--stdin")
        git.run(root, *options, *checkout, given=git.listing(paths), GIT_INDEX_FILE=index)
        for path in paths:
            wanted[path] = _store_file(store, Path(scratch, "files", path), store.trees.find(state.tree, path))
    for folder in {folder for path in paths for folder in parents(path)}:
        now = store.trees.find(state.tree, folder)
        if not (now and now.is_folder) and (now is None or folder in wanted):
            wanted[folder] = Entry(stat.S_IFDIR | 0o755, 0, EMPTY)
    deltas = store.trees.diff(state.tree, store.trees.edit(state.tree, wanted))
    tracked = [delta for delta in deltas if delta.path in wanted]
    return Goal(
        "revert", tracked + _parent_folder_deletions(store, state, tracked), None, name=commit[:7], skipped=skipped
    )


def _store_file(store: StoreTables, path: Path, now: Entry | None) -> Entry:
    if path.is_symlink():
        target = os.fsencode(os.readlink(path))
        return Entry(LINK_MODE, len(target), store.objects.put(target))
    found = path.stat()
    # Git knows only whether a file is executable. A private file must not become public for that.
    same_kind = now and now.is_file and not (now.mode ^ found.st_mode) & stat.S_IXUSR
    with open(path, "rb") as file:
        return Entry(now.mode if now and same_kind else found.st_mode, found.st_size, store.objects.put_file(file))


def _parent_folder_deletions(store: StoreTables, state: State, deltas: list[Delta]) -> list[Delta]:
    """Return deletions for the folders around deleted files. The planner keeps those that are still in use."""
    around = {folder for delta in deltas if delta.new is None for folder in parents(delta.path)}
    return [Delta(path, store.trees.find(state.tree, path), None) for path in around - {delta.path for delta in deltas}]
