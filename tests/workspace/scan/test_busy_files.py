"""No hook waits for a large file that a program keeps writing, unless the call is about that file."""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from rollback_hooks.hooks.pipeline.handling import Pipeline
from rollback_hooks.hooks.service import client
from rollback_hooks.hooks.service.workers import Worker
from rollback_hooks.workspace.scan import busy_files
from tests.databases import SqliteFile, run_sql
from tests.support import Agent, InstalledAgent, rows_in, wait_for

DATABASE = "data/dev.db"
OWNER = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; CREATE TABLE t (n)")
for line in sys.stdin:
    database.executemany("INSERT INTO t VALUES (randomblob(17000))", [()] * int(line))
    print(flush=True)
"""


@pytest.fixture
def add_rows(repo):
    (repo / "data").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", OWNER, repo / DATABASE], **pipes) as owner:

        def add(count):
            print(count, file=owner.stdin, flush=True)
            owner.stdout.readline()

        add(1400)
        add.stop = owner.communicate
        yield add


def rows_at(repo, tmp_path, checkpoint="latest"):
    repo.store.export_checkpoint(checkpoint, folder := tmp_path / f"export-{time.time_ns()}")
    return rows_in(folder / DATABASE)


@pytest.mark.parametrize(
    ("command", "rows"),
    [("ls data", 1400), ("touch new.py", 1400), ("rm -r data", 1401), ("make", 1401)],
)
def test_without_the_service_it_is_read_at_once_for_a_call_that_may_write_to_it(
    repo, tmp_path, add_rows, command, rows
):
    repo.save()
    add_rows(1)
    Agent(repo).begin("Bash", {"command": command})
    assert rows_at(repo, tmp_path) == rows


@pytest.mark.parametrize("occasion", ["a checkpoint by hand", "the end of its program"])
def test_other_occasions_for_a_whole_copy(repo, tmp_path, add_rows, occasion):
    (agent := Agent(repo)).bash("true")
    add_rows(1)
    agent.bash("true")
    repo.save() if occasion == "a checkpoint by hand" else (add_rows.stop(), agent.bash("true"))
    assert rows_at(repo, tmp_path) == 1401


def test_it_is_copied_in_the_background_and_only_its_changed_pages_are_stored(repo, tmp_path, add_rows, monkeypatch):
    monkeypatch.setattr(busy_files, "_FIRST_WAIT", 0)
    (agent := Agent(repo)).bash("true")
    add_rows(1)
    with repo.internals() as workspace:
        size = workspace.store.database.used_size()
        wait_for(lambda: agent.bash("true") and rows_at(repo, tmp_path) == 1401)
        assert workspace.store.database.used_size() - size < 600_000
    assert repo.store.verify().ok


def test_a_restore_names_it_while_it_is_in_use_and_later_says_how_old_its_copy_is(repo, add_rows):
    repo.save()
    add_rows(1)
    Agent(repo).write("app.py", "changed")
    saved = repo.store.get_checkpoint("latest").id
    assert "lacks what was written after" in repo.run("show", saved).stderr
    assert [(each.path, each.reason) for each in repo.revert(saved).skipped] == [("data", "in-use")]
    add_rows.stop()
    assert "lacks what was written after" in " ".join(repo.revert(saved).warnings)
    assert rows_in(repo / DATABASE) == 1400
    repo.store.redo()
    assert rows_in(repo / DATABASE) == 1401


def test_a_turn_that_names_the_database_is_not_passed_over(repo, add_rows):
    agent = Agent(repo)
    agent.prompt()
    agent.write("feature.py", "kept")
    agent.prompt()
    with agent.calling("Bash", {"command": f"sqlite3 {DATABASE} 'DELETE FROM t'"}):
        repo.sh(
            f"""{sys.executable} -c "import sqlite3; sqlite3.connect('{DATABASE}').executescript('DELETE FROM t')" """
        )
    assert repo.store.list_turns()[0].paths == [DATABASE]
    assert repo.store.undo_turn().skipped == []
    assert (rows_in(repo / DATABASE), repo.read("feature.py")) == (1400, "kept")


@pytest.fixture
def served_agent(repo, add_rows, service):
    """An agent whose hooks the service answers. The database has three rows more than its last copy."""
    repo.save()
    (agent := InstalledAgent(repo)).prompt()
    wait_for(lambda: client.pid_of(repo.root))
    add_rows(3)
    return agent


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("DELETE FROM t; VACUUM", "deleted 1,403 of the 1,403 rows of t"),
        ("DROP TABLE t", "dropped the table t"),
        ("UPDATE t SET n = 0 WHERE rowid = 1402", ""),
    ],
)
def test_with_the_service_a_script_loses_no_row_and_does_not_wait_for_a_copy(repo, served_agent, script, said):
    database = SqliteFile(repo, DATABASE)
    run_sql(served_agent, database, script)
    assert said in served_agent.said_after.get("systemMessage", "")
    assert "lacks what was written after" in repo.run("show", "latest").stderr
    repo.run("undo", "--turn", "--yes")
    assert (rows_in(repo / DATABASE), database.value("SELECT count(*) FROM t WHERE n = 0")) == (1403, 0)


def test_a_script_that_deletes_all_its_files_loses_no_row(repo, served_agent, add_rows):
    repo.write({"clean": "rm data/dev.db*"})
    served_agent.bash("sh clean")
    add_rows.stop()
    repo.run("undo", "--turn", "--yes")
    assert rows_in(repo / DATABASE) == 1403


def test_a_checkpoint_s_export_has_the_rows_as_of_the_call_that_followed_it(repo, served_agent, tmp_path):
    run_sql(served_agent, SqliteFile(repo, DATABASE), "DELETE FROM t")
    assert rows_at(repo, tmp_path) == 1403


def test_what_a_hook_of_git_wipes_is_told_with_the_next_event(repo, served_agent):
    repo.write({".git/hooks/pre-commit": f"#!/bin/sh\n{SqliteFile(repo, DATABASE).command('DELETE FROM t')}\n"})
    repo.sh("chmod +x .git/hooks/pre-commit")
    served_agent.bash("git commit -qm more --allow-empty")
    said = [reply.get("systemMessage", "") for reply in (served_agent.said_after, served_agent.stop())]
    assert "".join(said).count("deleted 1,403 of the 1,403 rows") == 1


def test_the_service_copies_it_once_more_after_the_last_event(repo, tmp_path, add_rows, monkeypatch):
    monkeypatch.setattr(busy_files, "_FIRST_WAIT", 10**9)
    repo.save()
    add_rows(1)
    worker = Worker(repo.root, None, Pipeline().registry)
    worker.start()
    worker.queue_full_scan()
    with repo.internals() as workspace:
        wait_for(lambda: (copy := workspace.store.busy_copies.of(DATABASE)) and copy.is_ready)
    worker.stop()
    Agent(repo).begin("Bash", {"command": "touch new.py"})
    assert rows_at(repo, tmp_path) == 1401


def test_a_database_that_is_opened_for_each_request_is_known_by_its_changes_between_calls(repo, add_rows):
    add_rows.stop()
    waiting = []
    with repo.internals() as workspace:
        for _ in range(5):
            with closing(sqlite3.connect(repo / DATABASE)) as database, database:
                database.execute("INSERT INTO t VALUES (1)")
            waiting += workspace.scan(
                busy_policy=busy_files.BusyFilePolicy(is_between_calls=lambda: True)
            ).notes.older_copies
    assert waiting == [DATABASE] * 2


def test_a_temporary_copy_does_not_outlive_a_kill(tmp_path):
    script = "from rollback_hooks.base.system.processes import *\n"
    script += "with scratch_folder() as f: open(f + '/a', 'w'); os.kill(0, 9)"
    (folder := tmp_path / "tmp").mkdir()
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"TMPDIR": str(folder)}, start_new_session=True
    )
    assert done.returncode == -9
    wait_for(lambda: not os.listdir(folder))
