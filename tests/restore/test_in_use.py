"""A restore replaces nothing under a running program."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from rollback_hooks import RollbackError
from rollback_hooks.base.system import open_files
from rollback_hooks.restore import journal
from tests.postgres import Postgres
from tests.support import COMMAND, SANDBOX, Agent, Project, live_database, rows_in, wait_for


@contextmanager
def holding(path, mode="a"):
    """Another process that has the file open, and writes "late" to it at the end if it may."""
    script = (
        f"import sys; f = open(sys.argv[1], {mode!r}); print(flush=True); input(); f.writable() and f.write('late')"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        try:
            yield holder
        finally:
            holder.communicate(b"\n")


@pytest.fixture(params=["kernel", "psutil"])
def witness(request, monkeypatch):
    """Off a local Linux disk the kernel cannot be asked."""
    if request.param == "psutil":
        monkeypatch.setattr(open_files, "is_on_local_disks", lambda _: False)


def skipped(result):
    return [(each.path, each.reason) for each in result.skipped]


@pytest.mark.parametrize(
    ("log", "unit"),
    [
        ("server.log", "server.log"),
        ("src/server.log", "src/server.log"),
        ("data/deep/server.log", "data"),
        ("src/untracked/deep/server.log", "src/untracked"),
        ("kept/deep/server.log", "kept"),
        ("data/clone/src/server.log", "data/clone/src"),
    ],
)
def test_an_open_file_is_skipped_with_its_untracked_folder_and_the_advice_works(repo, witness, log, unit):
    repo.write({"kept/.gitkeep": "", log: "one\n"})
    repo.sh("git add kept/.gitkeep; git init -q data/clone")
    neighbour = f"{unit}/other" if unit != log else log
    repo.write({neighbour: "one\n"})
    before, saved = repo.state(), repo.save()
    repo.write({log: "two\n", neighbour: "two\n", "src/lib.py": "bad"})
    with holding(repo / log) as holder:
        result = repo.revert(saved)
        assert (result.changed, skipped(result)) == (["src/lib.py"], [(unit, "in-use")])
        assert f"(pid {holder.pid}) has {log} open" in result.skipped[0].detail
        assert repo.read(neighbour) == "two\n"
    assert repo.read(log) == "two\nlate"
    repo.follow(result.skipped[0].detail)
    assert repo.state() == before


@pytest.mark.parametrize("ignoring", ["db/*\n!db/server.conf", ""])
def test_a_tracked_settings_file_does_not_split_a_data_folder(repo, ignoring):
    data = ["db/wal/open", "db/table", "db/status/0000", "db/version"]
    repo.write({".gitignore": ignoring, "db/server.conf": ""} | dict.fromkeys(data, "one"))
    repo.sh("git add db/server.conf")
    saved = repo.save()
    repo.write(dict.fromkeys(data, "two"))
    with holding(repo / "db/wal/open"):
        result = repo.revert(saved)
    assert (result.changed, skipped(result)) == ([], [("db", "in-use")])
    assert "db/status/0000" in result.skipped[0].detail
    assert "whoever made it" in result.skipped[0].detail


def test_undo_goes_further_each_time_beside_an_open_log(repo):
    for version in "1234":
        repo.sh(f"echo {version} > app.py; echo {version} >> server.log")
        repo.save()
    with holding(repo / "server.log"):
        for version in "321":
            assert skipped(repo.store.undo()) == [("server.log", "in-use")]
            assert repo.read("app.py") == f"{version}\n"


def test_a_new_open_file_is_not_deleted_and_the_exit_code_is_3(repo):
    saved = repo.save()
    with holding(repo / "new.log"):
        assert "new.log open for writing" in repo.run("revert", saved, "--yes", code=3).stdout
    assert repo.read("new.log") == "late"


def test_a_file_that_its_program_has_changed_since_is_no_conflict(repo):
    repo.write({"data/orders": "1\n"})
    Agent(repo).bash("echo bad > app.py; echo 2 >> data/orders")
    repo.sh("echo 3 >> data/orders")
    with holding(repo / "data/orders"):
        assert repo.json("undo", "--turn", "--yes", code=3)["changed"] == ["app.py"]


@pytest.mark.parametrize(("named", "restored"), [("data/conf", True), ("data/db/rows", False), ("data/db", False)])
def test_a_named_path_is_restored_unless_it_is_open_itself(repo, named, restored):
    files = ["data/conf", "data/db/rows", "data/db/index"]
    repo.write(dict.fromkeys(files, "one"))
    saved = repo.save()
    repo.write(dict.fromkeys(files, "two"))
    with holding(repo / "data/db/rows"):
        result = repo.revert(saved, named)
    assert (result.changed, skipped(result)) == (([named], []) if restored else ([], [(named, "in-use")]))


def test_a_swap_file_a_shell_a_reader_and_our_own_output_stop_nothing(repo, witness):
    repo.write({"notes/a.md": "one"})
    saved = repo.save()
    repo.write({"notes/a.md": "two"})
    with (
        holding(repo / "notes/.a.md.swp"),
        holding(repo / "notes/a.md", "r"),
        subprocess.Popen(["sh"], stdin=subprocess.PIPE, cwd=repo / "notes"),
    ):
        assert repo.revert(saved, dry_run=True).skipped == []
        repo.sh(f"{COMMAND} revert {saved} --yes > notes/output")
    assert (repo.read("notes/a.md"), repo.read("notes/.a.md.swp")) == ("one", "late")
    assert "Back at" in repo.read("notes/output")


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_a_sandbox_that_hides_the_owner_changes_nothing(repo, mode):
    with live_database(repo / "app.db", mode):
        saved = repo.save()
    with live_database(repo / "app.db", mode):
        assert "cannot be seen from here" in repo.run("revert", saved, "--yes", prefix=SANDBOX, code=3).stdout
    repo.run("revert", saved, "--yes", prefix=SANDBOX)
    assert rows_in(repo / "app.db") == 100


def test_where_nobody_can_know_a_database_counts_as_open_until_it_is_named(repo):
    with live_database(repo / "data/app.db", "DELETE"):
        saved = repo.save()
    with live_database(repo / "data/app.db", "DELETE"):
        pass
    script = "from rollback_hooks import cli; from rollback_hooks.base.system import open_files;"
    script += "open_files.is_on_local_disks = lambda _: False; cli.main()"
    blind = {"prefix": [*SANDBOX, sys.executable, "-c"], "program": script}
    assert "is a database" in repo.run("revert", saved, "--yes", code=3, **blind).stdout
    repo.run("revert", saved, "data", "--yes", **blind)
    assert rows_in(repo / "data/app.db") == 100


def test_an_interrupted_restore_is_not_finished_under_a_program_that_started_since(repo, monkeypatch):
    repo.write({"data/rows": "one"})
    saved = repo.save()
    repo.write({"data/rows": "two", "app.py": "bad"})

    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(journal, "apply", fail)
    with pytest.raises(RollbackError, match="stopped"):
        repo.revert(saved)
    with holding(repo / "data/rows"):
        assert "data/rows open for writing" in repo.run("list").stderr
    assert (repo.read("app.py"), repo.read("data/rows")) == ("print('hello')\n", "twolate")


def test_a_worktree_and_outside_state_that_are_in_use_are_refused(repo, tmp_path):
    folder = Path(repo.json("worktree", "create", "side")["path"])
    with holding(folder / ".env"):
        assert "open for writing" in repo.run("worktree", "remove", "side", code=4).stderr
    Project(tmp_path / "state").write({"log": "one"})
    repo.run("state", "init")
    repo.run("state", "checkpoint", "--path", tmp_path / "state")
    with holding(tmp_path / "state/log"):
        assert "open for writing" in repo.run("state", "restore", "latest", "--yes-restore", code=4).stderr


@pytest.fixture
def server_in_a_project():
    folder = Path(tempfile.mkdtemp(dir="/tmp"))
    server = Postgres(folder, folder / "project/pgdata")
    with Project(folder / "project") as project:
        project.write({".gitignore": "pgdata/\n", "app.py": "good"})
        project.sh("git init -q; git add .; mkdir pgdata")
        if server.user:
            project.sh("git config --global safe.directory '*'; chown 65534:65534 .. . pgdata")
        try:
            server.run("initdb", "-N", "-D", server.data, "-U", "u")
            server.start()
            server.query("CREATE TABLE t AS SELECT generate_series(1, 1000) AS id; CHECKPOINT")
            yield server, project
        finally:
            if (server.data / "postmaster.pid").exists():
                server.stop("immediate")
            shutil.rmtree(folder)


def test_hazard_a_running_postgres_is_left_alone_and_can_be_restored_once_it_has_stopped(server_in_a_project):
    server, project = server_in_a_project
    with Agent(project).calling("Bash", {"command": "migrate"}):
        project.write({"app.py": "bad"})
        server.query("INSERT INTO t SELECT generate_series(1001, 20000); CHECKPOINT")
    done = project.json("undo", "--turn", "--yes", code=3)
    assert (done["changed"], [each["path"] for each in done["skipped"]]) == (["app.py"], ["pgdata"])
    assert done["skipped"][0]["detail"].startswith("postgres (pid ")
    server.query("INSERT INTO t VALUES (0)")
    server.stop()
    server.start()
    assert server.query("SELECT count(*) FROM t") == "20001"
    server.stop()
    project.follow(done["skipped"][0]["detail"])
    server.start()
    assert server.query("SELECT count(*) FROM t") == "1000"


def test_hazard_its_deleted_folder_does_not_come_back_under_it(server_in_a_project):
    server, project = server_in_a_project
    pid, saved = server.pid, project.save()
    shutil.rmtree(server.data)
    try:
        (left,) = project.revert(saved).skipped
    finally:
        os.kill(pid, signal.SIGQUIT)
    assert f"postgres (pid {pid}) is still running" in left.detail
    wait_for(lambda: not psutil.pid_exists(pid))
    project.follow(left.detail)
    server.start()
    assert server.query("SELECT count(*) FROM t") == "1000"
