"""Which paths outside a project are saved although no call visibly writes to them."""

import os
import re
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from rollback_hooks.base.system.paths import is_within
from rollback_hooks.base.system.spelling import real_path
from rollback_hooks.workspace.scan.rebuildable import BUILD_FOLDERS, REBUILT_FOLDERS
from rollback_hooks.workspace.scan.survey import can_be_rebuilt, is_scratch

_OF_THE_SYSTEM = "/usr /bin /sbin /lib /lib64 /opt /nix /snap /run /var/lib /var/log /System /Library /Applications"
_INSTALLED_PROGRAM = re.compile(r"/\.[^/]+/(?:.*/)?bin(?:/[^/]+)?$")
_DEEPEST_LINK = 2
_MOST_FOLDERS = 40
_MOST_ENTRIES = 300


def is_worth_saving(path: str) -> bool:
    """Return whether this is a person's file or folder, and not a device, a cache or an installed program."""
    if _INSTALLED_PROGRAM.search(path):
        return False
    if not is_within(path, real_path(Path.home())):
        is_of_the_system = path.count("/") < 2 or any(is_within(path, folder) for folder in _OF_THE_SYSTEM.split())
        if is_of_the_system or is_scratch(path) or not os.access(path, os.W_OK):
            return False
    return (os.path.isfile(path) or os.path.isdir(path)) and ".git" not in path.split("/") and not can_be_rebuilt(path)


def is_or_holds_any(path: str, patterns: list[str]) -> bool:
    """Return whether the path lies in what one of the globs names, or is a folder on the way to it."""
    names = path.split("/")
    real = (real_path(pattern) for pattern in patterns)
    return any(all(map(fnmatchcase, names, pattern.split("/"))) for pattern in real)


def links_out_of(root: str) -> dict[str, str]:
    """Return the links near the top of a project that lead out of it, each with its target.

    This runs before each opaque call, so it looks at only a few small folders.
    """
    found, pending = {}, [(root, 1)]
    for folder, depth in islice(pending, _MOST_FOLDERS):
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in islice(entries, _MOST_ENTRIES):
                if entry.is_symlink():
                    if os.path.exists(entry) and not is_within(target := real_path(entry.path), root):
                        found[entry.path] = target
                elif depth < _DEEPEST_LINK and entry.is_dir() and _may_hold_data(entry.name):
                    pending.append((entry.path, depth + 1))
    return found


def _may_hold_data(name: str) -> bool:
    return not name.startswith(".") and name not in REBUILT_FOLDERS and name not in BUILD_FOLDERS
