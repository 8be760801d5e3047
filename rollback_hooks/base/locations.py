"""Where things are: our data, our settings, a workspace's root and its store."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from rollback_hooks.base import gitdir
from rollback_hooks.base.errors import WorkspaceError

STORE_MARKER = "rollback-hooks-store"
"""Every store has this file. It holds the workspace's path, and keeps any scan out of the store."""
REPOSITORY_MARKER = "was-repository"
"""The store of a git top level has this file, so that the folder stays a workspace if its .git is destroyed."""


def data_home() -> Path:
    return _moved_home() or platformdirs.user_data_path("rollback-hooks")


def user_settings() -> Path:
    return (_moved_home() or platformdirs.user_config_path("rollback-hooks")) / "hooks.toml"


def _moved_home() -> Path | None:
    folder = os.environ.get("ROLLBACK_HOOKS_HOME")
    return Path(folder).expanduser().absolute() if folder else None


def private_folder(name: str) -> Path:
    """One of our own folders, made if need be, for the owner alone."""
    home = data_home()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home / name).mkdir(mode=0o700, exist_ok=True)
    return home / name


def name_for(path: Path) -> str:
    """A file name that belongs to one path, and that a person can recognise."""
    readable = re.sub(r"[^A-Za-z0-9_-]+", "-", path.name).strip("-")[:32]
    return f"{readable or 'workspace'}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}"


def store_for(root: Path) -> Path:
    return data_home() / "stores" / name_for(root)


def has_store(folder: Path) -> bool:
    return os.path.exists(store_for(folder) / STORE_MARKER)


def real(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(path))


def _too_wide(folder: Path) -> bool:
    return real(Path.home()).is_relative_to(folder)


def refuse_if_too_wide(root: Path) -> None:
    if root.parent == root or root == real(Path.home()):
        raise WorkspaceError(f"{root} is too wide to checkpoint. Start in a project folder instead.")


def _upwards(start: Path) -> Iterator[Path]:
    """`start` and the folders above it. A dotfiles repository in the home folder claims no project."""
    yield start
    yield from (folder for folder in start.parents if not _too_wide(folder))


def find_root(cwd: Path, launched_in: Path | None = None) -> Path:
    """The workspace that `cwd` belongs to, for a person or for an agent that was launched elsewhere."""
    cwd = real(cwd)
    if launched_in is not None and (launched_in := real(launched_in)) != cwd:
        home_root = find_root(launched_in)
        if cwd.is_relative_to(home_root) and not _too_wide(home_root):
            below = (folder for folder in _upwards(cwd) if folder.is_relative_to(home_root))
            return next((folder for folder in below if gitdir.is_linked_worktree(folder)), home_root)
    for folder in _upwards(cwd):
        if gitdir.find(folder) or os.path.exists(store_for(folder) / REPOSITORY_MARKER):
            return folder
        if not os.path.isdir(folder) and has_store(folder):
            return folder
    return next((folder for folder in _upwards(cwd) if has_store(folder)), cwd)


def enclosing_workspaces(root: Path) -> list[Path]:
    """The workspaces that hold `root` as a nested repository, nearest first."""
    if gitdir.is_linked_worktree(root):
        return []
    return [folder for folder in _upwards(root) if folder != root and has_store(folder)]
