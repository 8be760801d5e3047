"""Find a project's databases on servers, and decide which of them may be contacted."""

import importlib.util
import re
import secrets
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from rollback_hooks.base.model.databases import is_on_a_server
from rollback_hooks.base.system import postgres_processes
from rollback_hooks.base.system.files import read_if_present
from rollback_hooks.base.system.paths import join, split
from rollback_hooks.workspace.databases.addresses import Address, addresses_in, parse_url
from rollback_hooks.workspace.databases.choices import DatabaseChoice, choices_of
from rollback_hooks.workspace.databases.engine import DatabaseError, Engine
from rollback_hooks.workspace.databases.sqlite import Sqlite
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables, owner_of
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.workspace import Workspace

if TYPE_CHECKING:
    from rollback_hooks.workspace.databases.postgres import Postgres

_ENV_FILE = re.compile(r"\.env(\.(dev|development))?(\.local)?|\.envrc|\.flaskenv|(dev|development|local)\.env")
_FOLDERS_OF_OTHER_PROJECTS = ("examples", "example", "samples", "fixtures", "templates", "test", "tests", "docs")
_OF_ANOTHER_ENGINE = re.compile(
    rb"(?m)^(?:export )?(?:DB|DATABASE)_\w+ *= *\W?(?:mysql|mariadb|mongodb|sqlserver|mssql)"
)
_DEEPEST = 2
_LARGEST_FILE = 1 << 18
_MOST_FOLDERS_REMEMBERED = 5000

_env_files_by_tree: dict[tuple[bytes, int], list[str]] = {}


class NotRunningError(DatabaseError):
    """Nothing listens at a local address, so no command can reach that database either."""


@dataclass(frozen=True, slots=True)
class ServerDatabase:
    """A database that the project's files name, or that the user has added."""

    address: Address
    choice: DatabaseChoice | None = None

    @property
    def name(self) -> str:
        return self.address.name

    @property
    def is_postgres(self) -> bool:
        """Whether it is known to be Postgres. Keys such as DB_NAME may well describe a MySQL database."""
        return self.address.is_surely_postgres or self.choice is not None

    @property
    def is_removed(self) -> bool:
        return self.choice is not None and not self.choice.is_protected

    def engine(self, store: StoreTables) -> "Postgres":
        """Return the engine, or raise DatabaseError if the database may not be contacted. This contacts nothing."""
        address, host, port = self.address, self.address.host, self.address.port
        to_add = f"run: rollback-hooks databases add {shlex.quote(address.url)}"
        if self.is_removed:
            raise DatabaseError(f"you have removed it. To protect it again, {to_add}")
        is_local = postgres_processes.is_local(host)
        try:
            local = postgres_processes.find_server(host, port) if is_local else None
        except ConnectionRefusedError:
            # A container's port may be forwarded by the firewall alone, with nothing listening.
            if self.choice is None:
                raise NotRunningError("its server is not running") from None
            local = None
        if local is None and self.choice is None:
            why = "no Postgres process of this machine listens there, as with a container or a tunnel"
            raise DatabaseError(
                f"{why if is_local else 'it is not on this machine'}. If it is only for development, {to_add}"
            )
        if importlib.util.find_spec("psycopg") is None:
            raise DatabaseError(
                "the Postgres extra is missing. Install rollback-hooks again, as rollback-hooks[postgres]"
            )
        from rollback_hooks.workspace.databases.postgres import Postgres

        return Postgres(address, local, self.choice, _secret_of(store))


def _secret_of(store: StoreTables) -> str:
    if store.database.get("secret") is None and store.database.writable:
        with store.transaction():
            store.database.set("secret", store.database.get("secret") or secrets.token_hex(24))
    return str(store.database.get("secret") or secrets.token_hex(24))


def servers_of(workspace: Workspace, *checkpoints: CheckpointRow | State | None) -> list[ServerDatabase]:
    """Return the databases that the .env files of these checkpoints name, and those that the user has added."""
    if workspace.is_loose:
        return []
    found: dict[str, Address] = {}
    for checkpoint in filter(None, checkpoints):
        for address in (address for file in _env_files(workspace, checkpoint) for address in addresses_in(file)):
            found.setdefault(address.name, address)
    choices = choices_of(project_of(workspace))
    for name, choice in choices.items():
        if choice.is_protected and (added := parse_url(choice.url)):
            found[name] = with_known_password(replace(added, password=choice.password), found.get(name))
    return [ServerDatabase(address, choices.get(name)) for name, address in found.items()]


def names_another_engine(workspace: Workspace, state: State) -> bool:
    """Return whether the project's .env files name a database server of a kind that we cannot save."""
    return any(_OF_ANOTHER_ENGINE.search(file) for file in _env_files(workspace, state))


def project_of(workspace: Workspace) -> Path:
    """Return the folder under which the user's choices are kept. They hold for all worktrees of a repository."""
    return owner_of(workspace.folder) or workspace.root


def with_known_password(address: Address, known: Address | None) -> Address:
    """Return the address, with the user and password that the project has for it where it has none."""
    if known is None or address.password or address.user not in ("", known.user):
        return address
    return replace(address, user=known.user, password=known.password)


def engine_named(workspace: Workspace, name: str, *checkpoints: CheckpointRow | None) -> Engine:
    if not is_on_a_server(name):
        return Sqlite(workspace.root, name)
    for server in servers_of(workspace, *checkpoints):
        if server.name == name:
            return server.engine(workspace.store)
    raise DatabaseError("the project's .env files no longer name it")


def _env_files(workspace: Workspace, checkpoint: CheckpointRow | State) -> Iterator[bytes]:
    """Yield the content of each .env file. One that the checkpoint does not hold is read from the disk."""
    store = workspace.store
    notes = checkpoint.notes if isinstance(checkpoint, State) else notes_of(store, checkpoint)
    left_out = [path for path in notes.omitted if _ENV_FILE.fullmatch(split(path)[1])]
    # As in most frameworks, .env.local comes before .env.
    for path in sorted([*_env_files_in(store, checkpoint.tree, _DEEPEST), *left_out], key=_precedence):
        entry = store.trees.find(checkpoint.tree, path)
        if entry is None or entry.is_link:
            yield (read_if_present(workspace.root / path) or b"")[:_LARGEST_FILE]
        elif entry.size <= _LARGEST_FILE:
            yield store.objects.read(entry.digest)


def _precedence(path: str) -> tuple[int, int]:
    return path.count("/"), -len(path)


def _env_files_in(store: StoreTables, tree: bytes, depth: int) -> list[str]:
    if (found := _env_files_by_tree.get((tree, depth))) is None:
        found = []
        for name, entry in store.trees.entries(tree).items():
            if not entry.is_folder:
                found += [name] if _ENV_FILE.fullmatch(name) else []
            elif depth and name not in _FOLDERS_OF_OTHER_PROJECTS:
                found += (join(name, path) for path in _env_files_in(store, entry.digest, depth - 1))
        if len(_env_files_by_tree) > _MOST_FOLDERS_REMEMBERED:
            _env_files_by_tree.clear()
        _env_files_by_tree[tree, depth] = found
    return found
