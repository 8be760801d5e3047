"""SQLite databases that are in use."""

import fcntl
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.support import Agent, InstalledAgent, alarm, describe, live_database, rows_in, wait_for


def test_hazard_an_open_wal_database_is_deleted_and_comes_back_with_every_row(repo):
    with live_database(repo / "data/app.db"):
        saved = repo.json("checkpoint")["id"]
        (repo / "data/app.db").unlink()
        # Its owner still writes to the WAL.
        assert repo.json("revert", saved, "--yes", code=3)["skipped"][0]["reason"] == "in-use"
    repo.run("revert", saved, "--yes")
    assert [path.name for path in (repo / "data").iterdir()] == ["app.db"]
    assert rows_in(repo / "data/app.db") == 100


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_each_checkpoint_is_consistent_while_the_owner_writes_on(project, tmp_path, mode):
    with live_database(project / "app", mode, keeps_writing=True) as owner:
        saved = [project.json("checkpoint")["id"] for _ in range(5)]
        assert owner.poll() is None
    counts = []
    for name in saved:
        project.store.export_checkpoint(name, tmp_path / name)
        counts.append(rows_in(tmp_path / name / "app"))
    assert counts == sorted(counts)
    assert counts[0] < counts[-1]
    assert all(count % 2 == 0 for count in counts)


def test_what_a_crashed_owner_left_is_not_changed_by_a_checkpoint_and_not_lost_by_a_restore(project):
    with live_database(project / "app.db"):
        saved = project.save()
    with live_database(project / "app.db"):
        pass
    before = describe(project.root)
    project.save()
    assert describe(project.root) == before
    assert project.revert(saved).skipped == []
    assert set(project.state()) == {"app.db"}
    assert rows_in(project / "app.db") == 100
    project.store.redo()
    assert rows_in(project / "app.db") == 200


def test_a_database_that_is_new_goes_with_its_sidecars(project):
    saved = project.save()
    with live_database(project / "sub/app.db"):
        pass
    project.revert(saved)
    assert project.state() == {}


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_one_that_is_held_open_is_skipped_with_a_word(project, mode):
    with live_database(project / "app.db", mode):
        saved = project.save()
    with live_database(project / "app.db", mode):
        project.write({"other": "x"})
        done = project.json("revert", saved, "--yes", code=3)
        assert (done["changed"], done["skipped"][0]["reason"]) == (["other"], "in-use")
        assert rows_in(project / "app.db") == 200


def test_an_owner_that_keeps_readers_out_is_captured_too(project, tmp_path):
    with live_database(project / "app.db", "WAL; PRAGMA locking_mode = EXCLUSIVE"):
        project.store.export_checkpoint(project.save(), tmp_path / "copy")
    assert rows_in(tmp_path / "copy/app.db") == 100


def test_the_service_sees_rows_that_only_the_wal_has(project, service, tmp_path):
    agent = InstalledAgent(project)
    with live_database(project / "app.db"):
        agent.bash("true")
        wait_for(lambda: project.json("daemon", "status")["responding"])
        with agent.calling("Bash", {"command": "add rows"}), live_database(project / "app.db"):
            pass
        project.store.export_checkpoint("latest", tmp_path / "copy")
    assert rows_in(tmp_path / "copy/app.db") == 200


def test_trying_again_after_a_skip_takes_back_the_same_work(project):
    with live_database(project / "app.db", "DELETE"):
        pass
    agent = Agent(project)
    agent.write("good.py", "x")
    with agent.calling("Bash", {"command": "add rows"}), live_database(project / "app.db", "DELETE"):
        project.write({"bad.py": "x"})
    with live_database(project / "app.db", "DELETE", rows=0):
        project.run("undo", "--yes", code=3)
    assert project.json("undo", "--yes")["changed"] == ["app.db"]
    assert rows_in(project / "app.db") == 100


@pytest.mark.parametrize("damage", ["echo junk >> app.db", "printf junkjunk | dd of=app.db bs=1 seek=16 conv=notrunc"])
def test_a_damaged_one_with_a_leftover_wal_is_restored(project, damage):
    with live_database(project / "app.db"):
        pass
    rows_in(project / "app.db")
    before, saved = (project / "app.db").read_bytes(), project.save()
    with live_database(project / "app.db"):
        pass
    project.sh(damage)
    assert project.revert(saved).skipped == []
    assert (project / "app.db").read_bytes() == before
    assert rows_in(project / "app.db") == 100


def test_an_excluded_wal_is_set_aside(project):
    project.settings('[capture]\nexclude = ["*-wal"]')
    with live_database(project / "app.db"):
        saved = project.save()
    with live_database(project / "app.db"):
        (project / "app.db").unlink()
    project.revert(saved)
    assert rows_in(project / "app.db") == 100
    assert any(project.root.glob("app.db-wal.stale-*"))


def test_a_program_that_uses_the_library_keeps_its_own_database_s_locks(project):
    script = "import sqlite3; print(len(sqlite3.connect('app.db').execute('SELECT * FROM t').fetchall()))"
    count = f'{sys.executable} -c "{script}"'
    with closing(sqlite3.connect(project / "app.db", isolation_level=None)) as own:
        own.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1)")
        saved = project.save()
        assert project.sh(count) == "1"
        own.execute("INSERT INTO t VALUES (2)")
        assert project.revert(saved).skipped[0].reason == "in-use"
        assert project.sh(count) == "2"


def test_a_program_that_uses_the_library_keeps_its_read_lock(project):
    with live_database(project / "app.db", "DELETE"):
        pass
    write = "import sqlite3; sqlite3.connect('app.db', timeout=0).executescript('INSERT INTO t VALUES (1)')"
    with closing(sqlite3.connect(f"file:{project / 'app.db'}?mode=ro", uri=True, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM t").fetchall()
        project.save()
        done = subprocess.run([sys.executable, "-c", write], cwd=project.root, capture_output=True, text=True)
        assert "database is locked" in done.stderr


@pytest.mark.parametrize(("mode", "lock"), [("r", fcntl.LOCK_SH), ("a", fcntl.LOCK_EX)])
def test_it_keeps_its_lock_on_any_other_file_too_and_no_descriptor_is_left(project, mode, lock):
    project.write({"data/LOCK": "one", "data/rows": "one"})
    take = [sys.executable, "-c", "import fcntl; fcntl.lockf(open('data/LOCK', 'a'), fcntl.LOCK_EX | fcntl.LOCK_NB)"]
    with open(project / "data/LOCK", mode) as file:
        fcntl.lockf(file, lock)
        saved = project.save()
        project.write({"data/rows": "two"})
        project.revert(saved)
        assert b"BlockingIOError" in subprocess.run(take, cwd=project.root, capture_output=True).stderr
    project.write({"data/rows": "three"})
    project.save()
    assert str(project / "data/LOCK") not in [file.path for file in psutil.Process().open_files()]


@pytest.mark.parametrize("ending", ["-journal", "-wal", "-shm"])
@pytest.mark.parametrize("damage", ["echo junk >> data/trip", "rm data/trip"])
def test_a_plain_file_with_a_sidecar_s_name_is_a_file_like_any_other(repo, ending, damage):
    with live_database(repo / "data/trip", "DELETE"):
        pass
    before, saved = (repo / "data/trip").read_bytes(), repo.save()
    repo.write({f"data/trip{ending}": "day one"})
    assert f"data/trip{ending}" in repo.files(repo.save())
    repo.sh(damage)
    assert repo.revert(saved).changed == ["data/trip"]
    assert ((repo / "data/trip").read_bytes(), repo.read(f"data/trip{ending}")) == (before, "day one")


@pytest.mark.parametrize("is_running", [False, True])
@pytest.mark.parametrize(
    ("place", "command"),
    [
        (".", "rm dev.db-wal dev.db-shm"),
        (".", "rm dev.db-*"),
        (".", "find . -name '*.db-*' -delete"),
        (".", "git clean -fd"),
        ("~", "rm ~/dev.db-wal ~/dev.db-shm"),
    ],
)
def test_a_call_that_takes_the_wal_has_changed_its_database(repo, place, command, is_running):
    repo.sh("echo '*.db' >> .gitignore; git commit -qam ignore")
    agent, database = Agent(repo), repo / Path(place).expanduser() / "dev.db"
    with live_database(database) as owner:
        agent.prompt("good work")
        agent.write("app.py", "good")
        if not is_running:
            owner.kill()
            owner.wait()
        agent.prompt("tidy up")
        agent.bash(command)
    assert "dev.db" in alarm(agent.said_after)[0]
    result = repo.store.undo_turn()
    assert (result.prompt, rows_in(database), repo.read("app.py")) == ("tidy up", 100, "good")


def test_a_clean_that_spares_the_wal_does_not_own_what_its_server_writes(repo):
    repo.sh("echo 'dev.db*' >> .gitignore; git commit -qam ignore")
    with live_database(repo / "dev.db", keeps_writing=True):
        (agent := Agent(repo)).bash("git clean -fd && sleep 0.1")
        assert (agent.said_after, repo.store.list_turns()[0].paths) == ({}, [])
