"""A real Postgres server in a scratch folder, and its databases."""

import itertools
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
import psycopg

from tests.support import peer, wait_for

PASSWORD = "Tr0ub4dor-horse"

_numbers = itertools.count(1)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    """A server that listens on a socket in `folder`, and with a `port` on loopback too. It refuses to run as root."""

    def __init__(self, folder, data, port=None):
        self.folder, self.data, self.port = folder, data, port
        self.user = {"user": 65534, "group": 65534} if os.geteuid() == 0 else {}

    def run(self, program, *arguments, check=True):
        command = [peer(program), *arguments]
        return subprocess.run(command, cwd="/", capture_output=True, text=True, check=check, **self.user).stdout.strip()

    def start(self):
        options = f"-k {self.folder} -p {self.port or 5432} -c fsync=off -c log_connections=on"
        options += f" -c listen_addresses={'127.0.0.1' if self.port else ''}"
        said = self.run("pg_ctl", "start", "-D", self.data, "-l", self.folder / "log", "-o", options, check=False)
        assert "server started" in said, (self.folder / "log").read_text()

    @property
    def pid(self):
        return int((self.data / "postmaster.pid").read_text().split()[0])

    def stop(self, mode="fast"):
        pid = self.pid
        self.run("pg_ctl", "stop", "-D", self.data, "-m", mode, check=mode == "fast")
        if mode == "fast":
            # Until init has reaped it, Postgres takes it for a running server.
            wait_for(lambda: not psutil.pid_exists(pid))

    def query(self, sql, database="postgres"):
        """Run this as the superuser."""
        return self.run("psql", "-h", self.folder, "-p", str(self.port or 5432), "-U", "u", database, "-Atqc", sql)

    def new_database(self):
        self.query(f"CREATE DATABASE {(name := f'shop{next(_numbers)}')} OWNER app")
        return PostgresDatabase(self, name)

    def connections_of_ours(self):
        """How many there have been."""
        return (self.folder / "log").read_text().count("application_name=rollback-hooks")


@contextmanager
def running_postgres():
    folder = Path(tempfile.mkdtemp(dir="/tmp"))
    server = Postgres(folder, folder / "data", free_port())
    try:
        folder.chmod(0o755)
        if server.user:
            os.chown(folder, 65534, 65534)
        server.run("initdb", "-N", "-D", server.data, "-U", "u", "-E", "UTF8", "--auth-host=scram-sha-256")
        server.start()
        server.query(f"CREATE ROLE app LOGIN CREATEDB PASSWORD '{PASSWORD}'")
        yield server
    finally:
        if (server.data / "postmaster.pid").exists():
            server.stop("immediate")
        shutil.rmtree(folder)


class PostgresDatabase:
    def __init__(self, server, database):
        self.server, self.database = server, database
        self.name = f"postgres:{database}@{server.port}"
        self.url = f"postgresql://app:{PASSWORD}@127.0.0.1:{server.port}/{database}"

    def run(self, script):
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(script)

    def value(self, query):
        with psycopg.connect(self.url) as connection:
            return connection.execute(query).fetchone()[0]

    def command(self, script, database=None):
        """A shell command that runs the script."""
        place = ["-h", str(self.server.folder), "-p", str(self.server.port), "-U", "app", database or self.database]
        return shlex.join([str(peer("psql")), *place, "-qv", "ON_ERROR_STOP=1", "-c", script])
