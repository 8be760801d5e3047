"""The step of a restore that loads its databases. Like the files' step, it can run any number of times."""

from collections.abc import Iterable
from dataclasses import asdict

from rollback_hooks.base.model.databases import DatabaseChange, TableChange, is_on_a_server
from rollback_hooks.restore.records import PlannedDatabase
from rollback_hooks.workspace.databases.discovery import engine_named
from rollback_hooks.workspace.databases.engine import DatabaseError, Engine
from rollback_hooks.workspace.databases.saving import observe, save
from rollback_hooks.workspace.databases.tables import Tables, as_loaded, compare, put_tables, read_tables
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.databases import DatabaseRow, SeenDatabase
from rollback_hooks.workspace.store.restores import RestoreRow, StoredDatabase
from rollback_hooks.workspace.workspace import Workspace


def as_stored(planned: PlannedDatabase) -> StoredDatabase:
    change = planned.change
    return StoredDatabase(
        name=change.name,
        tables=list(map(asdict, change.tables)),
        discarded=list(map(asdict, change.discarded)),
        calls=planned.calls,
        is_agreed=planned.is_agreed,
    )


def as_change(stored: StoredDatabase) -> DatabaseChange:
    tables, discarded = ([TableChange(**table) for table in part] for part in (stored["tables"], stored["discarded"]))
    return DatabaseChange(stored["name"], tables, discarded)


def add_rows(store: StoreTables, restore: int, safety: int, databases: Iterable[PlannedDatabase]) -> None:
    """Record the databases that have to be loaded. Call it in the transaction of the journal's row."""
    for planned in (planned for planned in databases if planned.copy):
        before, after = put_tables(store.objects, planned.now), put_tables(store.objects, planned.wanted)
        store.databases.add(
            planned.change.name, safety, restore=restore, before=before, after=after, target=planned.copy
        )


def load_databases(workspace: Workspace, restore: RestoreRow) -> tuple[list[str], list[Skipped]]:
    """Return the names of the databases that are loaded, and the reports of those that are not."""
    store, loaded, failed = workspace.store, [], []
    checkpoints = store.checkpoints.at(restore.safety), store.checkpoints.with_id(restore.details.checkpoint)
    for row in store.databases.of_restore(restore.seq):
        try:
            _load(workspace, restore, row, engine_named(workspace, row.name, *checkpoints))
            loaded.append(row.name)
        except DatabaseError as error:
            detail = f"{str(error).rstrip('.')}. To try again, repeat the command with --databases"
            failed.append(Skipped(row.name, "database", detail))
    return loaded, failed


def _load(workspace: Workspace, restore: RestoreRow, row: DatabaseRow, engine: Engine) -> None:
    store = workspace.store
    key = row.name if is_on_a_server(row.name) else str(workspace.root / row.name)
    planned, wanted = read_tables(store.objects, row.before), read_tables(store.objects, row.after)
    # Nobody has agreed to discard what was written after a kill.
    is_agreed = row.copy is None and any(
        stored["is_agreed"] for stored in restore.details.databases if stored["name"] == row.name
    )

    def save_what_is_replaced() -> None:
        with engine.snapshot() as snapshot:
            seen = observe(store, key, snapshot)
            now = read_tables(store.objects, seen.tables)
            if row.copy and not any(now.keys() - {""}):
                # The killed restore had made the database anew, and has its copy already.
                return
            if compare(planned, now) and not is_agreed:
                raise DatabaseError("it has been written to since the plan was made, so it is left as it is now")
            copy = save(store, seen, snapshot)
        with store.database.durable_transaction():
            store.databases.update(row.seq, before=seen.tables, copy=copy)

    # Two projects of one restore may share a database, and the other may have loaded it.
    if row.copy is None and restore.details.together and _is_loaded(engine, planned, wanted):
        with store.transaction():
            store.databases.delete([row.seq])
    elif row.copy is None or not _is_loaded(engine, planned, wanted):
        engine.load(store.objects.stream(row.target or b""), save_what_is_replaced)
    with engine.snapshot() as snapshot:
        tables = as_loaded(snapshot.tables({}), wanted)
    with store.transaction():
        digest = put_tables(store.objects, tables)
        # Its version is left out, so that a write just after the load is not missed.
        store.databases.put_seen(SeenDatabase(key, "", digest, row.target, None if compare(tables, wanted) else digest))
        # The load is not the work of a call that is running, such as the one that runs this restore.
        for other in store.databases.without_an_end():
            if other.name == row.name and other.call not in restore.details.calls:
                store.databases.update(other.seq, before=row.after, copy=row.target)


def _is_loaded(engine: Engine, replaced: Tables, wanted: Tables) -> bool:
    """Return whether the load has been done already, as by a restore that was killed just after it."""
    with engine.snapshot() as snapshot:
        now = snapshot.tables(replaced)
    return bool(compare(replaced, now)) and not compare(as_loaded(now, wanted), wanted)
