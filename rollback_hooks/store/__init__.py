"""The store: one folder with one SQLite database, which holds a workspace's whole history."""

import os
import stat
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from rollback_hooks.base import gitdir, locations
from rollback_hooks.base.errors import StoreError
from rollback_hooks.base.files import TEMPORARY_PREFIX, read_if_present, write_atomically
from rollback_hooks.store.calls import Calls
from rollback_hooks.store.checkpoints import Checkpoints
from rollback_hooks.store.database import Database, unwritable
from rollback_hooks.store.deletion import Deletion
from rollback_hooks.store.entry_copies import EntryCopies
from rollback_hooks.store.git_objects import GitObjects
from rollback_hooks.store.mistakes import Mistakes
from rollback_hooks.store.notices import Mail, Notices
from rollback_hooks.store.objects import Objects
from rollback_hooks.store.operations import Operations
from rollback_hooks.store.own_versions import OwnVersions
from rollback_hooks.store.references import References
from rollback_hooks.store.restores import Restores
from rollback_hooks.store.stat_cache import StatCache
from rollback_hooks.store.trees import Trees
from rollback_hooks.store.turns import Turns


class OpenStore:
    """An open store: its tables, each behind a small class."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.database = Database(folder)
        self.objects = Objects(self.database)
        self.trees = Trees(self.objects)
        self.checkpoints = Checkpoints(self.database)
        self.turns = Turns(self.database)
        self.calls = Calls(self.database)
        self.operations = Operations(self.database)
        self.restores = Restores(self.database)
        self.own_versions = OwnVersions(self.database, self.objects)
        self.notices = Notices(self.database)
        self.mail = Mail(self.database)
        self.entry_copies = EntryCopies(self.database)
        self.mistakes = Mistakes(self.database)
        self.stat_cache = StatCache(self.database)
        self.references = References(self.database, self.restores)
        self.deletion = Deletion(self.database, self.restores)
        self.git_objects = GitObjects(folder)

    def lock(self) -> AbstractContextManager[None]:
        return self.database.lock()

    def transaction(self) -> AbstractContextManager[None]:
        return self.database.transaction()

    def size(self) -> int:
        return size_of_store(self.folder)

    def close(self) -> None:
        self.database.close()


def size_of_store(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            found = path.lstat()
            # A file that git has too, under another name, takes no space of ours.
            if found.st_nlink == 1 and stat.S_ISREG(found.st_mode):
                total += found.st_size
    return total


def all_stores() -> list[Path]:
    """Those in the user's data folder, which are the only ones that can be found."""
    return sorted(marker.parent for marker in locations.data_home().glob(f"stores/*/{locations.STORE_MARKER}"))


def owner_of(folder: Path) -> Path | None:
    """The workspace whose store this is."""
    marker = read_if_present(folder / locations.STORE_MARKER)
    return None if marker is None else Path(os.fsdecode(marker))


def open_store(folder: Path, root: Path) -> OpenStore:
    """Open the store of the workspace `root`, and make it if it is not there."""
    owner = owner_of(folder)
    try:
        if owner is None:
            _create(folder, root)
        elif owner != root and owner.exists() and not folder.is_relative_to(root):
            raise StoreError(f"The store {folder} belongs to {owner}. Give this workspace a store of its own.")
        if gitdir.find(root) and not (folder / locations.REPOSITORY_MARKER).exists():
            (folder / locations.REPOSITORY_MARKER).touch(mode=0o600)
    except OSError as error:
        if owner is None:
            raise unwritable(folder) if isinstance(error, PermissionError) else error from None
    return OpenStore(folder)


def _create(folder: Path, root: Path) -> None:
    if folder == locations.real(locations.store_for(root)):
        locations.private_folder("stores")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    names = {name for name in os.listdir(folder) if not name.startswith(TEMPORARY_PREFIX)}
    # Taking over a folder that is in use would hide it from git and from every checkpoint.
    if root.is_relative_to(folder) or (names and locations.STORE_MARKER not in names):
        raise StoreError(f"{folder} holds other files. Name a new or empty folder as the store.")
    folder.chmod(0o700)
    write_atomically(folder / locations.STORE_MARKER, os.fsencode(root), 0o600)
    write_atomically(folder / ".gitignore", b"*\n", 0o600)
