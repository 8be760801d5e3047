"""A development database comes back with the code, in each engine."""

import os
import signal
import subprocess
import sys

import pytest

from rollback_hooks import TableChange
from tests.databases import USERS, SqliteFile, run_sql, users_in
from tests.support import FLAGS, Agent, context, on_a_terminal

DROP_NOTES = "ALTER TABLE users DROP COLUMN notes"
LOG_IN = "INSERT INTO sessions VALUES ('a login')"


@pytest.fixture
def agent(repo, database):
    """An agent whose last turn has written a migration and run it."""
    agent = Agent(repo)
    agent.prompt("write the feature")
    agent.write("feature.py", "good")
    agent.prompt("tidy the users")
    agent.write("migration.py", "drops notes")
    run_sql(agent, database, DROP_NOTES)
    agent.stop()
    return agent


def has_notes(database):
    return database.value("SELECT count(*) FROM users WHERE users.notes = 'note 7'") == 1


def lacks_notes(database):
    with pytest.raises(Exception, match=r"no such column|does not exist"):
        has_notes(database)
    return True


def test_it_comes_back_with_the_files_and_goes_again_with_redo(repo, database, agent):
    for _ in range(2):
        done = repo.json("undo", "--turn", "--yes")
        assert [(found["name"], found["discarded"]) for found in done["databases"]] == [(database.name, [])]
        assert (has_notes(database), (repo / "migration.py").exists()) == (True, False)
        assert (repo.store.list_turns()[0].undone, database.name in repo.log) == (True, True)
        assert "users: dropped the column notes, 50 rows" in repo.run("redo", "--yes").stdout
        assert (lacks_notes(database), (repo / "migration.py").exists()) == (True, True)
    assert repo.store.verify().ok


def test_turns_diff_and_the_report_name_the_tables(repo, database, agent, tmp_path):
    (change,) = repo.store.list_turns()[0].databases
    assert (change.name, change.tables) == (database.name, [TableChange("users", "altered", 50, 50, [], ["notes"])])
    repo.run("report", "--output", page := tmp_path / "report.html")
    patch = repo.run("diff", "--patch")
    for text in (repo.run("turns").stdout, repo.run("diff").stdout, patch.stdout + patch.stderr, page.read_text()):
        assert "users: dropped the column notes, 50 rows" in text
        assert "binary" not in text


def test_later_writes_keep_it_until_they_are_given_up_and_redo_brings_them_back(repo, database, agent):
    database.run(LOG_IN)
    (left,) = repo.json("undo", "--turn", "--yes", code=3)["skipped"]
    assert (left["path"], left["reason"]) == (database.name, "later-writes")
    assert "sessions: 0 → 1 row" in left["detail"]
    assert (lacks_notes(database), (repo / "migration.py").exists()) == (True, False)
    assert repo.store.list_turns()[0].partly_undone
    assert "These later writes go with it: sessions: 0 → 1 row" in repo.follow(left["detail"]).stdout
    assert (has_notes(database), database.value("SELECT count(*) FROM sessions")) == (True, 0)
    assert repo.store.list_turns()[0].undone
    (files,) = repo.store.redo().skipped
    assert (lacks_notes(database), database.value("SELECT key FROM sessions")) == (True, "a login")
    repo.follow(files.detail)
    assert (repo / "migration.py").exists()


def test_the_option_without_an_id_means_the_turn_whose_database_was_left(repo, database, agent):
    database.run(LOG_IN)
    repo.store.undo_turn()
    repo.store.undo_turn(databases=True)
    assert (has_notes(database), repo.read("feature.py")) == (True, "good")


def test_a_turn_of_which_nothing_came_back_is_still_the_last(repo, database, agent):
    agent.prompt("remove some users")
    run_sql(agent, database, "DELETE FROM users WHERE id > 40")
    database.run(LOG_IN)
    for _ in range(2):
        assert repo.json("undo", "--turn", "--yes", "--force", code=3)["changed"] == []


@pytest.mark.parametrize(("answer", "code"), [("y", 0), ("n", 3)])
def test_a_person_is_asked_about_later_writes(repo, database, agent, answer, code):
    database.run(LOG_IN)
    exit_code, screen = on_a_terminal(repo, "undo", "--turn", "--no-fault", typed=f"{answer}\ny\n")
    assert "would discard later writes (sessions: 0 → 1 row)" in screen
    assert (exit_code, has_notes(database) if answer == "y" else lacks_notes(database)) == (code, True)


def test_redo_asks_about_what_was_written_since_the_undo(repo, database, agent):
    repo.store.undo_turn()
    database.run(LOG_IN)
    (left,) = repo.json("redo", "--yes", code=3)["skipped"]
    assert has_notes(database)
    repo.follow(left["detail"])
    assert lacks_notes(database)


def test_turn_after_turn_goes_back_and_a_change_in_place_too(repo, database, agent):
    agent.prompt("rename the users")
    run_sql(agent, database, "UPDATE users SET name = 'nobody'")
    repo.run("undo", "--turn", "--yes")
    assert database.value("SELECT name FROM users WHERE id = 3") == "user 3"
    repo.run("undo", "--turn", "--yes")
    assert has_notes(database)


def test_a_write_between_two_calls_of_the_turn_is_a_later_write(repo, database):
    (agent := Agent(repo)).prompt()
    run_sql(agent, database, "DELETE FROM users WHERE id = 1")
    database.run("INSERT INTO users (id) VALUES (100)")
    run_sql(agent, database, "DELETE FROM users WHERE id = 2")
    assert [left.reason for left in repo.store.undo_turn().skipped] == ["later-writes"]
    assert users_in(database) == 49


def test_a_server_s_own_writes_during_a_turn_are_named_and_stay(repo, database):
    (agent := Agent(repo)).prompt()
    agent.write("feature.py", "bad")
    with agent.calling("Bash", {"command": "pytest"}):
        database.run(LOG_IN)
    database.run(LOG_IN)
    (note,) = [note for note in repo.json("undo", "--turn", "--yes")["warnings"] if database.name in note]
    assert database.value("SELECT count(*) FROM sessions") == 2
    repo.follow(note)
    assert database.value("SELECT count(*) FROM sessions") == 0


@pytest.mark.parametrize("script", ["DELETE FROM users WHERE id = 1", "UPDATE users SET name = ''"])
def test_a_table_that_a_person_often_writes_to_still_comes_back(repo, database, script):
    (agent := Agent(repo)).prompt()
    for number in range(4):
        database.run(f"INSERT INTO users (id) VALUES ({100 + number})")
        agent.bash("make --version-of-nothing")
    run_sql(agent, database, script)
    assert [change.name for change in repo.store.list_turns()[0].databases] == [database.name]
    repo.run("undo", "--call", "--yes")
    assert database.value("SELECT name FROM users WHERE id = 1") == "user 1"


def test_many_rows_are_the_call_s_even_if_a_person_adds_one_later(repo, database):
    (agent := Agent(repo)).prompt()
    run_sql(agent, database, "INSERT INTO users (id) SELECT 100 * a.id + b.id FROM users a, users b")
    database.run("INSERT INTO users (id) VALUES (99)")
    assert [left.reason for left in repo.store.undo_turn().skipped] == ["later-writes"]


def test_rows_from_a_test_run_go_back_with_a_word_on_their_author(repo, database):
    (agent := Agent(repo)).prompt()
    with agent.calling("Bash", {"command": "pytest"}):
        database.run("INSERT INTO users (id) VALUES (99)")
    assert "The author is uncertain" in " ".join(repo.store.undo_turn().warnings)
    assert users_in(database) == 50


def test_a_migration_in_the_background_is_not_left_behind_in_silence(repo, database):
    (agent := Agent(repo)).prompt()
    agent.write("migration.py", "drops notes")
    with agent.calling("Bash", {"command": "./migrate &"}):
        pass
    database.run(DROP_NOTES)
    (left,) = repo.json("undo", "--turn", "--yes", code=3)["skipped"]
    repo.follow(left["detail"])
    assert has_notes(database)


def test_a_call_in_a_worktree_that_shares_the_database(repo, postgres, worktree):
    postgres.run(USERS)
    worktree.write({".env": repo.read(".env")})
    (agent := Agent(repo)).prompt()
    agent.bash(f"cd {worktree.root} && {postgres.command(DROP_NOTES)}")
    assert agent.said_after["systemMessage"].count("dropped the column") == 1
    repo.run("undo", "--turn", "--yes")
    assert has_notes(postgres)


def test_an_agent_s_undo_is_not_that_call_s_own_work(repo, database):
    (agent := Agent(repo)).prompt()
    call = run_sql(agent, database, "CREATE TABLE extra AS SELECT 1 AS n")
    agent.bash(f"rollback-hooks undo --call {call} --yes {' '.join(map(repr, FLAGS))} && make --version-of-nothing")
    assert "extra: dropped" in agent.ran.stdout
    assert "systemMessage" not in agent.said_after
    assert repo.store.list_turns()[0].undone


def test_a_call_that_was_killed_can_be_taken_back(repo, database):
    (agent := Agent(repo)).prompt()
    agent.begin("Bash", {"command": "./migrate"})
    database.run("DELETE FROM users")
    repo.store.undo_turn(databases=True)
    assert users_in(database) == 50


def test_a_return_to_a_checkpoint_takes_it_along_if_asked(repo, database, agent):
    before = repo.store.list_checkpoints()[-1].id
    repo.run("revert", before, "--databases", "--yes")
    assert has_notes(database)
    repo.store.redo()
    assert lacks_notes(database)


KILLED_UNDO = """
import os, signal
from rollback_hooks import Store
from rollback_hooks.restore import databases
from rollback_hooks.workspace.databases import postgres, sqlite
def die(*_): os.killpg(0, signal.SIGKILL)
for engine in (postgres.Postgres, sqlite.Sqlite):
    def load(self, copy, when_locked, real=engine.load, moment=os.environ["MOMENT"]):
        if moment == "before the load": die()
        real(self, copy, lambda: (when_locked(), moment == "under the lock" and die()))
        die()
    engine.load = load
Store(".").undo_turn(no_fault=True)
"""


@pytest.mark.parametrize("database", ["open SQLite", "Postgres"], indirect=True)
@pytest.mark.parametrize("moment", ["before the load", "under the lock", "after the load"])
def test_a_kill_leaves_the_old_database_or_the_new_and_the_next_command_finishes(repo, database, agent, moment):
    command, environment = [sys.executable, "-c", KILLED_UNDO], os.environ | {"MOMENT": moment}
    assert subprocess.run(command, cwd=repo.root, env=environment, start_new_session=True).returncode == -signal.SIGKILL
    assert has_notes(database) if moment == "after the load" else lacks_notes(database)
    assert "Finished the interrupted restore" in (finished := repo.run("turns").stderr)
    assert ("Left alone" in finished, has_notes(database)) == (False, True)
    repo.store.redo()
    assert lacks_notes(database)


@pytest.mark.parametrize("database", ["open SQLite", "Postgres"], indirect=True)
def test_a_write_just_before_the_load_is_not_discarded(repo, database, agent, monkeypatch):
    from rollback_hooks.restore import journal

    write = journal.write
    monkeypatch.setattr(journal, "write", lambda *arguments: (database.run(LOG_IN), write(*arguments))[1])
    result = repo.store.undo_turn()
    assert ([left.reason for left in result.skipped], result.databases) == (["database"], [])
    assert database.value("SELECT count(*) FROM sessions") == 1
    monkeypatch.setattr(journal, "write", write)
    repo.store.undo_turn(databases=True)
    assert has_notes(database)


def test_a_closed_file_that_git_tracks_comes_back_byte_for_byte(repo):
    (fixture := SqliteFile(repo, "fixture.db")).run(USERS)
    repo.sh("git add -A && git commit -qm fixture")
    (agent := Agent(repo)).prompt()
    run_sql(agent, fixture, "DELETE FROM users")
    assert "systemMessage" not in agent.said_after
    repo.store.undo_turn(no_fault=True)
    assert repo.sh("git status --short") == ""


def test_a_file_that_one_call_deletes_and_the_next_makes_anew(repo):
    (database := SqliteFile(repo, "data/dev.db")).run(USERS)
    (agent := Agent(repo)).prompt()
    agent.bash("rm data/dev.db")
    run_sql(agent, database, "CREATE TABLE users (id)")
    repo.run("undo", "--turn", "--yes")
    assert users_in(database) == 50


def test_a_session_in_another_root_hears_the_server_s_database_by_its_name(repo, postgres, app):
    postgres.run(USERS)
    (theirs := Agent(repo, "theirs")).prompt()
    theirs.bash("ls")
    (agent := Agent(app)).prompt()
    agent.write("note.md", "dropping the notes")
    agent.cwd = repo.root
    run_sql(agent, postgres, DROP_NOTES)
    app.run("undo", "--turn", "--yes", "--no-fault")
    assert f"rely on them: {postgres.name}." in context(theirs.prompt())


def test_an_undo_says_that_its_copy_is_from_before_a_permission_prompt(repo, database):
    (agent := Agent(repo)).prompt()
    call = agent.begin("Bash", {"command": database.command(DROP_NOTES)})
    agent.send("PermissionRequest", **call)
    database.run(DROP_NOTES)
    agent.send("PostToolUse", **call)
    assert "during that wait may not be in the copy" in " ".join(repo.json("undo", "--turn", "--yes")["warnings"])
