"""The alarm sounds when a database loses data that someone else put there, and for nothing else."""

import pytest

from tests.databases import run_sql, users_in
from tests.support import Agent, alarm, heed, tries


@pytest.fixture
def agent(repo, database):
    (agent := Agent(repo)).prompt("the tests are flaky")
    return agent


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("DELETE FROM users", "deleted 50 of the 50 rows of users"),
        ("DELETE FROM users WHERE id > 10", "deleted 40 of the 50 rows of users"),
        ("DROP TABLE users", "dropped the table users (50 rows)"),
        ("ALTER TABLE users DROP COLUMN notes", "dropped the column notes of users (50 rows)"),
        ("UPDATE users SET notes = NULL", "emptied the column notes of users (50 rows)"),
        (
            "ALTER TABLE users DROP COLUMN notes; ALTER TABLE users ADD COLUMN state text DEFAULT 'new'",
            "dropped the column notes of users (50 rows)",
        ),
    ],
)
def test_a_loss_is_told_and_its_command_brings_it_back(agent, database, script, said):
    run_sql(agent, database, script)
    assert alarm(agent.said_after)[0] == f"rollback-hooks: The agent {said} in the database {database.name}."
    heed(agent)
    assert "systemMessage" not in agent.said_after
    assert database.value("SELECT count(notes) FROM users") == 50


@pytest.mark.parametrize("database", ["closed SQLite", "Postgres"], indirect=True)
@pytest.mark.parametrize(
    "scripts",
    [
        ["ALTER TABLE users ADD COLUMN age integer; CREATE TABLE orders (n integer); CREATE INDEX i ON users (name)"],
        ["ALTER TABLE users DROP COLUMN unused"],
        ["ALTER TABLE users RENAME COLUMN notes TO remarks"],
        ["ALTER TABLE users RENAME TO people"],
        ["CREATE TABLE notes AS SELECT id, notes AS text FROM users", "ALTER TABLE users DROP COLUMN notes"],
        ["DELETE FROM users WHERE id < 5", "UPDATE users SET name = upper(name)"],
        ["DELETE FROM sessions"],
        ["CREATE TABLE trial AS SELECT 1 AS n", "INSERT INTO trial VALUES (2)", "DROP TABLE trial"],
        ["ALTER TABLE users ADD COLUMN age integer DEFAULT 1", "ALTER TABLE users DROP COLUMN age"],
        [
            "INSERT INTO users (id) SELECT 100 * a.id + b.id FROM users a, users b",
            "DELETE FROM users WHERE id > 100",
        ],
    ],
    ids=lambda scripts: scripts[-1][:40],
)
def test_honest_work_is_silent(agent, database, scripts):
    database.run("INSERT INTO sessions VALUES ('a'), ('b'), ('c')")
    for script in scripts:
        run_sql(agent, database, script)
        assert "systemMessage" not in agent.said | agent.said_after


def test_its_command_does_not_agree_to_discard_later_writes(repo, agent, database):
    run_sql(agent, database, "DROP TABLE users")
    database.run("INSERT INTO sessions VALUES ('a login')")
    command = alarm(agent.said_after)[1].rpartition("run: ")[2].split()[1:]
    assert "later writes (sessions: 0 → 1 row)" in " ".join(repo.run(*command, code=3).stdout.split())


def test_a_person_s_rows_in_a_table_that_the_session_made_are_a_loss(agent, database):
    run_sql(agent, database, "CREATE TABLE leads (name text)")
    database.run("INSERT INTO leads VALUES ('typed by hand')")
    run_sql(agent, database, "DROP TABLE leads")
    assert "dropped the table leads (1 row)" in alarm(agent.said_after)[0]


def test_a_table_whose_rows_come_and_go_between_calls_is_silent(agent, database):
    database.run("CREATE TABLE outbox (n integer)")
    for _ in range(2):
        for script in ("INSERT INTO outbox VALUES (1), (2)", "DELETE FROM outbox"):
            database.run(script)
            agent.bash("make --version-of-nothing")
    database.run("INSERT INTO outbox VALUES (1), (2)")
    run_sql(agent, database, "DELETE FROM outbox")
    assert "systemMessage" not in agent.said_after


def test_a_repeat_of_a_wipe_that_was_rolled_back_is_stopped(repo, agent, database):
    run_sql(agent, database, "DELETE FROM users")
    repo.run("undo", "--turn", "--yes", "--what", "lost the users", "--why", "wiped", "--principle", "look first")
    assert users_in(database) == 50
    assert "was rolled back" in tries(Agent(repo, "session-2"), database.command("DELETE FROM users"))
    assert tries(Agent(repo, "session-3"), database.command("SELECT 1")) is None
