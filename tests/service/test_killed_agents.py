"""An agent that dies in the middle of a call sends no further event."""

import json
import subprocess
import sys

import pytest

from tests.support import EXPLAINED, Agent, InstalledAgent, context, tries, wait_for

pytestmark = [pytest.mark.usefixtures("service"), pytest.mark.skipif(sys.platform != "linux", reason="needs pidfd")]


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


def test_the_end_of_a_wrapper_around_the_hook_ends_no_call(repo, agent):
    die_in_a_call(agent, "wrapper", "touch result")
    InstalledAgent(repo, "another").bash("true")
    assert not has_ended(repo)
