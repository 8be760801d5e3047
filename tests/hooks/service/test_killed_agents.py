"""An agent that dies in the middle of a call sends no further event."""

import json
import os
import subprocess
import time

import psutil
import pytest

from rollback_hooks import RefusedError
from rollback_hooks.hooks.service import client
from tests.support import EXPLAINED, Agent, InstalledAgent, context, tries, wait_for

pytestmark = pytest.mark.usefixtures("service")


@pytest.fixture
def agent(repo):
    repo.write({".env": "KEY=1\n"})
    made = InstalledAgent(repo)
    made.prompt("the job")
    return made


def die_in_a_call(agent, program, script, **fields):
    """A process of this name sends a call's "before", does its work, and is killed."""
    call = {"tool_name": "Bash", "tool_input": {"command": "sh job.sh"}, "tool_use_id": "1"} | fields
    (path := agent.project.root.parent / program).write_text(f'"$@"; {script}; kill -9 $$')
    event = json.dumps(agent.payload("PreToolUse", **call))
    done = subprocess.run(["sh", path, *agent.command], input=event, text=True, cwd=agent.cwd)
    assert done.returncode == -9


def has_ended(project):
    with project.internals() as workspace:
        return not workspace.store.calls.under_way()


@pytest.mark.parametrize("fields", [{}, {"agent_id": "helper"}], ids=["its own", "a subagent's"])
def test_its_call_ends_there_and_later_work_stays(repo, agent, fields):
    die_in_a_call(agent, "claude", "rm .env; echo half > result", **fields)
    wait_for(lambda: repo.store.list_turns()[0].losses)
    repo.write({"thesis.txt": "mine"})
    result = repo.store.undo_turn(explanation=EXPLAINED)
    assert (sorted(result.changed), repo.read("thesis.txt")) == ([".env", "result"], "mine")
    assert "changed thesis.txt, which stays" in " ".join(result.warnings)
    assert "systemMessage" not in agent.prompt("go on")
    assert tries(Agent(repo, "later"), "rm .env")


def test_the_alarm_waits_until_the_session_goes_on(repo, agent):
    die_in_a_call(agent, "claude", "rm .env")
    wait_for(lambda: repo.store.list_turns()[0].losses)
    said = agent.prompt("go on")
    assert ("deleted .env" in said["systemMessage"], context(said).count("which was cut off")) == (True, 1)


@pytest.mark.parametrize("then", ["nothing", "a new prompt", "the session's end"])
def test_a_death_that_no_service_sees_leaves_later_work_alone(repo, agent, monkeypatch, then):
    monkeypatch.setenv("ROLLBACK_HOOKS_DAEMON", "0")
    die_in_a_call(agent, "claude", "echo half > result")
    repo.write({"thesis.txt": "mine"})
    {"nothing": str, "a new prompt": agent.prompt, "the session's end": lambda: agent.send("SessionEnd")}[then]()
    with pytest.raises(RefusedError, match=r"result, thesis\.txt changed while no checkpoint followed"):
        repo.store.undo_turn()


def test_after_a_reboot_a_call_owns_what_it_was_seen_to_write(repo, agent, monkeypatch):
    agent.begin("Bash", {"command": "sh job.sh"})
    repo.write({"result": "half"})
    wait_for(lambda: "result" in repo.files())
    client.stop(repo.root)
    repo.write({"thesis.txt": "mine"})
    monkeypatch.setattr(psutil, "boot_time", time.time)
    (later := Agent(repo, "next morning")).prompt()
    later.write("app.py", "fixed")
    assert repo.store.undo_turn(no_fault=True).changed == ["app.py"]
    result = repo.store.undo_turn()
    assert (result.changed, [skipped.path for skipped in result.skipped]) == (["result"], ["thesis.txt"])


def test_a_call_whose_agent_lives_goes_on_beside_another_session(repo, agent):
    call = agent.payload("PreToolUse", tool_name="Bash", tool_input={"command": "sh job.sh"}, tool_use_id="1")
    (path := repo.root.parent / "claude").write_text('echo "$EVENT" | "$@"; echo; read -r _')
    pipes, variables = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}, os.environ | {"EVENT": json.dumps(call)}
    with subprocess.Popen(["sh", path, *agent.command], cwd=repo.root, env=variables, **pipes) as program:
        program.stdout.readline()
        InstalledAgent(repo, "another").prompt()
        repo.write({"result": "half"})
        assert repo.store.undo_turn(dry_run=True).changed == ["result"]


def test_the_end_of_a_wrapper_around_the_hook_ends_no_call(repo, agent):
    die_in_a_call(agent, "wrapper", "touch result")
    InstalledAgent(repo, "another").bash("true")
    assert not has_ended(repo)
