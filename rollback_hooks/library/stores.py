"""All stores in the user's data folder."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from rollback_hooks.base import locations
from rollback_hooks.base.errors import NotFoundError, RefusedError
from rollback_hooks.base.files import locked, write_atomically
from rollback_hooks.store import all_stores, owner_of, size_of_store


@dataclass(frozen=True, slots=True)
class StoreListing:
    workspace: Path
    store: Path
    size_bytes: int
    exists: bool
    """Whether the workspace's folder is still there."""


def listing() -> list[StoreListing]:
    owners = {folder: owner for folder in all_stores() if (owner := owner_of(folder))}
    return [StoreListing(owner, folder, size_of_store(folder), owner.is_dir()) for folder, owner in owners.items()]


def find(path: Path) -> StoreListing:
    """By its workspace's path or its own."""
    for each in listing():
        if locations.real(path) in (each.workspace, locations.real(each.store)):
            return each
    raise NotFoundError(f"No store belongs to {path}. `rollback-hooks workspaces` lists them all.")


def remove(found: StoreListing) -> None:
    with locked(found.store):
        shutil.rmtree(found.store)


def attach(found: StoreListing, root: Path) -> StoreListing:
    """Give a moved workspace its history back."""
    folder = locations.store_for(root)
    if found.exists and found.workspace != root:
        raise RefusedError(f"{found.workspace} is still there, and would lose its history. Move it away first.")
    if folder != found.store and locations.has_store(root):
        raise RefusedError(f"{root} has a history of its own. `rollback-hooks workspaces remove {root}` gives that up.")
    with locked(found.store):
        write_atomically(found.store / locations.STORE_MARKER, os.fsencode(root))
        found.store.rename(folder)
    return find(folder)
