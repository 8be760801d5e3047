"""Save the databases before a call that may write to them, look at them after it, and say which are not saved."""

import time

from rollback_hooks.base.model.databases import is_on_a_server
from rollback_hooks.base.model.events import Event, Outcome
from rollback_hooks.base.model.markers import hookimpl
from rollback_hooks.base.strings import printable
from rollback_hooks.history.databases import busy_sqlite, servers
from rollback_hooks.history.databases.threats import threats_to_databases
from rollback_hooks.hooks.builtin.session import InternalSession
from rollback_hooks.workspace.databases.discovery import names_another_engine
from rollback_hooks.workspace.databases.engine import DatabaseError
from rollback_hooks.workspace.databases.stored_files import is_a_database
from rollback_hooks.workspace.store import StoreTables

_SHARE_OF_THE_DEADLINE = 0.85
"""The rest is left for the other plugins, and for ending a dump."""


@hookimpl
def before_tool(event: Event, session: InternalSession) -> Outcome | None:
    workspace, store = session.workspace, session.workspace.store
    resets = session.root_event.effects.database_resets if session.root_event.is_own else []
    if not session.root_event.may_change_any_path or workspace.is_loose or session.call is None:
        session.threats += threats_to_databases(resets if session.call else [], [], [], is_on_sqlite=False)
        return None
    (call,), state = store.calls.among([session.call.seq]), session.call.state
    warnings = []
    saved, unsaved = servers.save_before(workspace, call, state, _deadline(event))
    for server in saved:
        _is_news(store, server.name, "")
    for server, error, is_passing in unsaved:
        if server.is_postgres and not is_passing and _is_news(store, server.name, str(error)):
            warnings.append(describe_unprotected(server.name, error))
    if resets:
        files = (entry for _, entry in store.trees.walk(state.tree))
        is_on_sqlite = any(is_a_database(store, file) for file in files) and not names_another_engine(workspace, state)
        session.threats += threats_to_databases(resets, saved, unsaved, is_on_sqlite=is_on_sqlite)
    for path in workspace.scanner.ignored_databases():
        try:
            if path in state.notes.older_copies or busy_sqlite.can_be_copied_later(workspace, path):
                busy_sqlite.begin(workspace, call, path)
        except DatabaseError as error:
            warnings += [describe_unprotected(path, error)] if _is_news(store, path, str(error)) else []
    return Outcome(warnings=warnings)


@hookimpl
def after_tool(event: Event, session: InternalSession) -> None:
    _end_rows(event, session, session.call.seq if session.call else None)


tool_failed = after_tool


@hookimpl
def turn_ended(event: Event, session: InternalSession) -> None:
    _end_rows(event, session, None)
    busy_sqlite.wait_for_counts(session.workspace, _deadline(event))


session_ended = turn_ended


@hookimpl
def turn_started(event: Event, session: InternalSession) -> None:
    if not _end_rows(event, session, None):
        servers.save_between_calls(session.workspace)


def describe_unprotected(name: str, error: DatabaseError) -> str:
    ending = "" if " run: " in str(error) else "."
    return f"The database {printable(name)} is not protected: {str(error).rstrip('.')}{ending}"


def _end_rows(event: Event, session: InternalSession, ended_seq: int | None) -> bool:
    """Record how the databases are after the calls that have ended, and return whether a new copy has been started."""
    workspace, store = session.workspace, session.workspace.store
    rows = store.databases.without_an_end()
    calls = {call.seq: call for call in store.calls.among([row.call or 0 for row in rows])} if rows else {}
    ended = calls.get(ended_seq or 0)
    rows = [row for row in rows if (call := calls.get(row.call or 0)) and call.status != "open"]
    for row in (row for row in rows if not is_on_a_server(row.name)):
        with workspace.warning_on_failure(f"What a call did to {printable(row.name)} is not known"):
            busy_sqlite.end(workspace, row, is_certain=row.call == ended_seq)
    # Git is opaque only for its hooks. It does not wait for a count, and any alarm comes with the next event.
    is_git = ended and ended.runs and all(run.title.startswith("git ") for run in ended.runs)
    if ended and not (is_git and workspace.outlives_the_event):
        busy_sqlite.wait_for_counts(workspace, _deadline(event))
    on_servers = [row for row in rows if is_on_a_server(row.name)]
    has_changed = bool(on_servers) and servers.record_after_call(workspace, on_servers, ended, _deadline(event))
    if has_changed:
        servers.save_between_calls(workspace)
    return has_changed


def _deadline(event: Event) -> float:
    return time.time() + ((event.expires or 0) - time.time()) * _SHARE_OF_THE_DEADLINE


def _is_news(store: StoreTables, name: str, problem: str) -> bool:
    """Return whether this is another problem than the database had last, in whichever session. "" stands for none."""
    key = f"problem of {name!a}"
    if problem == (store.database.get(key) or ""):
        return False
    with store.transaction():
        store.database.set(key, problem)
    return True
