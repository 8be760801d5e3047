"""The tables of the SQLite files that checkpoints hold."""

import sqlite3

from rollback_hooks.base.model.databases import describe_tables
from rollback_hooks.base.system import sqlite_files
from rollback_hooks.workspace.databases.sqlite import opened, tables_in
from rollback_hooks.workspace.databases.tables import Tables, compare, put_tables, read_tables
from rollback_hooks.workspace.scan.patch import patch, skipped_line
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.databases import SeenDatabase
from rollback_hooks.workspace.store.trees import Delta, Entry


def is_a_database(store: StoreTables, entry: Entry | None) -> bool:
    if entry is None or not entry.is_file or not entry.size or entry.size % sqlite_files.PAGE:
        return False
    return next(store.objects.stream(entry.digest)).startswith(sqlite_files.HEADER)


def tables_of_file(store: StoreTables, entry: Entry | None) -> Tables:
    """Return the file's tables, or none if it is not a sound database. Each version is read only once."""
    if entry is None or not is_a_database(store, entry):
        return {}
    key = entry.digest.hex()
    if seen := store.databases.seen(key):
        return read_tables(store.objects, seen.tables)
    with opened(store.objects.stream(entry.digest)) as connection:
        try:
            tables = tables_in(connection, key)
        except sqlite3.DatabaseError:
            tables = {}
    if store.database.writable:
        with store.transaction():
            store.databases.put_seen(SeenDatabase(key, "", put_tables(store.objects, tables)))
    return tables


def patch_with_tables(store: StoreTables, delta: Delta) -> str:
    """Return one path's part of a patch. For a database, that is a line which names the tables that differ."""
    if not (is_a_database(store, delta.old) or is_a_database(store, delta.new)):
        return patch(store.objects, delta)
    tables = describe_tables(compare(tables_of_file(store, delta.old), tables_of_file(store, delta.new)), most=20)
    return skipped_line(delta.path, f"a database; {tables or 'no table differs'}").decode()
