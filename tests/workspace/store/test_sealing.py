"""The stores in their usual place outlive the removal of the home folder, and can still be used, read and deleted."""

import json
import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support import NOT_ROOT, Agent, describe

REMOVALS = {
    "rm": ["rm", "-rf"],
    "find": ["sh", "-c", 'find "$0" -delete'],
    "rmtree": [sys.executable, "-c", "import shutil, sys; shutil.rmtree(sys.argv[1], ignore_errors=True)"],
}


class Unprivileged(Agent):
    def send(self, name, **fields):
        event = json.dumps(self.payload(name, **fields))
        done = self.project.run("hook", "claude-code", input=event, prefix=NOT_ROOT, cwd="/")
        return json.loads(done.stdout or "{}")


@pytest.fixture
def data(home, monkeypatch):
    monkeypatch.delenv("ROLLBACK_HOOKS_HOME")
    return home / ".local/share/rollback-hooks"


def run(project, *words, **options):
    return project.run(*words, prefix=NOT_ROOT, **options)


@pytest.mark.parametrize("removal", REMOVALS)
def test_the_project_and_its_git_history_come_back(data, app, home, removal):
    app.sh("git gc -q; echo second > app.py; git commit -qam second; echo only > notes.md")
    before, log, agent = app.state(), app.sh("git log --all --format=%H"), Unprivileged(app)
    agent.prompt()
    with agent.calling("Bash", {"command": "make clean"}):
        subprocess.run([*NOT_ROOT, *REMOVALS[removal], home], capture_output=True)
        assert not app.root.exists()
    what, how, more = agent.said_after["systemMessage"].splitlines()
    assert ("the git history" in what, "~/.zshrc" in more, "~/notes, which no checkpoint" in more) == (True,) * 3
    _, *words = shlex.split(how.rpartition("run: ")[2])
    done = run(app, *words, cwd="/", code=3)
    assert (app.state(), app.sh("git fsck && git log --all --format=%H")) == (before, log)
    assert ((home / ".zshrc").read_text(), "~/notes" in done.stdout + done.stderr) == ("precious\n", True)


def test_the_call_ends_in_every_root_that_it_began_in(data, app, lib, home):
    before, agent = (lib.state(), describe(home / "notes")), Unprivileged(app)
    agent.prompt()
    with agent.calling("Bash", {"command": "make clean ../lib ~/notes"}):
        subprocess.run([*NOT_ROOT, "rm", "-rf", home], capture_output=True)
    said = run(app, "--cwd", app.root, "undo", "--turn", "--yes", cwd="/", code=None).stdout
    assert (lib.state(), describe(home / "notes")) == before
    assert not [words for words in ("still running", "overlapped", "Lost") if words in said]


@pytest.mark.parametrize("agent_lives", [True, False])
def test_they_come_back_too_if_our_hooks_went_with_the_home_folder(data, app, home, agent_lives):
    app.sh("echo only > notes.md")
    before, log, agent = app.state(), app.sh("git log --format=%H"), Unprivileged(app)
    agent.prompt()
    agent.begin("Bash", {"command": "make clean"})
    subprocess.run([*NOT_ROOT, "rm", "-rf", home], capture_output=True)
    if not agent_lives:
        (store,) = (marker.parent for marker in data.glob("stores/*/was-repository"))
        with closing(sqlite3.connect(store / "store.sqlite")) as database, database:
            database.execute("UPDATE calls SET agent_process = NULL, started = started - 3600e9")
    done = run(app, "--cwd", app.root, "undo", "--turn", "--yes", cwd="/", code=3)
    assert ("~/notes" in done.stdout, "Not restored" in done.stdout) == (True, False)
    assert (app.state(), app.sh("git fsck && git log --format=%H")) == (before, log)
    assert (home / ".zshrc").read_text() == "precious\n"


def test_backups_can_read_it_and_all_upkeep_works(data, app, home):
    for number in range(3):
        app.sh(f"echo {number} > app.py; git commit -qam more; git gc -q")
        run(app, "checkpoint", f"number {number}")
    subprocess.run([*NOT_ROOT, "tar", "cf", home.parent / "backup.tar", "-C", data, "."], check=True)
    for words in (["purge", ".env", "--yes"], ["prune", "--keep-last", "1", "--yes"], ["gc"], ["verify"], ["status"]):
        run(app, *words)
    app.root.rename(moved := home / "code/moved")
    run(app, "workspaces", "attach", app.root, cwd=moved)
    assert "number 2" in run(app, "list", cwd=moved).stdout
    run(app, "workspaces", "remove", moved, "--yes", cwd=moved)
    assert not list(data.glob("stores/*"))


def test_uninstall_deletes_the_history_only_after_a_question(data, app, lib):
    for project in (app, lib):
        run(project, "checkpoint")
    refused = run(app, "uninstall", "--delete-history", code=None)
    assert (refused.returncode != 0, len(list(data.glob("stores/*")))) == (True, 2)
    run(app, "uninstall", "--delete-history", "--yes")
    subprocess.run([*NOT_ROOT, "rm", "-r", data], check=True)


@pytest.mark.parametrize("attempt", range(3))
def test_it_does_so_while_a_service_runs(data, app, service, attempt):
    run(app, "daemon", "start")
    agent = Unprivileged(app)
    agent.prompt()
    agent.bash("touch made; make")
    run(app, "uninstall", "--delete-history", "--yes")
    assert not list(data.glob("stores/*"))


def test_a_session_is_told_once_if_its_store_went_all_the_same(app, tmp_path):
    agent = Agent(app)
    agent.prompt()
    agent.bash("touch a")
    shutil.rmtree(tmp_path / "data")
    assert "was emptied or deleted" in agent.prompt()["systemMessage"]
    assert (agent.prompt(), Agent(app, "a later session").prompt()) == ({}, {})
