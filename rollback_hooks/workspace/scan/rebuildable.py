"""Which files a tool can make again. A tool's mark vouches only for that tool's files, since it can land anywhere."""

import os
import re
from collections.abc import Container
from glob import glob
from pathlib import Path
from typing import NamedTuple

from rollback_hooks.base.system.paths import nearest_covering

REBUILT_FOLDERS = frozenset({"node_modules", "__pycache__"})
BUILD_FOLDERS = frozenset(
    {"build", "dist", "target", "htmlcov", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache"}
    | {".gradle", ".tox", ".nox", "DerivedData", "Pods", ".build"}
)
CACHE_TAG = "CACHEDIR.TAG"

_PARTS_OF_ANY_ENVIRONMENT = r"bin|lib|lib64|include|share|etc|man|Lib|Scripts|Include|\.gitignore|\.DS_Store"
ENVIRONMENT_PARTS = {
    "conda-meta": rf"{_PARTS_OF_ANY_ENVIRONMENT}|conda-meta|CACHEDIR\.TAG|condabin|pkgs|envs|shell|ssl|sbin|libexec"
    r"|compiler_compat|fonts|mkspecs|plugins|qml|translations|\w+-conda\w*-linux-gnu|\.condatmp|\.messages\.txt",
    "pyvenv.cfg": rf"{_PARTS_OF_ANY_ENVIRONMENT}|pyvenv\.cfg|CACHEDIR\.TAG|\.lock",
}
"""For each mark of an environment, a pattern for the names that its tools put at the top of that folder."""
_NAME_OF_AN_ENVIRONMENT = r"\.?(v|my|virtual|conda[-_]?)?env[\d.]*|\.conda|(ana|mini)(conda|forge)\d*"
_PYTHON_LIBRARIES = ("lib*/python[0-9]*", "lib*/pypy[0-9]*", "Lib/site-packages")


class Environment(NamedTuple):
    """A virtual or conda environment, which may share its folder with a person's files."""

    mark: str
    installed: frozenset[str]
    """The paths in the folder that surely are the environment's. The path "" stands for the whole folder."""


def is_part_of_environment(mark: str, name: str) -> bool:
    return re.fullmatch(ENVIRONMENT_PARTS[mark], name) is not None


def environment_in(folder: str, names: Container[str] | None = None) -> Environment | None:
    """Return the environment whose top is `folder`. `names` are those known to be there, which saves looking."""
    marks = (mark for mark in ENVIRONMENT_PARTS if names is None or mark in names)
    mark = next((mark for mark in marks if os.path.lexists(f"{folder}/{mark}")), None)
    if mark is None:
        return None
    entries = set(glob("*", root_dir=folder, include_hidden=True))
    parts = frozenset(name for name in entries if is_part_of_environment(mark, name))
    if re.fullmatch(_NAME_OF_AN_ENVIRONMENT, os.path.basename(folder)):
        return Environment(mark, frozenset({""}) if parts == entries else parts)
    # A project has its own bin, lib or include, and `python -m venv .` writes into those.
    libraries = {path for pattern in _PYTHON_LIBRARIES for path in glob(pattern, root_dir=folder)}
    has_own_lib = mark == "pyvenv.cfg" and not libraries.issuperset(glob("lib/*", root_dir=folder))
    return Environment(mark, frozenset({""} if parts == entries and not has_own_lib else {mark, *libraries}))


def environment_that_installed(path: Path) -> Path | None:
    """Return the top of the environment to which this file or folder belongs as a whole."""
    for folder in (path, *path.parents):
        environment = environment_in(str(folder))
        inner = "/".join(path.relative_to(folder).parts)
        if environment and nearest_covering(inner, environment.installed) is not None:
            return folder
    return None


def is_tagged_cache(folder: str, *, is_ignored: bool = False) -> bool:
    """Return whether the folder has a cache's tag, and its name or git's rules agree with that."""
    name = os.path.basename(folder)
    seems_a_cache = is_ignored or name in BUILD_FOLDERS or name.lower().endswith(("cache", "caches"))
    return seems_a_cache and os.path.lexists(f"{folder}/{CACHE_TAG}") and not os.path.lexists(f"{folder}/.git")
