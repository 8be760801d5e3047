"""Carry out a plan for git. After an interruption, a second run does the rest and repeats nothing."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from rollback_hooks.base.errors import GitError, describe
from rollback_hooks.base.system import gitdir
from rollback_hooks.base.system.files import OF_THE_DISK, sync_path
from rollback_hooks.base.system.git import RESCUE_REFS
from rollback_hooks.base.system.paths import parents, split
from rollback_hooks.history.git.changes import STASH, WHOLE_REPOSITORY, GitChange
from rollback_hooks.history.git.git_trees import worktree_git_folder
from rollback_hooks.history.git.stored_repository import GitFolder
from rollback_hooks.restore.git.worktree import WORKTREE_LINK
from rollback_hooks.workspace.scan.changes import outside_folders
from rollback_hooks.workspace.scan.gitstate import SHARED, SHARED_GIT
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.store import StoreTables, git_objects
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.store.trees import Delta
from rollback_hooks.workspace.write.access import AccessPlan, plan_git_access
from rollback_hooks.workspace.write.apply import MOST_SYNCS, apply
from rollback_hooks.workspace.write.disk import Disk

_REFLOG_MESSAGE = "rollback-hooks: restore"
_TEMPORARY_FILES = ("ORIG_HEAD", "FETCH_HEAD", "AUTO_MERGE", "COMMIT_EDITMSG")


def apply_git(
    root: Path, store: StoreTables, before: bytes, after: bytes, changes: list[GitChange], safety: CheckpointRow
) -> list[Skipped]:
    """Write git's files, move its refs, and return what could not be restored."""
    deltas = [delta for delta in store.trees.diff(before, after) if ".git" in delta.path.split("/")]
    failed = _write(root, store, before, outside_folders(deltas, [SHARED]), plan_git_access(store, safety, deltas))
    if worktree_folder := worktree_git_folder(root, store, after) or worktree_git_folder(root, store, before):
        old, new = (store.trees.subtree(tree, SHARED_GIT) for tree in (before, after))
        failed += _write(worktree_folder.parent.parent, store, old, store.trees.diff(old, new), AccessPlan())
        if not store.trees.find(after, ".git") and not (worktree_folder / "HEAD").exists():
            _remove_worktree_folder(worktree_folder)
            failed = [skipped for skipped in failed if not skipped.path.startswith(f"worktrees/{worktree_folder.name}")]
    stopped: set[str] = set()
    repository = cache(lambda folder: GitFolder(root / folder))
    for change in changes:
        if (
            change.repository not in stopped
            and (change.old or change.new)
            and change.name not in (WHOLE_REPOSITORY, WORKTREE_LINK)
        ):
            try:
                _move(repository(change.repository), change)
            except GitError as error:
                failed.append(Skipped(f"{change.repository}/{change.name}", "git", describe(error)))
                # The later moves may rely on this rescue ref to keep a commit reachable.
                if change.name.startswith(RESCUE_REFS):
                    stopped.add(change.repository)
    _sync_refs(root, changes)
    return failed


def _remove_worktree_folder(worktree_folder: Path) -> None:
    """Remove a worktree's folder from its repository, if it holds only git's temporary files.

    Any other file there is in no checkpoint, so it must stay.
    """
    with suppress(OSError):
        for name in _TEMPORARY_FILES:
            (worktree_folder / name).unlink(missing_ok=True)
        worktree_folder.rmdir()


def _write(folder: Path, store: StoreTables, before: bytes, deltas: list[Delta], access: AccessPlan) -> list[Skipped]:
    if not deltas:
        return []
    failed = apply(
        folder, store, before, [delta for delta in deltas if not git_objects.is_git_object(delta.new)], access
    )
    objects = [delta.path for delta in reversed(deltas) if git_objects.is_git_object(delta.new)]
    with Disk(folder) as disk:
        # In reverse order, each pack comes before its index.
        for path in objects:
            try:
                store.git_objects.give_back(git_objects.name_in(path), disk.at(path)[0])
            except OSError as error:
                if error.errno in OF_THE_DISK:
                    raise
                failed.append(Skipped(path, "unwritable", describe(error)))
    # The refs move next, and must not reach the disk before their objects.
    if len(objects) > MOST_SYNCS:
        os.sync()
    else:
        for path in {*objects, *(split(path)[0] for path in objects)}:
            sync_path(folder / path)
    return failed


def _sync_refs(root: Path, changes: list[GitChange]) -> None:
    """Sync the folders of the changed refs. Git syncs a ref's file, but not the folder that it renames it into."""
    folders = set()
    for change in changes:
        own = root / change.repository
        for git_folder in (own, Path(gitdir.common(str(own)))):
            folders |= {git_folder / inside for inside in ("", "reftable", *parents(change.name))}
    for folder in folders:
        sync_path(folder)


def _move(repository: GitFolder, change: GitChange) -> None:
    name, old, new = change.name, change.old, change.new
    if name == STASH:
        stashes = list(repository.stashes())
        if new and new not in stashes:
            # `git reflog expire` empties the list and leaves the ref, and git logs no move to the same commit.
            if not stashes and repository.target(STASH) == new:
                repository.run("update-ref", "-d", STASH)
            repository.run("update-ref", "--create-reflog", "-m", change.message or _REFLOG_MESSAGE, STASH, new)
        elif old in stashes:
            repository.run("stash", "drop", "--quiet", f"stash@{{{stashes.index(old)}}}")
    elif name == "HEAD" and new and new.startswith("refs/"):
        repository.run("symbolic-ref", "-m", _REFLOG_MESSAGE, name, new)
    elif name == "HEAD" and new:
        repository.run("update-ref", "--no-deref", "-m", _REFLOG_MESSAGE, name, new)
    elif repository.target(name) != new:
        # Naming the old value makes git refuse if someone has committed meanwhile.
        repository.run("update-ref", "-m", _REFLOG_MESSAGE, *([name, new] if new else ["-d", name]), old or "")
