"""What can be learnt from a .git folder without starting git: a hook has no time for a process."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from rollback_hooks.base import git
from rollback_hooks.base.errors import GitError
from rollback_hooks.base.files import read_if_present


class Head(NamedTuple):
    branch: str | None = None
    commit: str | None = None


def _line(path: str) -> str:
    try:
        return os.fsdecode(read_if_present(path) or b"").strip()
    except PermissionError:
        return ""


def find(folder: str | Path) -> str | None:
    """The git folder of a top level. A submodule's or linked worktree's .git is a file that points to it."""
    dot_git = f"{folder}/.git"
    if os.path.exists(f"{dot_git}/HEAD"):
        return dot_git
    pointer = _line(dot_git)
    if pointer.startswith("gitdir: "):
        return os.path.normpath(os.path.join(folder, pointer.removeprefix("gitdir: ")))
    return None


def common(git_folder: str) -> str:
    """Where the refs and objects are, which linked worktrees share."""
    pointer = _line(f"{git_folder}/commondir")
    return os.path.normpath(os.path.join(git_folder, pointer)) if pointer else git_folder


def is_linked_worktree(folder: str | Path) -> bool:
    git_folder = find(folder)
    return git_folder is not None and os.path.exists(f"{git_folder}/commondir")


def head(root: Path) -> Head:
    git_folder = find(root)
    if git_folder is None:
        return Head()
    text = _line(f"{git_folder}/HEAD")
    if not text.startswith("ref: "):
        return Head(None, text or None)
    ref = text.removeprefix("ref: ")
    if ref == "refs/heads/.invalid":
        return _reftable_head(root)
    shared = common(git_folder)
    commit = _line(f"{shared}/{ref}")
    if not commit:
        packed = re.search(rf"^(\w+) {re.escape(ref)}$", _line(f"{shared}/packed-refs"), re.MULTILINE)
        commit = packed[1] if packed else ""
    return Head(ref.removeprefix("refs/heads/"), commit or None)


def _reftable_head(root: Path) -> Head:
    try:
        commit, branch = os.fsdecode(git.ask(root, "rev-parse", "HEAD", "--abbrev-ref", "HEAD")).split()
    except GitError:
        return Head()
    return Head(None if branch == "HEAD" else branch, commit)
