"""What about this machine puts a store at risk."""

import sqlite3
from contextlib import closing
from pathlib import Path

from rollback_hooks.base.mounts import network_filesystem_of

_OLDEST_SQLITE = (3, 25)
"""The first with window functions."""


def machine_warnings(store: Path) -> list[str]:
    found = []
    if kind := network_filesystem_of(store):
        found.append(
            f"The store {store} is on a network filesystem ({kind}), where SQLite's locks may fail and damage it. "
            "Set ROLLBACK_HOOKS_HOME to a folder on a local disk."
        )
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE or not _reads_json():
        found.append(
            f"This Python's SQLite {sqlite3.sqlite_version} is too old for the store, which needs 3.25 with the JSON "
            "functions. Install rollback-hooks on another Python."
        )
    return found


def _reads_json() -> bool:
    try:
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.execute("SELECT json('1')")
    except sqlite3.OperationalError:
        return False
    return True
