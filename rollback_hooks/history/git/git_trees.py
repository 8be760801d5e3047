"""Find things in a git tree, which is the stored tree that holds a root's .git folders and files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from rollback_hooks.base.system import gitdir
from rollback_hooks.base.system.paths import join
from rollback_hooks.workspace.scan.gitstate import SHARED
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.store import StoreTables

OVERWRITTEN_GIT_FILES = re.compile(
    r"(index|config(\.worktree)?|MERGE_(HEAD|MSG|MODE)|rebase-\w+|sequencer|info/sparse-checkout)(/.*)?"
)
"""The files of a git folder that a restore makes as they were. Other files only come back where they are missing."""
GIT_SETTINGS = re.compile(r"config|(hooks|info)(/(?!refs$).*)?")
"""Git's settings. A whole restore brings hooks back only if they are missing, but the undo of a call reverts edits."""


def git_folders_in(store: StoreTables, tree: bytes, path: str = "") -> Iterator[str]:
    """Yield the path of each git folder, including those of submodules, which lie inside their superproject's."""
    entries = store.trees.entries(tree)
    is_git_folder = ".git" in path.split("/") and {"HEAD", "objects", "refs"} <= entries.keys()
    if is_git_folder:
        yield path
    for name, entry in entries.items():
        if entry.is_folder and (name == "modules" or not is_git_folder):
            yield from git_folders_in(store, entry.digest, join(path, name))


def worktree_git_folder(root: Path, store: StoreTables, git_tree: bytes) -> Path | None:
    """Return the worktree's own folder in its repository, or None if the git tree is not that of a linked worktree."""
    pointer = store.trees.find(git_tree, ".git")
    if pointer is None or not pointer.is_file or store.trees.find(git_tree, SHARED) is None:
        return None
    target = gitdir.pointed_to(root, os.fsdecode(store.objects.read(pointer.digest)))
    return Path(target) if target else None


def missing_lfs_object(path: str) -> Skipped:
    """Return the report that the LFS object at this path of a git tree cannot come back."""
    detail = "this Git LFS object had not been pushed, and the store does not have it"
    return Skipped(path.removeprefix(f"{SHARED}/"), "git", detail)
