"""Save a project's databases on servers before a call, and look at them after it.

A connection of ours would block DROP DATABASE, and a dump any change of a table. So neither is open while a call runs.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from rollback_hooks.base.model.databases import is_on_a_server
from rollback_hooks.history.databases.calls import running_writers
from rollback_hooks.history.sessions.running_calls import is_the_same_call
from rollback_hooks.workspace import background
from rollback_hooks.workspace.databases.discovery import ServerDatabase, servers_of
from rollback_hooks.workspace.databases.engine import DatabaseError, Snapshot
from rollback_hooks.workspace.databases.saving import NotSavedError, observe, refuse_if_too_large, save
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.databases import DatabaseRow, SeenDatabase
from rollback_hooks.workspace.workspace import Workspace

_SLOW = 1.5
_REST_FOR_EACH_SECOND = 20
"""After a slow failure, calls do not wait for that database again for this many times as long."""


class Unsaved(NamedTuple):
    server: ServerDatabase
    error: DatabaseError
    is_passing: bool = False
    """Whether this concerns only the one call, so that it is not worth a warning."""


def save_before(
    workspace: Workspace, call: CallRow, state: State, until: float
) -> tuple[list[ServerDatabase], list[Unsaved]]:
    """Return the databases that are now saved as of the call's start, and those that are not."""
    store, unsaved = workspace.store, list[Unsaved]()
    servers = [server for server in servers_of(workspace, state) if not server.is_removed]
    if servers and (others := running_writers(store, besides=call)):
        shared = _share_the_start_of(store, call, others)
        too_busy = NotSavedError("another call is running, so it could not be copied")
        unsaved = [Unsaved(server, too_busy, is_passing=True) for server in servers if server.name not in shared]
        return [server for server in servers if server.name in shared], unsaved
    for server in servers:
        try:
            with _snapshot_until(store, server, until) as snapshot:
                # A call that runs in two worktrees is recorded in both, and their database in the first alone.
                if any(is_the_same_call(call, other) for other in _calls_of(store, _open_rows(store, server.name))):
                    continue
                seen = _observe_within(store, server, snapshot, workspace.config.databases.max_size)
                _end_open_rows(store, seen, None)
                copy = save(store, seen, snapshot)
                with store.transaction():
                    store.databases.add(server.name, call.before or 0, call=call.seq, before=seen.tables, copy=copy)
        except DatabaseError as error:
            unsaved.append(Unsaved(server, error))
    return [server for server in servers if all(server is not failed.server for failed in unsaved)], unsaved


def _share_the_start_of(store: StoreTables, call: CallRow, running: list[CallRow]) -> set[str]:
    """Give the call the copies from the start of the running calls, and return the names of those databases."""
    rows = (row for other in running for row in store.databases.of_call(other.seq))
    shared = {row.name: row for row in rows if row.after is None and row.copy and is_on_a_server(row.name)}
    with store.transaction():
        for row in shared.values():
            store.databases.add(row.name, call.before or 0, call=call.seq, before=row.before, copy=row.copy)
    return set(shared)


def record_after_call(workspace: Workspace, rows: list[DatabaseRow], ended: CallRow | None, until: float) -> bool:
    """End these rows, unless a call still runs, and return whether a database has changed.

    `ended` is the call whose end this is. A row that cannot be ended now is ended by the next look.
    """
    store, has_changed = workspace.store, False
    if running_writers(store, besides=ended):
        return False
    checkpoints = [store.checkpoints.at(seq) for seq in {row.checkpoint for row in rows}]
    for server in (server for server in servers_of(workspace, *checkpoints) if server.name in {r.name for r in rows}):
        with suppress(DatabaseError), _snapshot_until(store, server, until) as snapshot:
            seen = observe(store, server.name, snapshot)
            _end_open_rows(store, seen, ended)
            has_changed |= seen.tables != seen.tables_of_copy
    return has_changed


def save_between_calls(workspace: Workspace) -> None:
    """Start to copy the databases that have changed, so that the next call need not wait for that."""
    latest, limit = workspace.store.checkpoints.latest(), workspace.config.databases.max_size
    servers = servers_of(workspace, latest) if workspace.outlives_the_event else []

    def copy(own: StoreTables) -> None:
        for server in servers:
            # A call is recorded before its hook takes this lock, so one of the two always sees the other.
            with suppress(DatabaseError), background.copy_lock(own.folder, background.SERVERS, 0) as is_ours:
                if is_ours and not running_writers(own):
                    with server.engine(own).snapshot() as snapshot:
                        save(own, _observe_within(own, server, snapshot, limit), snapshot)
                    _back_off_until(own, server, 0, "")

    if servers:
        background.start(workspace.store, copy)


def _observe_within(store: StoreTables, server: ServerDatabase, snapshot: Snapshot, limit: int) -> SeenDatabase:
    seen = store.databases.seen(server.name)
    is_saved = seen and (seen.version, seen.tables) == (snapshot.version, seen.tables_of_copy)
    if not is_saved:
        refuse_if_too_large(snapshot.size(), limit)
    return observe(store, server.name, snapshot)


def _open_rows(store: StoreTables, name: str) -> list[DatabaseRow]:
    return [row for row in store.databases.without_an_end() if row.name == name]


def _calls_of(store: StoreTables, rows: list[DatabaseRow]) -> list[CallRow]:
    roots = store.of_each_root() if rows else []
    return [call for root in roots for call in root.calls.among([row.call or 0 for row in rows])]


def _end_open_rows(store: StoreTables, seen: SeenDatabase, ended: CallRow | None) -> None:
    if rows := _open_rows(store, seen.key):
        is_certain = ended is not None and all(call.session == ended.session for call in _calls_of(store, rows))
        with store.transaction():
            for row in rows:
                store.databases.update(row.seq, after=seen.tables, is_certain=is_certain)


@contextmanager
def _snapshot_until(store: StoreTables, server: ServerDatabase, until: float) -> Iterator[Snapshot]:
    """Yield a snapshot. At the deadline, all our connections are ended, those of the background included."""
    engine, started = server.engine(store), time.time()
    too_slow = NotSavedError("it could not be copied within the deadline")
    rests_until, _, why = (store.database.get(_backoff_key(server)) or "0 ").partition(" ")
    is_resting = started < float(rests_until)
    (timer := threading.Timer(until - started, engine.interrupt)).start()
    try:
        with background.copy_lock(store.folder, background.SERVERS, 0 if is_resting else until - started) as is_ours:
            if not is_ours:
                engine.interrupt()
                raise too_slow
            if is_resting:
                raise too_slow if why == str(too_slow) else DatabaseError(why)
            with engine.snapshot() as snapshot:
                yield snapshot
    except DatabaseError as error:
        failure, spent = too_slow if time.time() >= until else error, time.time() - started
        if spent > _SLOW and not is_resting:
            _back_off_until(store, server, time.time() + spent * _REST_FOR_EACH_SECOND, str(failure))
        raise failure from None
    finally:
        timer.cancel()
        timer.join()


def _backoff_key(server: ServerDatabase) -> str:
    return f"no waiting for {server.name!a}"


def _back_off_until(store: StoreTables, server: ServerDatabase, moment: float, why: str) -> None:
    with store.transaction():
        store.database.set(_backoff_key(server), f"{moment} {why}")
