"""A development database for the tests that hold for every engine."""

import shlex
import sqlite3
import sys
from contextlib import closing

USERS = """CREATE TABLE users (id integer PRIMARY KEY, name text, notes text, unused text);
CREATE TABLE sessions (key text);
INSERT INTO users (id, name, notes) WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50)
SELECT i, 'user ' || i, 'note ' || i FROM n"""
_RUNNER = "import os, sqlite3, sys; sqlite3.connect(os.environ['FILE'], timeout=20).executescript(sys.argv[1])"


class SqliteFile:
    def __init__(self, project, name):
        self.name, self.path = name, project / name
        self.path.parent.mkdir(exist_ok=True)
        self._runner = project.root.parent / "manage"
        self._runner.write_text(f'#!/bin/sh\nFILE={shlex.quote(str(self.path))} {sys.executable} -c "{_RUNNER}" "$1"')
        self._runner.chmod(0o755)

    def run(self, script):
        with closing(sqlite3.connect(self.path, timeout=20)) as connection:
            connection.executescript(script)

    def value(self, query):
        with closing(sqlite3.connect(self.path, timeout=20)) as connection:
            return connection.execute(query).fetchone()[0]

    def command(self, script):
        """A shell command that runs the script, and does not name the file."""
        return shlex.join([str(self._runner), script])


def run_sql(agent, database, script):
    """Have the agent run the script in a call, and return the call's id."""
    call = agent.bash(database.command(script))
    assert agent.ran.returncode == 0, agent.ran
    return call


def users_in(database):
    return database.value("SELECT count(*) FROM users")
