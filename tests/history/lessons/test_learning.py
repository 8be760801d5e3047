"""A rollback is explained, remembered, and stops its own repeat."""

import re
import shlex
import shutil

import pytest

from rollback_hooks import Explanation
from rollback_hooks.base.model.own_files import LOG
from tests.support import (
    ANSWERS,
    EXPLAINED,
    FLAGS,
    Agent,
    InstalledAgent,
    Project,
    context,
    deliver,
    denial,
    tries,
    user_settings,
)


def tries_to_write(agent, path, content):
    agent.begin("Write", {"file_path": str(agent.project / path), "content": content})
    return denial(agent.said)


@pytest.fixture
def agent(repo):
    made = Agent(repo)
    made.prompt()
    made.bash("rm app.py")
    return made


def test_the_agent_is_told_and_denied_until_it_explains(repo, agent):
    repo.store.undo()
    reason = tries(agent)
    assert "app.py" in reason
    repo.run("regressions", "check", code=1)
    command = re.search(r"\S*rollback-hooks regressions explain 1 .*", reason)[0]
    agent.bash(command)
    assert "placeholder" in agent.ran.stderr
    agent.bash(f"{command.partition(' --what')[0]} {shlex.join(FLAGS)}")
    assert agent.ran.returncode == 0, agent.ran
    assert tries(agent) is None
    assert f"1. 🔴 **{ANSWERS[0]}**" in repo.log
    repo.run("regressions", "check")


def test_an_explained_rollback_is_told_once_with_its_reason(repo, agent):
    repo.store.undo(explanation=EXPLAINED)
    assert "app.py" in context(agent.prompt())
    agent.bash("rm src/lib.py")
    repo.store.undo(explanation=EXPLAINED)
    assert ANSWERS[1] in context(agent.prompt())
    assert context(agent.prompt()) == ""


@pytest.mark.parametrize("makes_a_call", [True, False])
def test_hazard_an_agent_that_never_explains_is_let_go(repo, agent, makes_a_call):
    repo.store.undo()
    asked = [bool(tries(agent)) for _ in range(3 * makes_a_call)]
    asked += [agent.stop().get("decision") == "block" for _ in range(2)] + [bool(tries(agent))]
    assert (asked[0], any(asked[1:])) == (True, False)
    assert repo.json("regressions", "list")[0]["pending"]


@pytest.mark.parametrize(
    ("command", "denied"),
    [
        ("rollback-hooks list | head -5", False),
        ("cd src && /a/bin/rollback-hooks diff latest 2>&1", False),
        ("python3 -m rollback_hooks regressions explain 1 --what 'a; b' && make", False),
        ("bash skills/rollback-hooks/scripts/rollback.sh abc a b c", False),
        ("timeout 60 rollback-hooks log | wc -l", False),
        ("sh skills/rollback-hooks/scripts/batch.sh status", False),
        ("git status && cat app.py 2>/dev/null", False),
        ("find . -name x -delete", True),
        ("echo $(rm app.py)", True),
        ("python3 setup.py", True),
        ("rm -rf src; rollback-hooks list", True),
        ("echo rollback-hooks > app.py", True),
    ],
)
def test_our_own_commands_and_those_that_only_look_are_never_denied(repo, agent, command, denied):
    repo.store.undo()
    assert bool(tries(agent, command)) == denied


def test_only_the_session_whose_work_went_back_is_asked(repo):
    bystander, guilty, later = (Agent(repo, name) for name in ("bystander", "guilty", "later"))
    bystander.write("fine", "x")
    guilty.prompt("add the banner")
    guilty.write("bad", "x")
    repo.store.undo_session("guilty")
    told = context(later.send("SessionStart", source="startup"))
    assert told == "Entry 1 of the regression log has no cause yet: Unexplained rollback of bad."
    assert [(other.stop().get("decision"), tries(other)) for other in (bystander, later)] == [(None, None)] * 2
    assert "deny" not in deliver("generic", {"event": "before_tool", "cwd": str(repo.root), "agent": "other"})
    assert 'Write(bad), made for the prompt "add the banner"' in tries(guilty)


def test_several_entries_are_retired_together_or_not_at_all(repo):
    for number in range(3):
        repo.store.add_regression(Explanation(f"what {number}", "why", "rule"))
    repo.run("regressions", "retire", 1, 9, code=1)
    assert [entry["number"] for entry in repo.json("regressions", "retire", 2, 3)] == [2, 3]
    assert [bool(entry.retired) for entry in repo.store.list_regressions()] == [False, True, True]


def test_an_agent_s_own_restore_needs_the_three_answers(repo, agent):
    agent.bash("rollback-hooks undo --yes")
    assert agent.ran.returncode == 4
    assert not (repo / "app.py").exists()


@pytest.mark.parametrize("source", ["startup", "compact"])
def test_a_session_starts_with_the_principles_that_matter_most(repo, source):
    for principle in ["Test first.", "test FIRST", *(f"rule {number} " * 15 for number in range(30)), "ended"]:
        last = repo.store.add_regression(Explanation("what", "why", principle))
    repo.run("regressions", "retire", last.number)
    said = context(Agent(repo).send("SessionStart", source=source))
    assert len(said) <= 1500
    assert "regression log" in said.splitlines()[0]
    assert said.splitlines()[1].startswith('- "test FIRST" (broken 2 times')
    assert said.splitlines()[2].startswith('- "rule 29')
    assert "ended" not in said


def test_a_path_s_lesson_comes_once_a_session_even_in_a_fresh_clone(repo, agent, tmp_path):
    repo.store.undo(explanation=EXPLAINED)
    shutil.copytree(repo.root, tmp_path / "clone")
    with Project(tmp_path / "clone") as clone:
        first, second, third = (Agent(clone, name) for name in "abc")
        first.write("other", "x")
        assert first.said == {}
        first.write("app.py", "1")
        assert ANSWERS[2] in context(first.said)
        first.write("app.py", "2")
        assert first.said == {}
        second.bash("cat ./app.py")
        assert ANSWERS[2] in context(second.said)
        third.bash("echo 3 | tee $(ls *.py)")
        assert ANSWERS[2] in context(third.said_after)


def test_a_host_that_drops_context_before_a_tool_gets_it_after(repo, agent):
    repo.store.undo(explanation=EXPLAINED)
    call = {"cwd": str(repo.root), "tool_name": "write_file", "tool_input": {"file_path": "app.py", "content": "x"}}
    assert deliver("gemini", call | {"hook_event_name": "BeforeTool"}) == {}
    assert ANSWERS[2] in context(deliver("gemini", call | {"hook_event_name": "AfterTool"}))


@pytest.mark.parametrize(("mode", "denied"), [("once", [True, False]), ("warn", [False] * 2), ("deny", [True] * 2)])
def test_a_repeat_meets_its_lesson_in_a_later_session(repo, agent, mode, denied):
    agent.bash("ls")
    repo.store.undo(explanation=EXPLAINED)
    repo.settings(f'[regressions]\non_repeat = "{mode}"')
    later = Agent(repo, "later")
    assert tries(later, "ls") is None
    first = tries(later, "rm   app.py")
    assert ANSWERS[2] in (first or context(later.said))
    assert [bool(first), bool(tries(later, "rm app.py"))] == denied
    assert repo.json("regressions", "stats")["repeats_stopped"] == sum(denied)
    repo.store.retire_regression(1)
    assert tries(Agent(repo, "last"), "rm app.py") is None


def test_content_that_was_rolled_back_is_known_however_it_was_written(repo):
    Agent(repo).bash("echo bad > app.py")
    repo.store.undo(explanation=EXPLAINED)
    later = Agent(repo, "later")
    assert tries_to_write(later, "app.py", "better\n") is None
    assert tries_to_write(later, "other.py", "bad\n") is None
    assert tries_to_write(later, "app.py", "bad\n")


def test_a_reversed_rollback_teaches_nothing(repo, agent):
    repo.store.undo(explanation=EXPLAINED)
    repo.store.redo()
    assert tries(Agent(repo, "later"), "rm app.py") is None


def test_an_entry_that_git_took_still_counts_and_is_put_back_on_request(repo, agent):
    repo.store.undo(explanation=EXPLAINED)
    repo.sh("git clean -fdq")
    agent.prompt()
    assert ANSWERS[2] in context(Agent(repo, "later").send("SessionStart"))
    assert len(repo.json("regressions", "list")) == 1
    assert not (repo / LOG).exists()
    repo.run("init")
    assert ANSWERS[1] in repo.log


def test_a_log_that_cannot_be_read_costs_no_checkpoint(repo, agent):
    repo.write({LOG: "# Log".encode("utf-16")})
    agent.bash("touch new")
    assert "UTF-16" in agent.said["systemMessage"]
    assert "new" in repo.files()


def test_verify_marks_a_passing_turn_and_runs_only_after_changes(repo, tmp_path):
    user_settings(f'[verify]\ncommand = "echo ran >> {tmp_path}/runs"')
    agent = Agent(repo)
    for command in ("true", "touch new"):
        agent.prompt()
        agent.bash(command)
        assert agent.stop() == {}
    assert (tmp_path / "runs").read_text() == "ran\n"
    assert [each.good for each in repo.store.list_checkpoints()] == [True, False]


def test_a_failing_verify_shows_the_output_once(repo, agent):
    user_settings('[verify]\ncommand = "cat app.py"')
    reason = agent.stop()["reason"]
    assert "No such file" in reason
    assert "undo --turn" in reason
    assert agent.stop(stop_hook_active=True) == {}


def test_a_failing_verify_can_roll_the_turn_back_beside_the_service(repo, service):
    user_settings('[verify]\ncommand = "cat app.py"\non_failure = "rollback"\n[regressions]\nrequire = "before"')
    agent = InstalledAgent(repo)
    agent.prompt()
    agent.bash("rm app.py")
    assert "regressions explain 1" in agent.stop()["reason"]
    assert (repo / "app.py").exists()
    assert [(each.pending, each.prompted) for each in repo.store.list_regressions()] == [(True, False)]


@pytest.mark.parametrize("settings", ['command = "no-such-program"', 'command = "sleep 60"\ntimeout = "0.1s"'])
def test_a_verify_that_cannot_run_rolls_nothing_back(repo, agent, settings):
    user_settings(f'[verify]\non_failure = "rollback"\n{settings}')
    assert "nothing was verified" in agent.stop()["systemMessage"]
    assert not (repo / "app.py").exists()


def test_a_repository_cannot_bring_a_verify_command(repo, agent):
    repo.settings('[verify]\ncommand = "touch ran"')
    assert "verify is ignored" in agent.stop()["systemMessage"]
    assert not (repo / "ran").exists()


def test_stats(repo):
    repo.sh("git commit -q --allow-empty -m 'rollback: reverted to a from b'")
    assert "log is empty" in repo.run("regressions", "stats").stdout
    for flag in ("--prompted", "--prompted", "--path=app.py", "--path=app.py"):
        repo.run("regressions", "add", *FLAGS, flag)
    found = repo.json("regressions", "stats")
    assert (found["ratio"], found["trend"], found["note"]) == (0.5, "rising", None)
    assert found["repeated_principles"] == [{"name": ANSWERS[2], "count": 4}]
    assert found["hot_paths"] == [{"name": "app.py", "count": 2}]


def test_an_event_that_arrives_twice_is_one_denial(repo, agent):
    repo.store.undo()
    for expected in (True, False):
        call = agent.begin("Bash", {"command": "touch more"})
        assert [bool(denial(said)) for said in (agent.said, agent.send("PreToolUse", **call))] == [expected] * 2


def test_verify_takes_back_only_the_last_turn_of_a_host_that_names_none(project):
    user_settings('[verify]\ncommand = "test ! -e bad"\non_failure = "rollback"')
    for name in ("good", "bad"):
        for kind in ("before_tool", "after_tool", "turn_ended"):
            deliver("generic", {"event": kind, "cwd": str(project.root), "command": name})
            project.write({name: ""} if kind == "before_tool" else {})
    assert set(project.state()) == {"good"}


def test_run_says_when_verify_has_taken_its_work_back(project):
    user_settings('[verify]\ncommand = "echo the cause; false"\non_failure = "rollback"')
    said = project.run("run", "--", "touch", "new").stderr
    assert "the cause" in said
    assert "redo" in said
