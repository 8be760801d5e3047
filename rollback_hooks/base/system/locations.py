"""The locations of our data, our settings, a workspace's root and its store."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import platformdirs

from rollback_hooks.base.errors import WorkspaceError
from rollback_hooks.base.system import gitdir
from rollback_hooks.base.system.files import read_if_present, write_atomically
from rollback_hooks.base.system.ownership import hand_over_at_exit
from rollback_hooks.base.system.paths import is_within
from rollback_hooks.base.system.spelling import real_path

STORE_MARKER = "rollback-hooks-store"
"""Every store has this file. It holds the workspace's path, and keeps any scan out of the store."""
REPOSITORY_MARKER = "was-repository"
"""The store of a git top level has this file, so that the folder stays a workspace if its .git is destroyed."""

LOOSE = Path("/")
"""Files in no workspace are kept as if this folder were one, of which only the named paths are ever read."""


class Root(NamedTuple):
    """A folder with a history, and the store that keeps it."""

    path: Path
    store: Path

    @classmethod
    def at(cls, path: Path, store: Path | None = None) -> "Root":
        return cls(path, real(store or store_for(path)))

    @classmethod
    def from_json(cls, both: list[str]) -> "Root":
        """Return a recorded root with its store where that is now, since the data folder may have been moved."""
        path, store = map(Path, both)
        in_data_folder = data_home() / "stores" / store.name
        may_have_moved = store.parent.name == "stores" or not os.path.exists(store)
        return cls.at(path, in_data_folder if may_have_moved and os.path.exists(in_data_folder) else store)

    def to_json(self) -> list[str]:
        return [str(self.path), str(self.store)]


def data_home() -> Path:
    return _moved_home() or platformdirs.user_data_path("rollback-hooks")


def user_settings() -> Path:
    return (_moved_home() or platformdirs.user_config_path("rollback-hooks")) / "hooks.toml"


def _moved_home() -> Path | None:
    folder = os.environ.get("ROLLBACK_HOOKS_HOME")
    return Path(folder).expanduser().absolute() if folder else None


def private_folder(name: str) -> Path:
    """Return one of our own folders. If it is missing, make it, for the owner alone."""
    hand_over_at_exit(home := data_home())
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home / name).mkdir(mode=0o700, exist_ok=True)
    return home / name


def name_for(path: Path) -> str:
    """Return a file name that belongs to one path, and that a person can recognise."""
    readable = re.sub(r"[^A-Za-z0-9_-]+", "-", path.name).strip("-")[:32]
    return f"{readable or 'workspace'}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}"


def own_store_for(root: Path) -> Path:
    return data_home() / "stores" / ("loose-files" if root == LOOSE else name_for(root))


def store_for(root: Path) -> Path:
    return own_store_for(store_owner_for(root))


def store_owner_for(root: Path) -> Path:
    """Return the workspace that owns the store of `root`.

    A linked worktree uses its repository's store, unless it already has one of its own.
    """
    return root if os.path.exists(own_store_for(root) / STORE_MARKER) else main_workspace_of(root)


def main_workspace_of(root: Path) -> Path:
    """Return the main checkout or bare repository of a linked worktree, even a removed one, or else `root`."""
    git_folder = gitdir.find(root)
    if git_folder is None or not os.path.exists(git_folder):
        remembered = read_if_present(_worktree_note(root))
        return Path(os.fsdecode(remembered)) if remembered else root
    if not gitdir.is_linked_worktree(root):
        return root
    common = real(gitdir.common(git_folder))
    return common.parent if common.name == ".git" and not is_too_wide(common.parent) else common


def _worktree_note(root: Path) -> Path:
    return data_home() / "worktrees" / name_for(root)


def remember_worktree(root: Path, main: Path) -> None:
    """Record the repository of a worktree, since git forgets it once the worktree is removed."""
    if read_if_present(_worktree_note(root)) != os.fsencode(main):
        private_folder("worktrees")
        write_atomically(_worktree_note(root), os.fsencode(main), 0o600)


def forget_worktree(root: Path) -> None:
    _worktree_note(root).unlink(missing_ok=True)


def forget_worktrees_of(main: Path) -> None:
    for note in data_home().glob("worktrees/*"):
        if read_if_present(note) == os.fsencode(main):
            note.unlink(missing_ok=True)


def has_store(folder: Path) -> bool:
    return os.path.exists(own_store_for(folder) / STORE_MARKER) or os.path.exists(_worktree_note(folder))


def has_history(folder: Path) -> bool:
    """Return whether the folder's store exists. Unlike `has_store`, this checks that for a worktree too."""
    return has_store(folder) and os.path.exists(store_for(folder) / STORE_MARKER)


def is_or_was_a_top_level(folder: Path) -> bool:
    if gitdir.find(folder):
        return True
    return os.path.exists(own_store_for(folder) / REPOSITORY_MARKER) or os.path.exists(_worktree_note(folder))


def real(path: str | os.PathLike[str]) -> Path:
    return Path(real_path(path))


def is_too_wide(folder: Path) -> bool:
    return real(Path.home()).is_relative_to(folder)


def refuse_if_too_wide(root: Path) -> None:
    if root.parent == root or root == real(Path.home()):
        raise WorkspaceError(f"{root} is too wide to checkpoint. Start in a project folder instead.")


def upwards(start: Path) -> Iterator[Path]:
    """Yield `start` and the folders above it, short of the home folder, whose dotfiles repository is no project."""
    yield start
    yield from (folder for folder in start.parents if not is_too_wide(folder))


def find_root(cwd: Path, launched_in: Path | None = None) -> Path:
    """Return the workspace that `cwd` belongs to, for a person or for an agent that was launched elsewhere."""
    cwd = real(cwd)
    if launched_in is not None and (launched_in := real(launched_in)) != cwd:
        home_root = find_root(launched_in)
        if cwd.is_relative_to(home_root) and not is_too_wide(home_root):
            below = (folder for folder in upwards(cwd) if folder.is_relative_to(home_root))
            return next((folder for folder in below if gitdir.is_linked_worktree(folder)), home_root)
    for folder in upwards(cwd):
        if is_or_was_a_top_level(folder):
            return folder
        if not os.path.isdir(folder) and has_store(folder):
            return folder
    return next((folder for folder in upwards(cwd) if has_store(folder)), cwd)


def enclosing_workspaces(root: Path) -> list[Path]:
    """Return the workspaces that hold `root` as a nested repository, nearest first."""
    if gitdir.is_linked_worktree(root):
        return []
    return [folder for folder in upwards(root) if folder != root and has_history(folder)]


def path_as_seen_from(here: Path, root: Path, path: str) -> str:
    """Return a path of `root` as relative if it belongs to the workspace `here`, and as absolute otherwise."""
    if root == here != LOOSE:
        return path
    absolute = os.path.normpath(root / path)
    is_nested_in_root = LOOSE not in (here, root) and is_within(str(here), str(root))
    return os.path.relpath(absolute, here) if is_nested_in_root and is_within(absolute, str(here)) else absolute
