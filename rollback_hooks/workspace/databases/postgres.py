"""The engine for a Postgres database. psycopg reads its tables, and the server's own programs copy and load it."""

import os
import socket
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

import psycopg
from psycopg import sql

from rollback_hooks.base.strings import shorten
from rollback_hooks.base.system.postgres_processes import LocalServer
from rollback_hooks.workspace.databases import postgres_dumps
from rollback_hooks.workspace.databases.addresses import Address
from rollback_hooks.workspace.databases.choices import DatabaseChoice
from rollback_hooks.workspace.databases.engine import DatabaseError, Snapshot
from rollback_hooks.workspace.databases.postgres_programs import Programs
from rollback_hooks.workspace.databases.postgres_tables import tables_in, user_tables
from rollback_hooks.workspace.databases.tables import Tables
from rollback_hooks.workspace.store.objects import Packed, pack_chunks

Connection = psycopg.Connection[tuple[Any, ...]]

_CONNECT_TIMEOUT_SECONDS = 2
_MAINTENANCE_DATABASE = "postgres"
_IDENTITY = "(SELECT system_identifier::text FROM pg_catalog.pg_control_system())"
_END_OUR_OTHER_SESSIONS = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE application_name = %s AND datname = %s AND pid <> pg_backend_pid()"""
_END_IDLE_BLOCKERS = """SELECT pg_terminate_backend(blocker.pid) FROM pg_stat_activity ours, pg_stat_activity blocker
WHERE ours.application_name = %s AND ours.datname = %s AND blocker.pid = ANY(pg_blocking_pids(ours.pid))
AND (blocker.state LIKE 'idle%%' OR blocker.application_name = ours.application_name)"""
_EXTENSIONS_OF_OTHERS = "SELECT quote_ident(extname) FROM pg_extension WHERE NOT pg_has_role(extowner, 'USAGE')"


class Postgres:
    def __init__(self, address: Address, local: LocalServer | None, choice: DatabaseChoice | None, secret: str) -> None:
        """Without the user's `choice`, the other end has to prove that it is the `local` server."""
        self.name = address.name
        self._address = address
        self._choice = choice
        self._secret = secret
        self._application = f"rollback-hooks {secret[:6]}"
        host = local.host if local else address.host
        self._parameters = {
            "host": host if host.startswith("/") else address.host,
            # An empty value keeps PGHOSTADDR from sending the connection elsewhere.
            "hostaddr": host if local and not host.startswith("/") else "",
            "port": str(address.port),
            "application_name": self._application,
            "connect_timeout": str(_CONNECT_TIMEOUT_SECONDS),
            "sslmode": address.sslmode or ("allow" if local else "prefer"),
            "gssencmode": "disable",
            **({"user": address.user} if address.user else {}),
            **({"password": address.password} if address.password else {}),
        }
        self._programs = Programs(
            self._parameters, local.programs if local else None, choice.container if choice else ""
        )

    @contextmanager
    def _connected(self) -> Iterator[tuple[Connection, bool]]:
        """Yield a connection, and whether the database exists. If it does not, the connection is to its server."""
        try:
            try:
                connection, exists = self._connect(self._address.database), True
            except psycopg.OperationalError as error:
                connection, exists = self._connect_if_absent(error), False
            try:
                self._check_the_server(connection)
                yield connection, exists
            finally:
                connection.close()
        except psycopg.Error as error:
            raise DatabaseError(self._explain(error)) from None
        except DatabaseError as error:
            error.args = (self._without_password(str(error)),)
            raise

    def _connect(self, database: str) -> Connection:
        options = "-c search_path=pg_catalog -c lock_timeout=3s -c row_security=off -c statement_timeout=0"
        parameters: dict[str, Any] = self._parameters | {"dbname": database, "options": options}
        return psycopg.connect(autocommit=True, client_encoding="UTF8", prepare_threshold=None, **parameters)

    def _connect_if_absent(self, error: psycopg.OperationalError) -> Connection:
        """Return a connection to the server if it lacks the database. A failure to connect has no code to tell by."""
        with suppress(psycopg.OperationalError):
            if not isinstance(error, psycopg.errors.ConnectionTimeout):
                connection = self._connect(_MAINTENANCE_DATABASE)
                if not connection.execute(
                    "SELECT FROM pg_database WHERE datname = %s", [self._address.database]
                ).rowcount:
                    return connection
                connection.close()
        raise error

    def _check_the_server(self, connection: Connection) -> None:
        if self._choice is None and self._parameters["hostaddr"]:
            with socket.socket(fileno=os.dup(connection.fileno())) as ours:
                if _value(connection, "SELECT inet_client_port()") != ours.getsockname()[1]:
                    raise DatabaseError("the connection goes through a tunnel or a proxy")
        elif self._choice and self._choice.identity not in ("", _value(connection, f"SELECT {_IDENTITY}")):
            raise DatabaseError(
                "another server answers there than the one that you added. If this one is only for development, "
                f"run: rollback-hooks databases add {self._address.url}"
            )

    def _explain(self, error: psycopg.Error) -> str:
        first_line = str(error).partition("\n")[0]
        return self._without_password(shorten(first_line.rpartition("FATAL:")[2].rpartition("failed: ")[2], 200))

    def _without_password(self, text: str) -> str:
        address = self._address
        is_secret = address.password not in ("", address.user, address.database, "password", "postgres")
        return text.replace(address.password, "•••") if is_secret else text

    def identity(self) -> str:
        with self._connected() as (connection, _):
            return str(_value(connection, f"SELECT {_IDENTITY}"))

    def check_programs(self) -> None:
        with self._connected() as (connection, _):
            self._programs.check(connection.info.server_version // 10000)

    def interrupt(self) -> None:
        """End every connection and dump of this store's, in whichever process."""
        with suppress(DatabaseError), self._connected() as (connection, _):
            connection.execute(_END_OUR_OTHER_SESSIONS, [self._application, self._address.database])

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        with self._connected() as (connection, exists):
            yield _Snapshot(connection, self._dump) if exists else _Absent()

    def _dump(self, connection: Connection) -> Iterator[bytes]:
        self._programs.check(connection.info.server_version // 10000)
        exported = _value(connection, "SELECT pg_export_snapshot()")
        return postgres_dumps.dump(self._programs, self._address.database, exported, self._secret)

    def load(self, copy: Iterator[bytes], when_locked: Callable[[], None]) -> None:
        creation, content = postgres_dumps.split(copy)
        database = self._address.database
        with self._connected() as (connection, exists):
            if not creation or not exists:
                when_locked()
            if creation and not exists:
                self._programs.run_script(_MAINTENANCE_DATABASE, creation)
            elif not creation and exists:
                connection.close()
                with self._connect(_MAINTENANCE_DATABASE) as server:
                    server.execute(sql.SQL("DROP DATABASE {} WITH (FORCE)").format(sql.Identifier(database)))
        if creation:
            self._replace_content(content, when_locked if exists else lambda: None)

    def _replace_content(self, content: Iterator[bytes], when_locked: Callable[[], None]) -> None:
        """Empty the database and fill it, in one transaction. Unlike a swap of databases, this drops no connection."""
        database = self._address.database
        with self._connected() as (connection, _):

            def end_blockers() -> None:
                with suppress(psycopg.Error):
                    connection.execute(_END_IDLE_BLOCKERS, [self._application, database])

            identity = _value(connection, f"SELECT {_IDENTITY}")
            tables = [table.identifier for table in user_tables(connection)]
            extensions = [name for (name,) in connection.execute(_EXTENSIONS_OF_OTHERS)]
            has_public = _value(connection, "SELECT to_regnamespace('public') IS NOT NULL")
            with self._programs.transaction(database, while_waiting=end_blockers) as psql:
                # A container's own client might reach another server than we do.
                psql.run(f"DO $$ BEGIN ASSERT {_IDENTITY} = '{identity}', 'it is another server'; END $$;")
                psql.run(f"LOCK {', '.join(tables)} IN EXCLUSIVE MODE;" if tables else "")
                when_locked()
                emptying = postgres_dumps.statements_to_empty(self._programs, database, extensions)
                emptying += b"" if has_public else b"CREATE SCHEMA public;\n"
                psql.feed(chain([emptying], postgres_dumps.for_one_transaction(content, extensions)))


def _value(connection: Connection, query: str) -> Any:
    return connection.execute(query).fetchall()[0][0]


class _Snapshot:
    def __init__(self, connection: Connection, dump: Callable[[Connection], Iterator[bytes]]) -> None:
        self._connection = connection
        self._dump = dump
        connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        # This also moves with a write to any other database of the server. The statistics would lag.
        self.version = str(connection.execute("SELECT txid_current_snapshot(), pg_postmaster_start_time()").fetchone())

    def size(self) -> int:
        return int(_value(self._connection, "SELECT pg_database_size(current_database())"))

    def tables(self, known: Tables) -> Tables:
        return tables_in(self._connection, known)

    def copy(self, stored: Container[bytes]) -> Iterator[Packed]:
        return pack_chunks(self._dump(self._connection), stored)


class _Absent:
    version = "absent"

    def size(self) -> int:
        return 0

    def tables(self, known: Tables) -> Tables:
        return {}

    def copy(self, stored: Container[bytes]) -> Iterator[Packed]:
        return pack_chunks(())
