"""A person's rollback: a change of mind, a reason in one line, or nothing."""

import os
import pty
import shlex

import pytest

from rollback_hooks import Explanation, RefusedError
from rollback_hooks.base.model.own_files import LOG
from tests.support import ANSWERS, EXPLAINED, FLAGS, Agent, context, tries


@pytest.fixture
def agent(repo):
    repo.write({"notes.txt": "mine"})
    made = Agent(repo)
    made.prompt()
    made.bash("rm notes.txt")
    made.stop()
    return made


def on_a_terminal(repo, *arguments, typed=""):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed.encode())
    try:
        return repo.run(*arguments, stdin=terminal, input=None, timeout=60)
    finally:
        os.close(keyboard)
        os.close(terminal)


def test_a_change_of_mind_is_an_operation_and_teaches_nothing(repo, agent):
    assert repo.json("undo", "--turn", "--yes", "--no-fault")["regression"] is None
    assert repo.store.list_ops(limit=1)[0].details["no_fault"]
    assert not (repo / LOG).exists()
    assert "changed their mind" in context(agent.prompt())
    assert tries(agent, "rm notes.txt") is None
    assert repo.json("regressions", "stats")["note"] is None


def test_no_fault_is_refused_to_agents_by_the_setting_and_beside_answers(repo, agent):
    agent.bash("rollback-hooks undo --call --yes --no-fault")
    assert "for people only" in agent.ran.stderr
    repo.run("undo", "--turn", "--yes", "--no-fault", *FLAGS, code=2)
    repo.settings('[regressions]\nrequire = "before"')
    assert "require" in repo.run("undo", "--turn", "--yes", "--no-fault", code=4).stderr
    assert not (repo / "notes.txt").exists()


@pytest.mark.parametrize(
    ("flags", "typed"), [(("--yes", "-m", "those were my notes"), ""), ((), "y\nthose were my notes\n")]
)
def test_the_agent_hears_who_took_back_what_and_why(repo, agent, flags, typed):
    asked = on_a_terminal(repo, "undo", "--turn", *flags, typed=typed).stderr
    assert ("What went wrong?" in asked) == bool(typed)
    said = tries(agent)
    assert "The user took back Bash(rm notes.txt)" in said
    assert 'They said: "those were my notes"' in said
    assert "ask the user" in said
    assert repo.store.explain_regression(1, EXPLAINED).reason == "those were my notes"


def test_no_answer_on_a_terminal_leaves_the_entry_pending(repo, agent):
    on_a_terminal(repo, "undo", "--turn", typed="y\n\n")
    assert [(each.pending, each.reason) for each in repo.store.list_regressions()] == [(True, None)]


def test_a_rollback_on_a_terminal_is_a_person_s_catch(repo, agent):
    on_a_terminal(repo, "undo", "--turn", "--yes", *FLAGS)
    agent.prompt()
    agent.bash("touch new")
    with agent.calling("Bash", {"command": f"rollback-hooks undo --turn --yes {shlex.join(FLAGS)}"}):
        on_a_terminal(repo, "undo", "--turn", "--yes", *FLAGS)
    assert [each.prompted for each in repo.store.list_regressions()] == [True, False]


@pytest.mark.parametrize("answer", ["the cause", "Why it broke.", "<the cause>", "WHY", "...", "TODO", "n/a"])
def test_placeholders_are_refused_wherever_answers_are_given(repo, agent, answer):
    said = Explanation("lost the notes", answer, "look first")
    for attempt in (lambda: repo.store.undo_turn(explanation=said), lambda: repo.store.add_regression(said)):
        with pytest.raises(RefusedError, match="placeholder"):
            attempt()
    repo.store.undo_turn()
    with pytest.raises(RefusedError, match="own words: why"):
        repo.store.explain_regression(1, said)


@pytest.mark.parametrize("answers", [{}, {"explanation": Explanation(*ANSWERS)}])
def test_one_recovery_in_several_commands_is_one_entry(repo, agent, answers):
    agent.prompt()
    agent.bash("echo 1 > one")
    agent.bash("echo 2 > two")
    assert [repo.store.undo_call(**answers).regression.number for _ in range(3)] == [1, 1, 1]
    assert repo.store.list_regressions()[0].paths == ("two", "one", "notes.txt")


def test_a_rollback_after_a_new_prompt_or_for_another_reason_gets_its_own_entry(repo, agent):
    agent.bash("echo 1 > one")
    agent.bash("echo 2 > two")
    numbers = [repo.store.undo_call(reason=reason).regression.number for reason in ("wrong file", "wrong name")]
    agent.prompt()
    assert [*numbers, repo.store.undo_call().regression.number] == [1, 2, 3]


def test_the_demanded_command_needs_no_path(repo, agent):
    repo.store.undo_turn()
    program = tries(agent).splitlines()[1].partition(" regressions explain")[0]
    assert "rollback-hooks" in repo.sh(f"env PATH=/usr/bin:/bin {program} --version")
