"""A file over the limits is kept open during a call, and saved if the call deletes it."""

import os
import random
import shutil
import sys

import pytest

from rollback_hooks.history.sessions import held_files
from tests.support import Agent, InstalledAgent, alarm, user_settings

CONTENT = random.Random(1).randbytes(300_000)
REMOVE = f"""{sys.executable} -c 'import shutil; shutil.rmtree("da" + "ta")'"""


@pytest.fixture
def agent(repo):
    user_settings('[capture]\nmax_file_size = "10 KiB"\n')
    repo.write({"data/model.bin": CONTENT})
    agent = Agent(repo)
    agent.prompt()
    return agent


def open_files_in(project):
    targets = (os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd"))
    return [target for target in targets if target.startswith(str(project / "data"))]


def test_it_comes_back_through_the_service(agent, service):
    repo, agent = agent.project, InstalledAgent(agent.project)
    (repo / "data/model.bin").chmod(0o640)
    before = repo.state()
    agent.prompt()
    agent.bash(REMOVE)
    assert "deleted data/ (1 file)" in alarm(agent.said_after)[0]
    assert "no checkpoint" not in agent.said_after["systemMessage"]
    repo.run("undo", "--turn", "--yes")
    assert repo.state() == before
    repo.run("verify")


def test_it_does_so_where_nothing_else_has_changed(agent):
    agent.write("earlier.py", "")
    with agent.calling("Bash", {"command": "make"}):
        agent.project.sh("rm data/model.bin")
    assert "deleted data/model.bin, which git" in alarm(agent.said_after)[0]
    assert agent.project.json("undo", "--turn", "--yes")["changed"] == ["data/model.bin", "earlier.py"]
    assert (agent.project / "data/model.bin").read_bytes() == CONTENT


def test_a_call_that_spares_it_stores_nothing_and_closes_it(agent):
    with agent.calling("Bash", {"command": "make"}):
        assert open_files_in(agent.project)
    assert not open_files_in(agent.project)
    assert "data/model.bin" not in agent.project.files()


def test_one_that_was_overwritten_first_is_not_passed_off_as_saved(agent):
    with agent.calling("Bash", {"command": "make"}):
        agent.project.sh("echo x > data/model.bin; rm data/model.bin")
    assert "data/model.bin, which no checkpoint holds" in agent.said_after["systemMessage"]


def test_without_room_it_is_named_as_lost(agent, monkeypatch):
    monkeypatch.setattr(held_files, "_ROOM_TO_LEAVE", shutil.disk_usage(agent.cwd).total)
    agent.bash(REMOVE)
    assert not open_files_in(agent.project)
    (lost,) = agent.project.json("undo", "--turn", "--yes", code=3)["lost"]
    assert lost["path"] == "data/model.bin"


def test_it_does_not_push_older_checkpoints_over_the_quota(agent):
    agent.project.write({"data/model.bin": random.Random(2).randbytes(6_000_000)})
    agent.project.settings('[retention]\nmax_size = "4 MiB"\n')
    call = agent.bash(REMOVE)
    for number in range(3):
        agent.prompt()
        agent.write("app.py", str(number))
    agent.project.run("gc")
    agent.project.run("undo", "--call", call, "--yes")
    assert (agent.project / "data/model.bin").stat().st_size == 6_000_000
