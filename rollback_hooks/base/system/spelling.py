"""Know a path by the disk's own spelling. The disks of macOS, and Windows's under WSL, ignore case and Unicode form."""

import os
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.system.platforms import platform


def as_on_disk(path: str) -> str:
    """Return an absolute path with each name that exists spelled as the disk has it. No link is resolved."""
    found = ""
    for name in path.split("/")[1:]:
        found += "/" + (name and platform.name_on_disk(found, name))
    return found


def real_path(path: str | os.PathLike[str]) -> str:
    """Return the one name by which we know a file or folder: without links, and spelled as on the disk."""
    return as_on_disk(os.path.realpath(path))


def is_spelled_otherwise(path: str) -> bool:
    """Return whether the path's last name finds a file only because the disk ignores case and Unicode form."""
    folder, name = os.path.split(path)
    return bool(name) and platform.name_on_disk(folder, name) != name


def ignores_case(folder: Path) -> bool:
    """Return whether the disk does so in this folder. One that is empty or gone is judged by the folder above it."""
    for nearest in (folder, *folder.parents):
        with suppress(OSError), os.scandir(nearest) as entries:
            for entry in (entry for entry in entries if entry.name.isascii() and entry.name.swapcase() != entry.name):
                return platform.name_on_disk(str(nearest), entry.name.swapcase()) == entry.name
    return False
