"""Read facts from a .git folder without starting git, because a hook has no time to start a process."""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from rollback_hooks.base.errors import GitError
from rollback_hooks.base.system import git
from rollback_hooks.base.system.files import read_if_present


class Head(NamedTuple):
    branch: str | None = None
    commit: str | None = None


def _read_stripped(path: str) -> str:
    try:
        return os.fsdecode(read_if_present(path) or b"").strip()
    except PermissionError:
        return ""


def find(folder: str | Path) -> str | None:
    """Return the git folder of a top level, or None.

    A submodule's or linked worktree's .git is a file that names it.
    """
    dot_git = f"{folder}/.git"
    if os.path.exists(f"{dot_git}/HEAD"):
        return dot_git
    return pointed_to(folder, _read_stripped(dot_git))


def pointed_to(folder: str | Path, pointer: str) -> str | None:
    """Return the git folder that a .git file in `folder` names, given that file's content."""
    if pointer.startswith("gitdir: "):
        return os.path.normpath(os.path.join(folder, pointer.removeprefix("gitdir: ").strip()))
    return None


def common(git_folder: str) -> str:
    """Return the folder that holds the refs and objects, which linked worktrees share."""
    pointer = _read_stripped(f"{git_folder}/commondir")
    return os.path.normpath(os.path.join(git_folder, pointer)) if pointer else git_folder


def is_linked_worktree(folder: str | Path) -> bool:
    git_folder = find(folder)
    return git_folder is not None and os.path.exists(f"{git_folder}/commondir")


def linked_worktrees(folder: str | Path) -> list[Path]:
    """Return the linked worktrees of the repository whose top level is `folder`, as git has recorded them."""
    git_folder = None if "\0" in str(folder) else find(folder)
    records = Path(common(git_folder), "worktrees").glob("*") if git_folder else ()
    pointers = {record: _read_stripped(f"{record}/gitdir") for record in records}
    return sorted(Path(os.path.normpath(record / pointer)).parent for record, pointer in pointers.items() if pointer)


def head(root: Path) -> Head:
    git_folder = find(root)
    if git_folder is None:
        return Head()
    text = _read_stripped(f"{git_folder}/HEAD")
    if not text.startswith("ref: "):
        return Head(None, text or None)
    ref = text.removeprefix("ref: ")
    shared = common(git_folder)
    if ref == "refs/heads/.invalid":
        return _reftable_head(
            root, tuple(_read_stripped(f"{folder}/reftable/tables.list") for folder in (git_folder, shared))
        )
    commit = _read_stripped(f"{shared}/{ref}")
    if not commit:
        packed = re.search(rf"^(\w+) {re.escape(ref)}$", _read_stripped(f"{shared}/packed-refs"), re.MULTILINE)
        commit = packed[1] if packed else ""
    return Head(ref.removeprefix("refs/heads/"), commit or None)


@lru_cache(maxsize=32)
def _reftable_head(root: Path, _table_lists: tuple[str, ...]) -> Head:
    """Return the HEAD of a repository with reftables, which only git can read.

    Git lists a new table with every change, so the answer is cached until one of the lists changes.
    """
    try:
        commit, ref = map(os.fsdecode, git.ask(root, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split())
    except GitError:
        return Head(_unborn_branch(root))
    return Head(None if ref == "HEAD" else ref.removeprefix("refs/heads/"), commit)


def _unborn_branch(root: Path) -> str | None:
    try:
        return os.fsdecode(git.ask(root, "symbolic-ref", "HEAD").strip()).removeprefix("refs/heads/")
    except GitError:
        return None
