"""List a project's databases, and add or remove one that is on a server."""

from dataclasses import dataclass

from rollback_hooks.base.errors import NotFoundError, UsageError
from rollback_hooks.base.model.databases import SERVER_PREFIX
from rollback_hooks.base.strings import printable, size_text
from rollback_hooks.base.system import sqlite_files
from rollback_hooks.workspace.databases.addresses import parse_url
from rollback_hooks.workspace.databases.choices import DatabaseChoice, set_choice
from rollback_hooks.workspace.databases.discovery import ServerDatabase, project_of, servers_of, with_known_password
from rollback_hooks.workspace.databases.engine import DatabaseError
from rollback_hooks.workspace.databases.saving import refuse_if_too_large
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class DatabaseStatus:
    """Whether a database is saved before each call that may write to it. `detail` says where it is, or why not."""

    name: str
    protected: bool
    detail: str


def list_databases(workspace: Workspace, state: State) -> list[DatabaseStatus]:
    """Return the SQLite files and the databases on servers. Each server that may be contacted is tried."""
    sizes = {path: entry.size for path, entry in workspace.store.trees.walk(state.tree) if entry.is_file and entry.size}
    captured = [
        DatabaseStatus(path, True, f"SQLite, {size_text(size)}")
        for path, size in sizes.items()
        if size % sqlite_files.PAGE == 0 and sqlite_files.is_database(workspace.root / path)
    ]
    left_out = [
        DatabaseStatus(skipped.path, False, skipped.detail)
        for skipped in state.notes.problems()
        if sqlite_files.is_database(workspace.root / skipped.path)
    ]
    on_servers = [(server, _status_of(workspace, server)) for server in servers_of(workspace, state)]
    return captured + left_out + [found for server, found in on_servers if found.protected or server.is_postgres]


def _status_of(workspace: Workspace, server: ServerDatabase) -> DatabaseStatus:
    try:
        engine = server.engine(workspace.store)
        with engine.snapshot() as snapshot:
            size = snapshot.size()
        refuse_if_too_large(size, workspace.config.databases.max_size)
        engine.check_programs()
    except DatabaseError as error:
        return DatabaseStatus(server.name, False, str(error))
    return DatabaseStatus(
        server.name, True, f"{server.address.url}, {size_text(size) if size else 'which does not exist now'}"
    )


def add_database(workspace: Workspace, url: str, container: str = "") -> DatabaseStatus:
    """Protect the database at this URL from now on, for as long as the same server answers there."""
    if (given := parse_url(url)) is None:
        raise UsageError("That is not the URL of a Postgres database. Write it as postgresql://USER@HOST:PORT/NAME.")
    if container.startswith("-"):
        raise UsageError(f"{container!r} is not the name of a container.")
    known = next((server.address for server in _servers(workspace) if server.name == given.name), None)
    address = with_known_password(given, known)
    try:
        engine = ServerDatabase(address, DatabaseChoice(address.url, container=container)).engine(workspace.store)
        identity = engine.identity()
        engine.check_programs()
    except DatabaseError as error:
        raise DatabaseError(f"{printable(address.name)} was not added: {str(error).rstrip('.')}.") from None
    choice = DatabaseChoice(address.url, identity=identity, container=container, password=given.password)
    set_choice(project_of(workspace), address.name, choice)
    return _status_of(workspace, ServerDatabase(address, choice))


def remove_database(workspace: Workspace, name: str) -> str:
    """Leave a database alone from now on, and return its full name. Its copies stay until they are purged or pruned."""
    servers, address = _servers(workspace), parse_url(name)
    names = (address.name,) if address else (name, SERVER_PREFIX + name)
    matches = [server for server in servers if server.name in names]
    matches = matches or [server for server in servers if server.address.database == name]
    if len(matches) != 1:
        advice = "`rollback-hooks databases list` has the names. [capture] exclude leaves out a SQLite file."
        raise NotFoundError(f"No one database on a server has that name. {advice}")
    set_choice(project_of(workspace), matches[0].name, DatabaseChoice(matches[0].address.url, is_protected=False))
    return matches[0].name


def _servers(workspace: Workspace) -> list[ServerDatabase]:
    with workspace.present() as state:
        return servers_of(workspace, state)
