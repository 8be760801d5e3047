"""The store: one folder with one SQLite database, which holds a workspace's whole history."""

import os
import shutil
import stat
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path

from rollback_hooks.base.errors import StoreError
from rollback_hooks.base.system import gitdir, locations
from rollback_hooks.base.system.files import TEMPORARY_PREFIX, read_if_present, write_atomically
from rollback_hooks.base.system.ownership import make_folders
from rollback_hooks.workspace.store import sealing
from rollback_hooks.workspace.store.busy_copies import BusyCopies
from rollback_hooks.workspace.store.calls import Calls
from rollback_hooks.workspace.store.checkpoints import Checkpoints
from rollback_hooks.workspace.store.database import Database, unwritable
from rollback_hooks.workspace.store.databases import Databases
from rollback_hooks.workspace.store.deletion import Deletion
from rollback_hooks.workspace.store.entry_copies import EntryCopies
from rollback_hooks.workspace.store.git_objects import GitObjects
from rollback_hooks.workspace.store.mistakes import Mistakes
from rollback_hooks.workspace.store.notices import Mail, Notices
from rollback_hooks.workspace.store.objects import Objects
from rollback_hooks.workspace.store.operations import Operations
from rollback_hooks.workspace.store.own_versions import OwnVersions
from rollback_hooks.workspace.store.references import References
from rollback_hooks.workspace.store.restores import Restores
from rollback_hooks.workspace.store.stat_cache import StatCache
from rollback_hooks.workspace.store.trees import Trees
from rollback_hooks.workspace.store.turns import Turns


class StoreTables:
    """An open store, with one small class for each of its tables.

    The tables of checkpoints, turns, calls and restores show one root: the workspace that owns the store, or the
    linked worktree whose key is `root`. Another root of the same store can share the open `database`.
    """

    def __init__(self, folder: Path, root: bytes = b"", database: Database | None = None) -> None:
        self.folder = folder
        self.root = root
        self.database = database or Database(folder)
        self.objects = Objects(self.database)
        self.trees = Trees(self.objects)
        self.checkpoints = Checkpoints(self.database, root)
        self.turns = Turns(self.database, root)
        self.calls = Calls(self.database, root)
        self.operations = Operations(self.database, root)
        self.restores = Restores(self.database, root)
        self.own_versions = OwnVersions(self.database, self.objects, root)
        self.notices = Notices(self.database)
        self.mail = Mail(self.database)
        self.entry_copies = EntryCopies(self.database, root)
        self.mistakes = Mistakes(self.database)
        self.stat_cache = StatCache(self.database, root)
        self.busy_copies = BusyCopies(self.database, root)
        self.databases = Databases(self.database)
        self.references = References(self.database)
        self.deletion = Deletion(self.database, self.restores, root)
        self.git_objects = GitObjects(folder)

    def of_each_root(self) -> list["StoreTables"]:
        roots = {self.root} | self.checkpoints.roots() | {b""}
        return [self if root == self.root else StoreTables(self.folder, root, self.database) for root in sorted(roots)]

    def root_path(self) -> Path:
        return (owner_of(self.folder) or self.folder) / os.fsdecode(self.root)

    def lock(self) -> AbstractContextManager[None]:
        return self.database.lock()

    def transaction(self) -> AbstractContextManager[None]:
        return self.database.transaction()

    def size(self) -> int:
        return size_of_store(self.folder)

    def close(self) -> None:
        self.objects.git_blobs.close()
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
    """Return the stores in the user's data folder, which are the only ones that can be found."""
    return sorted(marker.parent for marker in locations.data_home().glob(f"stores/*/{locations.STORE_MARKER}"))


def last_use_of(folder: Path) -> float:
    """Return when the store was last used, or 0 if it is damaged. File times will not do: upkeep and moves set them."""
    with suppress(StoreError), closing(StoreTables(folder)) as store:
        return store.deletion.last_use()
    return 0


def delete_store(folder: Path) -> None:
    """Delete a store and the records of its worktrees. The caller holds its lock."""
    if owner := owner_of(folder):
        locations.forget_worktrees_of(owner)
    sealing.unseal_for_good(folder)
    # The marker goes last, so that what a kill leaves behind is still found.
    for path in sorted(folder.iterdir(), key=lambda path: path.name == locations.STORE_MARKER):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
    folder.unlink() if folder.is_symlink() else folder.rmdir()


def owner_of(folder: Path) -> Path | None:
    """Return the workspace that owns the store in `folder`, or None if there is no store."""
    marker = read_if_present(folder / locations.STORE_MARKER)
    return None if marker is None else Path(os.fsdecode(marker))


def open_store(folder: Path, root: Path, database: Database | None = None) -> StoreTables:
    """Open the store of `root`, and make it if it is not there."""
    owner, is_the_usual_one = owner_of(folder), folder == locations.real(locations.store_for(root))
    is_new, key = owner is None, b""
    owner = owner or (locations.store_owner_for(root) if is_the_usual_one else root)
    if owner != root and owner == locations.main_workspace_of(root):
        key = os.fsencode(root.relative_to(owner) if root.is_relative_to(owner) else root)
    elif owner != root and owner.exists() and not folder.is_relative_to(root):
        raise StoreError(f"The store {folder} belongs to {owner}. Give this workspace a store of its own.")
    try:
        if is_new:
            _create(folder, owner, is_the_usual_one)
        if key:
            locations.remember_worktree(root, owner)
        if (key or gitdir.find(root)) and not (folder / locations.REPOSITORY_MARKER).exists():
            with sealing.unsealed(folder):
                (folder / locations.REPOSITORY_MARKER).touch(mode=0o600)
        if is_the_usual_one and folder.is_relative_to(locations.real(Path.home())):
            sealing.seal(folder)
    except OSError as error:
        if is_new:
            raise unwritable(folder) if isinstance(error, PermissionError) else error from None
    return StoreTables(folder, key, database)


def _create(folder: Path, root: Path, is_the_usual_one: bool) -> None:
    if is_the_usual_one:
        locations.private_folder("stores")
    make_folders(folder, 0o700)
    if sealing.is_sealed(folder) and owner_of(folder):
        return  # Another process has just made it.
    names = {name for name in os.listdir(folder) if not name.startswith(TEMPORARY_PREFIX)}
    # Taking over a folder that is in use would hide it from git and from every checkpoint.
    if root.is_relative_to(folder) or (names and locations.STORE_MARKER not in names):
        raise StoreError(f"{folder} holds other files. Name a new or empty folder as the store.")
    folder.chmod(0o700)
    write_atomically(folder / locations.STORE_MARKER, os.fsencode(root), 0o600)
    write_atomically(folder / ".gitignore", b"*\n", 0o600)
