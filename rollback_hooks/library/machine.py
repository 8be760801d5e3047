"""Warnings about properties of this machine that put a store at risk, or make hooks slow."""

import sqlite3
from pathlib import Path

from rollback_hooks.base.system.locations import LOOSE
from rollback_hooks.base.system.mounts import foreign_filesystem_in, network_filesystem_of
from rollback_hooks.workspace.store.requirements import is_sqlite_new_enough


def machine_warnings(root: Path, store: Path) -> list[str]:
    found = []
    if kind := network_filesystem_of(store):
        found.append(
            f"The store {store} is on a network filesystem ({kind}), where SQLite's locks may fail and damage it. "
            "Set ROLLBACK_HOOKS_HOME to a folder on a local disk."
        )
    if root != LOOSE and (kind := foreign_filesystem_in(root)):
        found.append(
            f"{root} is on or holds a filesystem ({kind}) that does not report every change, so each hook scans all of "
            "it. On a local disk hooks are much faster. Under WSL, that means a folder in Linux's home, not under /mnt."
        )
    if not is_sqlite_new_enough():
        found.append(
            f"This Python's SQLite {sqlite3.sqlite_version} is too old for the store, which needs 3.25 with the JSON "
            "functions. Install rollback-hooks on another Python."
        )
    return found
