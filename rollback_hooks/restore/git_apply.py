"""Carry out a plan for git. Running it again after any interruption does the rest, and nothing twice."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from rollback_hooks.base.errors import GitError, describe
from rollback_hooks.base.git import RESCUE_REFS
from rollback_hooks.restore.apply import OF_THE_DISK, apply
from rollback_hooks.restore.disk import Disk
from rollback_hooks.restore.git_reading import STASH, GitFolder
from rollback_hooks.restore.git_worktree import CAME_BACK, record_of
from rollback_hooks.restore.results import GitChange
from rollback_hooks.snapshot.changes import outside_folders
from rollback_hooks.snapshot.gitstate import SHARED, SHARED_GIT
from rollback_hooks.snapshot.notes import Skipped
from rollback_hooks.store import OpenStore, git_objects
from rollback_hooks.store.trees import Delta

_REASON = "rollback-hooks: restore"
_PASSING_FILES = ("ORIG_HEAD", "FETCH_HEAD", "AUTO_MERGE", "COMMIT_EDITMSG")


def apply_git(root: Path, store: OpenStore, before: bytes, after: bytes, changes: list[GitChange]) -> list[Skipped]:
    """Returns what could not be restored."""
    deltas = [delta for delta in store.trees.diff(before, after) if ".git" in delta.path.split("/")]
    failed = _write(root, store, before, outside_folders(deltas, [SHARED]))
    if record := record_of(root, store, after) or record_of(root, store, before):
        old, new = (store.trees.subtree(tree, SHARED_GIT) for tree in (before, after))
        failed += _write(record.parent.parent, store, old, store.trees.diff(old, new))
        if not store.trees.find(after, ".git") and not (record / "HEAD").exists():
            _remove_emptied_record(record)
            failed = [each for each in failed if not each.path.startswith(f"worktrees/{record.name}")]
    stopped: set[str] = set()
    repository = cache(lambda folder: GitFolder(root / folder))
    for change in changes:
        if (
            change.repository not in stopped
            and (change.old or change.new)
            and change.name not in ("repository", CAME_BACK)
        ):
            try:
                _move(repository(change.repository), change)
            except GitError as error:
                failed.append(Skipped(f"{change.repository}/{change.name}", "git", describe(error)))
                # What follows may count on this one to keep a commit reachable.
                if change.name.startswith(RESCUE_REFS):
                    stopped.add(change.repository)
    return failed


def _remove_emptied_record(record: Path) -> None:
    """Git's passing files would keep the folder from going. What else is left is in no checkpoint, and stays."""
    with suppress(OSError):
        for name in _PASSING_FILES:
            (record / name).unlink(missing_ok=True)
        record.rmdir()


def _write(folder: Path, store: OpenStore, before: bytes, deltas: list[Delta]) -> list[Skipped]:
    if not deltas:
        return []
    failed = apply(folder, store, before, [d for d in deltas if not git_objects.is_git_object(d.new)], lambda *_: None)
    with Disk(folder) as disk:
        # In reverse order, each pack comes before its index.
        for path in (delta.path for delta in reversed(deltas) if git_objects.is_git_object(delta.new)):
            try:
                store.git_objects.give_back(git_objects.name_in(path), disk.at(path)[0])
            except OSError as error:
                if error.errno in OF_THE_DISK:
                    raise
                failed.append(Skipped(path, "unwritable", describe(error)))
    return failed


def _move(repository: GitFolder, change: GitChange) -> None:
    name, old, new = change.name, change.old, change.new
    if name == STASH:
        stashes = list(repository.stashes())
        if new and new not in stashes:
            # `git reflog expire` empties the list and leaves the ref, and git logs no move to the same commit.
            if not stashes and repository.target(STASH) == new:
                repository.run("update-ref", "-d", STASH)
            repository.run("update-ref", "--create-reflog", "-m", change.message or _REASON, STASH, new)
        elif old in stashes:
            repository.run("stash", "drop", "--quiet", f"stash@{{{stashes.index(old)}}}")
    elif name == "HEAD" and new and new.startswith("refs/"):
        repository.run("symbolic-ref", "-m", _REASON, name, new)
    elif name == "HEAD" and new:
        repository.run("update-ref", "--no-deref", "-m", _REASON, name, new)
    elif repository.target(name) != new:
        # Naming the old value makes git refuse if someone has committed meanwhile.
        repository.run("update-ref", "-m", _REASON, *([name, new] if new else ["-d", name]), old or "")
