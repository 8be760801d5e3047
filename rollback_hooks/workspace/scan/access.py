"""Find the owner, group and ACLs of a workspace's files. Only what differs from its surroundings is noted."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.system.access import Access, read_access
from rollback_hooks.base.system.paths import join, split
from rollback_hooks.workspace.scan.cache import ITSELF, USUAL, Folder


def refresh_access(root: Path, path: str, folder: Folder, changed: Collection[str]) -> bool:
    """Read the access of a folder and of its `changed` files. Return whether that has changed `folder.access`."""
    old, on_disk = folder.access, f"{root}/{path}"
    new = {} if folder.closed else _read(on_disk, (ITSELF, ".git") if ".git" in folder.omitted else (ITSELF,))
    if folder.files:
        # In another user namespace, every file has other ids without having changed.
        reads_all = USUAL not in old or new.get(ITSELF) != old.get(ITSELF) or len(changed) == len(folder.files)
        files = {name: access for name, access in old.items() if name in folder.files}
        files |= _read(on_disk, folder.files if reads_all else changed)
        if usual := (Counter(files.values()).most_common(1)[0][0] if reads_all and files else old.get(USUAL)):
            new |= {USUAL: usual} | {name: access for name, access in files.items() if access != usual}
    folder.access = new
    return new != old


def _read(folder: str, names: Iterable[str]) -> dict[str, tuple[int, int, str, str]]:
    found = {}
    for name in names:
        # A file that has gone meanwhile, or that cannot be reached, is not captured either.
        with suppress(OSError):
            found[name] = read_access(f"{folder}/{name}")[:]
    return found


def access_tables(folders: Mapping[str, Folder]) -> tuple[dict[str, Access], dict[str, Access]]:
    """Return the `folder_access` and the `file_access` of a checkpoint's notes."""
    of_folders, of_files = {}, {}
    # Nearly always everything has the access of the root, and then nothing below it has to be compared.
    if (
        USUAL in folders[""].access
        and len({found for folder in folders.values() for found in folder.access.values()}) == 1
    ):
        folders = {"": folders[""]}
    inherited: dict[str, tuple[object, object]] = {}
    for path in sorted(folders):
        outer, outer_usual = inherited.get(split(path)[0], (None, None))
        access = folders[path].access
        own = access.get(ITSELF, outer)
        inherited[path] = own, access.get(USUAL, outer_usual)
        for name, found in access.items():
            if name == ITSELF and found != outer:
                of_folders[path] = Access(*found)
            elif name == USUAL and found != outer_usual:
                of_files[path] = Access(*found)
            elif name == ".git" and found != own:
                of_folders[join(path, name)] = Access(*found)
            elif name not in (ITSELF, USUAL, ".git"):
                of_files[join(path, name)] = Access(*found)
    return of_folders, of_files
