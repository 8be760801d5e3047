"""A call whose checkpoint is late or failed is still recorded, and is asked about if it visibly destroys something."""

import json
import threading
from contextlib import closing, contextmanager

import pytest

from rollback_hooks import RefusedError
from rollback_hooks.base.system.files import locked
from rollback_hooks.base.system.locations import Root
from rollback_hooks.hooks.pipeline.handling import Pipeline, Request
from rollback_hooks.hooks.pipeline.runners import ThreadRunner
from rollback_hooks.workspace.scan.scanner import Scanner
from tests.support import NOT_ROOT, Agent, InstalledAgent, denial, question, user_settings, wait_for


class AgentThatMeetsFaults(Agent):
    def send(self, name, **fields):
        event = json.dumps(self.payload(name, **fields))
        return json.loads(self.project.run("hook", "claude-code", input=event, prefix=NOT_ROOT).stdout or "{}")


@contextmanager
def read_only(agent):
    agent.project.sh(f"chmod -R u-w {agent.project.store.path}")
    yield
    agent.project.sh(f"chmod -R u+w {agent.project.store.path}")


@pytest.fixture(params=["locked", "locked, with the service", "read-only"])
def agent(request, repo):
    """It has had one good turn. Within `agent.outage()`, its store takes no event."""
    if request.param.endswith("service"):
        request.getfixturevalue("service")
    made = (InstalledAgent if request.param.endswith("service") else AgentThatMeetsFaults)(repo)
    made.prompt("write the feature")
    made.write("feature.py", "good\n")
    made.stop()

    @contextmanager
    def outage():
        user_settings('deadline = "0.3s"')
        with read_only(made) if request.param == "read-only" else locked(repo.store.path):
            yield
        user_settings("")

    made.outage = outage
    return made


def test_a_missed_turn_is_the_last_turn(repo, agent):
    with agent.outage():
        agent.prompt("tidy up")
        call = agent.begin("Bash", {"command": "rm app.py no-such-file"})
        assert "not been saved: app.py (its checkpoint was late or failed)." in question(agent.said)
        (repo / "app.py").unlink()
        agent.send("PostToolUse", **call)
        agent.stop()
    assert repo.run("diff").stdout == "No saved file is known to have been changed by it.\n"
    turn = repo.store.list_turns()[0]
    assert (turn.prompt, turn.calls, turn.notes[0]) == ("tidy up", 1, "A call got no checkpoint.")
    with pytest.raises(RefusedError, match=r'"tidy up".*It ran Bash\(rm app.py.*without a checkpoint') as refusal:
        repo.store.undo_turn()
    command = next(part for part in str(refusal.value).split("`") if part.endswith(" PATH"))
    repo.follow(f"run: {command.replace('PATH', 'app.py')}")
    assert (repo.read("app.py"), repo.read("feature.py")) == ("print('hello')\n", "good\n")


def test_a_call_whose_end_is_missed_owns_nothing_after_it(repo, agent):
    agent.prompt("build")
    agent.write("first", "")
    call = agent.begin("Bash", {"command": "make"})
    with agent.outage():
        agent.send("PostToolUse", **call)
        repo.write({"mine": ""})
    agent.stop()
    result = repo.store.undo_turn()
    assert (result.changed, [skipped.path for skipped in result.skipped]) == (["first"], ["mine"])


@pytest.mark.parametrize("agent", ["locked"], indirect=True)
def test_a_missed_call_that_was_blocked_is_passed_over(repo, agent):
    with agent.outage():
        user_settings('deadline = "0.3s"\non_error = "block"')
        agent.prompt("tidy up")
        agent.begin("Bash", {"command": "make clean"})
        assert denial(agent.said)
    assert repo.store.undo_turn().changed == ["feature.py"]


def test_a_call_whose_scan_outlasts_the_deadline_is_recorded_once_and_as_unprotected(repo, monkeypatch):
    agent, real_scan, may_finish = Agent(repo), Scanner.scan, threading.Event()
    agent.prompt("tidy up")
    user_settings('deadline = "0.5s"')
    monkeypatch.setattr(Scanner, "scan", lambda *given, **options: may_finish.wait(60) and real_scan(*given, **options))
    pipeline, call = Pipeline(), {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": "1"}
    request = Request("claude-code", json.dumps(agent.payload("PreToolUse", **call)).encode(), {})
    with closing(ThreadRunner(pipeline.registry)) as runner:
        assert "not protected" in pipeline.handle(request, runner).content.decode()
        may_finish.set()
        user_settings("")
        repo.write({"made": ""})
        agent.send("PostToolUse", **call)
    (turn,) = repo.store.list_turns()
    assert (turn.calls, turn.notes[0]) == (1, "A call got no checkpoint.")


def test_a_store_stays_open_until_its_late_step_has_ended(repo):
    runner, may_finish = ThreadRunner(Pipeline().registry), threading.Event()
    workspace = runner.open_store(root := Root.at(repo.root)).core
    workspace.initialize()
    runner.start(root, may_finish.wait)
    runner.close()
    assert workspace.is_open
    may_finish.set()
    wait_for(lambda: not workspace.is_open)
