"""What is particular to a database on a server: whom we contact, when, and what a load has to bring back."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import psycopg
import pytest

from rollback_hooks.history.databases import servers
from rollback_hooks.workspace.databases.choices import choices_of
from tests.databases import USERS, run_sql, users_in
from tests.postgres import PASSWORD, free_port
from tests.support import NOT_ROOT, Agent, InstalledAgent, alarm, peer, question, user_settings, wait_for

OURS = "SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'rollback-hooks%'"
FORWARDER = """
import socket, sys, threading
def pipe(source, target):
    while data := source.recv(65536):
        target.sendall(data)
    target.shutdown(socket.SHUT_WR)
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print(flush=True)
while True:
    near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", int(sys.argv[2])))
    for ends in ((near, far), (far, near)):
        threading.Thread(target=pipe, args=ends).start()
"""


@pytest.fixture
def agent(repo, postgres):
    postgres.run(USERS)
    (agent := Agent(repo)).prompt()
    return agent


def warning_of(agent, command="make --version-of-nothing"):
    agent.bash(command)
    return (agent.said | agent.said_after).get("systemMessage", "")


@contextmanager
def tunnel(port, to):
    with subprocess.Popen([sys.executable, "-c", FORWARDER, str(port), str(to)], stdout=subprocess.PIPE) as forwarder:
        forwarder.stdout.readline()
        try:
            yield
        finally:
            forwarder.kill()


@pytest.fixture
def forwarded(repo, postgres, agent, monkeypatch):
    """The project reaches its database through another program's port, as it does a container's."""
    monkeypatch.setenv("PATH", f"{peer('pg_dump').parent}:{os.environ['PATH']}")
    with tunnel(port := free_port(), postgres.server.port):
        repo.write({".env": f"DATABASE_URL={postgres.url.replace(str(postgres.server.port), str(port))}\n"})
        yield f"postgresql://app@127.0.0.1:{port}/{postgres.database}"


def test_a_forwarded_port_is_not_contacted_until_it_is_added(repo, postgres, agent, forwarded):
    connections = postgres.server.connections_of_ours()
    said = warning_of(agent)
    assert said.endswith(f"run: rollback-hooks databases add {forwarded}")
    assert warning_of(agent) == warning_of(Agent(repo, "session-2")) == ""
    assert [found["protected"] for found in repo.json("databases", "list")] == [False]
    assert postgres.server.connections_of_ours() == connections
    repo.follow(said)
    assert PASSWORD not in user_settings("").with_name("databases.json").read_text()
    # The command goes round the tunnel, so it seems to mean another database.
    agent.bash(postgres.command("DELETE FROM users"), is_allowed=True)
    repo.run("undo", "--call", "--yes")
    assert users_in(postgres) == 50


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start the server as another user")
@pytest.mark.parametrize("way", ["socket", "port"])
def test_a_server_of_another_user_is_found(repo, postgres, agent, way):
    server = postgres.server
    if way == "socket":
        repo.write(
            {".env": f"PGHOST={server.folder}\nPGPORT={server.port}\nPGUSER=app\nPGDATABASE={postgres.database}"}
        )
    (found,) = repo.json("databases", "list", prefix=NOT_ROOT)
    assert found["protected"], found


def test_another_server_at_an_added_address_is_left_alone(repo, agent, forwarded):
    repo.run("databases", "add", forwarded)
    (choice,) = choices_of(repo.root).values()
    file = user_settings("").with_name("databases.json")
    file.write_text(file.read_text().replace(choice.identity, "1"))
    assert "another server answers there" in warning_of(agent)


def test_a_container_s_own_client_gets_the_password_in_its_environment(repo, postgres, agent, forwarded, tmp_path):
    """No container engine runs here. This `docker` runs the program in its place, with the port that it has inside."""
    (folder := tmp_path / "bin").mkdir()
    (folder / "docker").write_text(
        f'#!/bin/sh\necho "$@" >> {tmp_path}/arguments\nwhile [ "$1" != shop-db ]; do shift; done; shift\n'
        f'PGPORT={postgres.server.port} exec "$@"\n'
    )
    (folder / "docker").chmod(0o755)
    os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"
    repo.run("databases", "add", forwarded, "--container", "shop-db")
    agent.bash(postgres.command("DROP TABLE users"), is_allowed=True)
    repo.run("undo", "--turn", "--yes")
    arguments = (tmp_path / "arguments").read_text()
    assert (users_in(postgres), "shop-db psql" in arguments, PASSWORD in arguments) == (50, True, False)


def test_an_old_pg_dump_gets_one_line(repo, agent, forwarded, tmp_path):
    repo.run("databases", "add", forwarded)
    (folder := tmp_path / "bin").mkdir()
    (folder / "pg_dump").write_text("#!/bin/sh\necho 'pg_dump (PostgreSQL) 12.1'\n")
    (folder / "pg_dump").chmod(0o755)
    os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"
    assert "pg_dump 12 is older than its server" in warning_of(agent)
    assert warning_of(agent) == ""


def test_another_machine_is_never_looked_up(repo, monkeypatch):
    repo.write({".env": f"DATABASE_URL=postgres://app:{PASSWORD}@db.example.invalid/shop\n"})
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("it was looked up"))
    said = warning_of(Agent(repo))
    assert ("it is not on this machine" in said, PASSWORD in said) == (True, False)


def test_a_repository_cannot_add_a_database(repo, postgres, agent, forwarded):
    repo.settings(f'[databases]\nadd = ["{forwarded}"]\n')
    repo.write({".rollback/databases.json": f'{{"{repo.root}": {{"shop": {{"url": "{forwarded}"}}}}}}'})
    connections = postgres.server.connections_of_ours()
    warning_of(agent)
    assert postgres.server.connections_of_ours() == connections


def test_a_removed_database_is_not_contacted(repo, postgres, agent):
    repo.run("databases", "remove", postgres.database)
    connections = postgres.server.connections_of_ours()
    assert warning_of(agent) == ""
    assert "you have removed it" in repo.run("status").stdout
    assert postgres.server.connections_of_ours() == connections


@pytest.mark.parametrize(
    ("wrong", "said"), [("port", "its server is not running"), ("password", "password authentication failed")]
)
def test_a_problem_gets_one_line_and_blocks_nothing(repo, postgres, agent, wrong, said):
    replaced = (str(postgres.server.port), str(free_port())) if wrong == "port" else (PASSWORD, "n0t-the-password")
    repo.write({".env": f"DATABASE_URL={postgres.url.replace(*replaced)}\n"})
    (line,) = warning_of(agent, postgres.command("UPDATE users SET notes = NULL")).splitlines()
    assert (said in line, "n0t-the" in line, warning_of(agent)) == (True, False, "")
    assert "which may have changed what no checkpoint holds" in repo.run("undo", "--turn", "--yes", code=4).stderr


def test_a_missing_extra_is_named(agent, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "rollback-hooks[postgres]" in warning_of(agent)


def test_a_database_that_is_too_large_is_asked_about_before_a_visible_reset(repo, postgres, agent):
    repo.settings('[databases]\nmax_size = "1 MiB"\n')
    assert "larger than [databases] max_size" in warning_of(agent)
    for command, is_asked in (
        ("npx prisma migrate reset", True),
        ("psql -c 'TRUNCATE users'", True),
        ("psql -l", False),
    ):
        agent.prompt()
        agent.begin("Bash", {"command": command})
        assert (postgres.name in (question(agent.said) or "")) == is_asked, command


def test_a_copy_that_misses_the_deadline_is_ended_before_the_call(repo, postgres, agent, monkeypatch):
    monkeypatch.setattr(servers, "_SLOW", 0)
    repo.settings('deadline = "2s"\n')
    with psycopg.connect(postgres.url) as other:
        other.execute("LOCK users")
        agent.begin("Bash", {"command": f"dropdb {postgres.database}"})
        assert "could not be copied within the deadline" in question(agent.said)
        wait_for(lambda: postgres.value(OURS) == 0, seconds=1)
        agent.prompt()
        connections = postgres.server.connections_of_ours()
        agent.begin("Bash", {"command": "dropdb shop"})
        assert (bool(question(agent.said)), postgres.server.connections_of_ours()) == (True, connections)


def test_a_dropped_database_comes_back_with_its_settings_and_goes_again(repo, postgres, agent):
    name = postgres.database
    postgres.run(f"ALTER DATABASE {name} SET work_mem = '7MB'; REVOKE TEMP ON DATABASE {name} FROM PUBLIC")
    query = f"SELECT ARRAY(SELECT unnest(datacl)::text ORDER BY 1) FROM pg_database WHERE datname = '{name}'"
    grants = postgres.value(query)
    agent.bash(postgres.command(f"DROP DATABASE {name}", "postgres"))
    assert "dropped all the tables (50 rows) in the database" in alarm(agent.said_after)[0]
    repo.run("undo", "--turn", "--yes")
    assert (users_in(postgres), postgres.value("SHOW work_mem"), postgres.value(query)) == (50, "7MB", grants)
    repo.run("redo", "--yes")
    assert postgres.server.query(f"SELECT count(*) FROM pg_database WHERE datname = '{name}'") == "0"


def test_a_test_database_that_is_made_and_dropped_changes_nothing(repo, postgres, agent):
    scripts = (f"{verb} DATABASE test_{postgres.database}" for verb in ("CREATE", "DROP"))
    assert warning_of(agent, " && ".join(map(postgres.command, scripts))) == ""
    assert (agent.ran.returncode, repo.store.list_turns()[0].databases) == (0, [])


RICH_SCHEMA = """
CREATE SCHEMA "Billing"; CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE EXTENSION citext;
CREATE TABLE "Billing"."odd ""name" (id serial PRIMARY KEY, t citext, who int REFERENCES users, how mood,
    kind varchar(9) CHECK (kind IN ('a', 'b')), twice int GENERATED ALWAYS AS (id * 2) STORED, data json);
INSERT INTO "Billing"."odd ""name" (t, who, how, data) VALUES (E'line\\n\\\\.\\n\\\\! é', 1, 'sad', '{}');
CREATE TABLE events (at int PRIMARY KEY, text text) PARTITION BY RANGE (at);
CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (1000000);
INSERT INTO events SELECT n, md5(n::text) FROM generate_series(1, 80000) n;
CREATE VIEW names AS SELECT name FROM users; CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM users;
CREATE FUNCTION same() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER same BEFORE INSERT ON users FOR EACH ROW EXECUTE FUNCTION same();
SELECT lo_from_bytea(0, 'a large object')"""


@pytest.mark.parametrize(
    "script",
    [
        'DROP SCHEMA public, "Billing" CASCADE',
        "TRUNCATE events; CREATE TABLE later (who int REFERENCES users); ALTER TYPE mood ADD VALUE 'new'",
        "UPDATE events SET text = '' WHERE at = 5",
        "DROP VIEW names",
    ],
)
def test_every_kind_of_object_comes_back_as_it_was(repo, postgres, agent, script):
    def dump():
        server = postgres.server
        place = "-h", server.folder, "-p", str(server.port), "-U", "u", postgres.database
        return sorted(line for line in server.run("pg_dump", *place, "-O", "--restrict-key=k").splitlines())

    postgres.server.query("CREATE EXTENSION pg_buffercache", postgres.database)
    postgres.run(RICH_SCHEMA)
    if "SCHEMA" in script:
        postgres.server.query("DROP EXTENSION pg_buffercache", postgres.database)
    before = dump()
    run_sql(agent, postgres, script)
    after = dump()
    for command, expected in (("undo --turn", before), ("redo", after), ("undo --turn", before)):
        repo.run(*command.split(), "--yes")
        # Postgres spells a check anew when it reads it back, and a new schema has no comment.
        assert {line for line in set(dump()) ^ set(expected) if not re_spelled(line)} == set()


def re_spelled(line):
    return line.startswith("--") or "CHECK" in line or "SCHEMA public" in line


def test_clients_stay_connected_unless_they_idle_in_a_transaction(repo, postgres, agent):
    run_sql(agent, postgres, "DELETE FROM users")
    with psycopg.connect(postgres.url, autocommit=True) as pooled:
        (forgotten := psycopg.connect(postgres.url)).execute("SELECT * FROM users")
        repo.run("undo", "--turn", "--yes")
        assert pooled.execute("SELECT count(*) FROM users").fetchone() == (50,)
        forgotten.close()


def test_a_load_that_fails_changes_nothing_and_the_files_still_go_back(repo, postgres, agent):
    postgres.server.query("CREATE ROLE leaving; GRANT SELECT ON users TO leaving", postgres.database)
    agent.write("feature.py", "bad")
    run_sql(agent, postgres, "DELETE FROM users WHERE id > 40")
    postgres.server.query("DROP OWNED BY leaving; DROP ROLE leaving", postgres.database)
    (left,) = repo.json("undo", "--turn", "--yes", code=3)["skipped"]
    assert ('role "leaving" does not exist' in left["detail"], users_in(postgres)) == (True, 40)
    assert not (repo / "feature.py").exists()


def test_nothing_is_contacted_while_another_call_runs_and_the_alarm_follows(repo, postgres, agent):
    other = Agent(repo, "session-2")
    with other.calling("Bash", {"command": "make long"}):
        connections = postgres.server.connections_of_ours()
        run_sql(agent, postgres, "DELETE FROM users")
        assert postgres.server.connections_of_ours() == connections
    assert "deleted 50 of the 50 rows" in agent.stop()["systemMessage"]
    (left,) = repo.store.undo_turn(agent.turn_id).skipped
    repo.follow(left.detail)
    assert users_in(postgres) == 50


def test_a_call_that_only_looks_or_edits_makes_no_connection(postgres, agent):
    connections = postgres.server.connections_of_ours()
    agent.bash("cat app.py; echo more >> app.py")
    agent.write("new.py", "")
    assert postgres.server.connections_of_ours() == connections


def test_the_service_copies_between_calls_and_is_gone_before_the_next(repo, postgres, service):
    postgres.run(USERS)
    (agent := InstalledAgent(repo)).prompt()
    for number in range(3):
        with agent.calling("Bash", {"command": "./seed"}):
            wait_for(lambda: postgres.value(OURS) == 0, seconds=1)
            postgres.run(f"INSERT INTO users (id) VALUES ({100 + number})")
    with repo.internals() as workspace:
        wait_for(lambda: (seen := workspace.store.databases.seen(postgres.name)).tables == seen.tables_of_copy)


def test_one_changed_row_adds_under_a_hundredth_of_a_dump(repo, postgres, agent):
    postgres.run("CREATE TABLE log AS SELECT n, md5(n::text) a, md5(n || 'b') b FROM generate_series(1, 140000) n")
    run_sql(agent, postgres, "UPDATE log SET a = '' WHERE n = 70000")
    with repo.internals() as workspace:
        store = workspace.store
        size = sum(store.objects.stored_sizes().values())
        agent.bash("make --version-of-nothing")
        dump = store.objects.size_of(store.databases.seen(postgres.name).copy)
        assert 0 < sum(store.objects.stored_sizes().values()) - size < dump / 100


def test_copies_follow_gc_verify_purge_and_pruning(repo, postgres, agent):
    def stored():
        with repo.internals() as workspace:
            objects = workspace.store.objects
            return [digest for digest in objects.all_digests() if b"note 7" in objects.read(digest)]

    run_sql(agent, postgres, "DELETE FROM users")
    repo.run("gc")
    (digest,) = stored()
    with repo.database() as store:
        store.execute("UPDATE objects SET data = x'00' WHERE digest = ?", [digest])
    assert [damage.path for damage in repo.store.verify().damaged] == [postgres.name]
    assert "hash-mismatch" in repo.run("undo", "--turn", "--yes", code=1).stderr
    assert repo.json("purge", postgres.name, "--yes")["paths"] == [postgres.name]
    assert (stored(), repo.store.verify().ok) == ([], True)
    postgres.run("INSERT INTO users (id, notes) VALUES (7, 'note 7')")
    run_sql(agent, postgres, "DELETE FROM users")
    agent.write("app.py", "later")
    agent.bash("make --version-of-nothing")
    repo.store.delete_checkpoint(repo.store.list_checkpoints()[-1].id)
    repo.store.prune_checkpoints(keep_last=1)
    repo.run("gc")
    assert stored() == []


def test_a_full_store_gives_up_old_copies_before_any_checkpoint(repo, postgres, agent):
    calls = []
    for _ in range(4):
        script = "DROP TABLE IF EXISTS log; CREATE TABLE log AS SELECT gen_random_uuid() FROM generate_series(1, 30000)"
        calls.append(run_sql(agent, postgres, script))
        agent.write("app.py", str(time.time()))
    checkpoints = repo.store.checkpoint_count()
    repo.settings('[retention]\nmax_size = "1.7 MiB"\n')
    repo.save()
    assert repo.store.checkpoint_count() == checkpoints + 1
    assert "given up for space" in repo.run("undo", "--call", calls[1], "--databases", "--yes", code=4).stderr
    repo.run("undo", "--call", calls[-1], "--yes")


def test_the_password_is_in_no_command_line_log_or_report(repo, postgres, agent, tmp_path, monkeypatch):
    commands, start = [], subprocess.Popen.__init__
    monkeypatch.setattr(
        subprocess.Popen, "__init__", lambda self, c, **more: (commands.append(c), start(self, c, **more))[1]
    )
    agent.bash(f"{peer('psql')} {postgres.url} -c 'DELETE FROM users'; echo more > app.py")
    repo.store.undo_turn()
    repo.run("report", "--output", page := tmp_path / "report.html")
    said = [str(commands), str(agent.said_after), repo.log, page.read_text(), repo.run("status", "--json").stdout]
    said[0] = str([command for command in commands if command[0] != "sh"])
    said += [repo.run(*command).stdout for command in (["list"], ["history", "app.py"], ["search", "psql"])]
    assert "pg_dump" in said[0]
    assert [text for text in said if PASSWORD in text] == []
