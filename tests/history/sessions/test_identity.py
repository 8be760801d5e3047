"""A turn or a call is known by its agent, its session and its id together."""

import os
import shlex

import pytest

from rollback_hooks import AmbiguousIdError
from tests.support import EXPLAINED, Project, deliver

NAMESAKES = [[("one", "a"), ("one", "b")], [("one", "a"), ("two", "a")]]


def send(project, session, event, **fields):
    agent, session_id = session
    return deliver(
        "generic", {"event": event, "cwd": str(project.root), "agent": agent, "session_id": session_id} | fields
    )


def work(project, session, command):
    """Each session calls its turn "1", and its call "0"."""
    call = {"call_id": "0", "tool_name": "sh", "command": command}
    send(project, session, "turn_started", turn_id="1", prompt=f"please {command}")
    send(project, session, "before_tool", **call)
    project.sh(command)
    send(project, session, "after_tool", **call)
    return project.store.get_checkpoint("latest").id


@pytest.mark.parametrize("sessions", NAMESAKES)
@pytest.mark.parametrize("unit", ["call", "turn", "session"])
def test_work_that_is_named_by_its_checkpoint_is_not_taken_for_its_namesake(repo, sessions, unit):
    first = work(repo, sessions[0], "touch first")
    work(repo, sessions[1], "touch second")
    assert repo.store.history("first")[0].prompt == "please touch first"
    assert repo.store.history("second")[0].prompt == "please touch second"
    assert getattr(repo.store, f"undo_{unit}")(first).changed == ["first"]
    assert getattr(repo.store, f"undo_{unit}")().changed == ["second"]


@pytest.mark.parametrize("sessions", [*NAMESAKES, [("a/b", "c"), ("a", "b/c")]])
def test_an_id_that_two_sessions_use_is_refused_with_names_that_work(repo, sessions):
    work(repo, sessions[0], "touch first")
    work(repo, sessions[1], "touch second")
    with pytest.raises(AmbiguousIdError) as refusal:
        repo.store.undo_turn("1")
    names = str(refusal.value).rpartition(": ")[2].rstrip(".").split(", ")
    expected = ["/".join([*(part.replace("/", "%2F") for part in session), "1"]) for session in sessions]
    assert sorted(names) == sorted(expected)
    assert [repo.store.undo_turn(name).changed for name in expected] == [["first"], ["second"]]


def test_an_agent_that_names_a_shared_id_means_its_own_turn(repo):
    mine, other = NAMESAKES[0]
    work(repo, mine, "touch mine")
    work(repo, other, "touch other")
    send(repo, mine, "before_tool", call_id="undo", command="rollback-hooks undo --turn 1")
    assert repo.store.undo_turn("1", explanation=EXPLAINED).changed == ["mine"]


def test_one_agent_s_events_do_not_end_the_call_of_another_with_the_same_session_id(repo):
    one, two = NAMESAKES[1]
    send(repo, one, "before_tool", call_id="0", paths=["first"])
    send(repo, two, "before_tool", call_id="0", paths=["second"])
    send(repo, two, "session_ended")
    repo.write({"first": ""})
    send(repo, one, "after_tool", call_id="0", paths=["first"])
    assert [(call.agent, call.paths) for call in repo.store.undo_call("one/a/0").calls] == [("one", ["first"])]


def test_bisect_advises_a_name_that_fits_only_the_guilty_call(repo):
    work(repo, ("one", "a"), "touch broken")
    work(repo, ("one", "b"), "touch fine")
    advice = repo.store.bisect(["test", "!", "-e", "broken"]).undo
    assert repo.json(*shlex.split(advice)[1:], "--yes")["changed"] == ["broken"]


@pytest.mark.parametrize(("variable", "follows"), [("AWS_PROFILE", False), ("CLAUDE_CODE_SESSION_ID", True)])
def test_only_the_agent_s_own_variable_leads_a_command_out_of_a_nested_repository(repo, variable, follows):
    Project(repo / "inner").sh("git init -q")
    send(repo, ("claude-code", "default"), "before_tool", command="make")
    found = repo.json("info", cwd=repo / "inner", env=os.environ | {variable: "default"})["workspace"]
    assert found == str(repo.root if follows else repo / "inner")


@pytest.mark.parametrize("command", ["cd ~/src/rollback-hooks && make", "rollback-hooks list; sleep 60"])
def test_another_session_s_open_call_is_not_taken_for_the_one_that_asks(repo, command):
    mine, other = NAMESAKES[0]
    work(repo, mine, "touch mine")
    work(repo, other, "touch other")
    send(repo, other, "before_tool", call_id="long", command=command)
    with pytest.raises(AmbiguousIdError):
        repo.store.undo_turn("1")
    send(repo, mine, "before_tool", call_id="undo", command="rollback-hooks undo --turn")
    assert repo.store.undo_turn(explanation=EXPLAINED).changed == ["mine"]


def test_of_two_sessions_that_ask_at_once_the_environment_tells_which_runs_us(repo, monkeypatch):
    for session in NAMESAKES[0]:
        work(repo, session, f"touch {session[1]}")
        send(repo, session, "before_tool", call_id="undo", command="rollback-hooks undo --turn")
    with pytest.raises(AmbiguousIdError):
        repo.store.undo_turn(explanation=EXPLAINED)
    monkeypatch.setenv("ONE_SESSION_ID", "a")
    assert repo.store.undo_turn(explanation=EXPLAINED).changed == ["a"]
