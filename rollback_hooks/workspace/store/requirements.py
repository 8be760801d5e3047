"""What the store needs of SQLite."""

import sqlite3
from contextlib import closing

_OLDEST_SQLITE = (3, 25)
"""The first version with window functions."""


def is_sqlite_new_enough() -> bool:
    try:
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.execute("SELECT json('1')")
    except sqlite3.OperationalError:
        return False
    return sqlite3.sqlite_version_info >= _OLDEST_SQLITE
