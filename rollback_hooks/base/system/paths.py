"""Workspace paths: relative to the root, joined by "/", and "" for the root itself."""

import os
from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

from rollback_hooks.base.errors import UsageError
from rollback_hooks.base.system.spelling import as_on_disk, real_path


class ChangedPath(NamedTuple):
    path: str
    """It is empty if anything may have changed."""
    is_a_folder: bool = False


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def split(path: str) -> tuple[str, str]:
    folder, _, name = path.rpartition("/")
    return folder, name


def parents(path: str) -> Iterator[str]:
    """Yield the folders above a path, nearest first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def nearest_covering(path: str, paths: Container[object]) -> str | None:
    """Return the nearest of `paths` that is `path` or a folder above it, or None."""
    if not paths:
        return None
    while path not in paths:
        if not path:
            return None
        path = path.rpartition("/")[0]
    return path


def relative(root: Path, path: str | os.PathLike[str]) -> str | None:
    """Return the workspace path of a disk path, or None if it lies outside. A final link is not followed."""
    folder, name = os.path.split(os.path.normpath(os.path.join(root, path)))
    real = as_on_disk(os.path.join(os.path.realpath(folder), name))
    if real.startswith(prefix := os.path.join(root, "")):
        return real.removeprefix(prefix)
    return "" if real_path(real) == str(root) else None


def inside(root: Path, path: str | os.PathLike[str]) -> str:
    found = relative(root, path)
    if found is None:
        raise UsageError(
            f"{os.fspath(path)} is outside the workspace {root}, and no call has saved it as a loose file."
        )
    return found


def is_within(path: str, folder: str) -> bool:
    """Return whether `path` is `folder` or lies below it. Both must be absolute."""
    return path == folder or path.startswith(os.path.join(folder, ""))


def abbreviate_home(path: str | Path) -> str:
    """Return the path with a tilde for the home folder. A path that lies elsewhere stays as it is."""
    text, home = os.fspath(path), real_path(Path.home())
    return "~" + text.removeprefix(home) if home != "/" and is_within(text, home) else text


def pattern_for(path: str) -> str:
    """Return the .gitignore line that matches only this path."""
    return "/" + "".join(f"\\{character}" if character in "\\*?[ " else character for character in path)
