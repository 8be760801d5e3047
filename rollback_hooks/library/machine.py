"""Warnings about properties of this machine that put a store at risk."""

import sqlite3
from pathlib import Path

from rollback_hooks.base.system.mounts import network_filesystem_of
from rollback_hooks.workspace.store.requirements import is_sqlite_new_enough


def machine_warnings(store: Path) -> list[str]:
    found = []
    if kind := network_filesystem_of(store):
        found.append(
            f"The store {store} is on a network filesystem ({kind}), where SQLite's locks may fail and damage it. "
            "Set ROLLBACK_HOOKS_HOME to a folder on a local disk."
        )
    if not is_sqlite_new_enough():
        found.append(
            f"This Python's SQLite {sqlite3.sqlite_version} is too old for the store, which needs 3.25 with the JSON "
            "functions. Install rollback-hooks on another Python."
        )
    return found
