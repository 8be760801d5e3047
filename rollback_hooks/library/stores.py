"""List, remove and attach the stores in the user's data folder."""

import os
import shlex
import shutil
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from rollback_hooks.base.errors import NotFoundError, RefusedError, StoreError
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.files import locked, write_atomically
from rollback_hooks.workspace.scan import cache
from rollback_hooks.workspace.store import (
    StoreTables,
    all_stores,
    delete_store,
    last_use_of,
    open_store,
    owner_of,
    size_of_store,
)
from rollback_hooks.workspace.store.sealing import unseal_for_good
from rollback_hooks.workspace.upkeep.collect import collect
from rollback_hooks.workspace.upkeep.prune import forget_worktree


@dataclass(frozen=True, slots=True)
class StoreListing:
    workspace: Path
    store: Path
    size_bytes: int
    exists: bool
    """Whether the workspace's folder is still there."""
    is_worktree: bool = False
    """A linked worktree shares its repository's store, and the size is counted there."""


def listing() -> list[StoreListing]:
    owners = {folder: owner for folder in all_stores() if (owner := owner_of(folder))}
    return [StoreListing(owner, folder, size_of_store(folder), owner.is_dir()) for folder, owner in owners.items()]


def advice_if_moved() -> str:
    """Return advice for a workspace without a history. It names the missing folder whose store was used last."""
    owners = {folder: owner for folder in all_stores() if (owner := owner_of(folder)) and not owner.is_dir()}
    if not owners:
        return ""
    old = owners[max(owners, key=last_use_of)]
    return f" If it was moved from {old}, run: {shlex.join(['rollback-hooks', 'workspaces', 'attach', str(old)])}"


def listing_with_worktrees() -> list[StoreListing]:
    found = []
    for listed in listing():
        found.append(listed)
        with suppress(StoreError), closing(StoreTables(listed.store)) as store:
            paths = [root.root_path() for root in store.of_each_root() if root.root]
            found += [StoreListing(path, listed.store, 0, path.is_dir(), is_worktree=True) for path in paths]
    return found


def find(path: Path) -> StoreListing:
    """Return a store by its workspace's path or its own."""
    for listed in listing_with_worktrees():
        if locations.real(path) in (listed.workspace, locations.real(listed.store)):
            return listed
    raise NotFoundError(f"No store belongs to {path}. `rollback-hooks workspaces` lists them all.")


def _rows_of_worktree(store: StoreTables, path: Path) -> StoreTables:
    """Return the tables of a worktree. The store is asked, since the folder may be another repository by now."""
    return next(root for root in store.of_each_root() if root.root and root.root_path() == path)


def remove(found: StoreListing) -> None:
    if found.is_worktree:
        with closing(StoreTables(found.store)) as store:
            forget_worktree(_rows_of_worktree(store, found.workspace))
            collect(store)
        return
    with locked(found.store):
        delete_store(found.store)


def delete_all() -> None:
    """Delete every store in the data folder, and all else that is known of their sessions."""
    for folder in all_stores():
        with locked(folder):
            delete_store(folder)
    for name in ("histories", "sessions", "worktrees"):
        shutil.rmtree(locations.data_home() / name, ignore_errors=True)
    (locations.data_home() / "reserve").unlink(missing_ok=True)


def attach(found: StoreListing, root: Path) -> StoreListing:
    """Give a moved workspace its history back."""
    folder = locations.own_store_for(root)
    if found.is_worktree:
        return _attach_worktree(found, root)
    if found.exists and found.workspace != root:
        raise RefusedError(f"{found.workspace} is still there, and would lose its history. Move it away first.")
    if folder != found.store and locations.has_store(root):
        raise RefusedError(f"{root} has a history of its own. `rollback-hooks workspaces remove {root}` gives that up.")
    with locked(found.store):
        # Its next use seals it again.
        unseal_for_good(found.store)
        write_atomically(found.store / locations.STORE_MARKER, os.fsencode(root))
        found.store.rename(folder)
    return find(folder)


def _attach_worktree(found: StoreListing, root: Path) -> StoreListing:
    if found.exists or root == locations.store_owner_for(root) or locations.store_for(root) != found.store:
        raise RefusedError(f"Only a worktree that was moved from {found.workspace} can take over its history.")
    with closing(open_store(found.store, root)) as new:
        old = _rows_of_worktree(new, found.workspace)
        if new.checkpoints.count():
            raise RefusedError(f"{root} has a history of its own. `rollback-hooks workspaces remove {root}` ends it.")
        with old.transaction():
            cache.drop(old, set(cache.load(old)))
            old.deletion.hand_over_to(new.root)
    locations.forget_worktree(found.workspace)
    return find(root)
