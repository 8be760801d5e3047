"""Undo, redo, and other people's work."""

from datetime import timedelta

import pytest

from rollback_hooks import ConflictError, NotFoundError
from rollback_hooks.history.changes import authorship
from tests.support import FLAGS, Agent, Project

LINES = "".join(f"line {number}\n" for number in range(1, 61))
ANSWERED = " ".join(f"'{word}'" for word in FLAGS)


def versions(project, *contents):
    for content in contents:
        project.write({"a": content})
        project.save()


def test_undo_goes_further_each_time_and_redo_comes_back(project):
    versions(project, "1", "2", "3")
    project.write({"a": "unsaved"})
    seen = []
    for step in (*[project.store.undo] * 3, *[project.store.redo] * 3, project.store.undo):
        step()
        seen.append(project.read("a"))
    assert seen == ["3", "2", "1", "2", "3", "unsaved", "3"]


def test_undo_n_and_the_ends_of_history(project):
    versions(project, "1", "2", "3")
    assert "only 2 steps" in project.run("undo", 3, "--yes", code=1).stderr
    assert "nothing to redo" in project.run("redo", "--yes", code=1).stderr
    project.run("undo", 2, code=4)
    assert project.json("undo", 2, "--yes")["changed"] == ["a"]
    assert project.read("a") == "1"
    assert "nothing to undo" in project.run("undo", "--yes", code=1).stderr


def test_work_after_an_undo_leads_back_to_where_it_started(project):
    versions(project, "1", "2", "damage")
    project.store.undo()
    versions(project, "4")
    assert [(project.store.undo(), project.read("a"))[1] for _ in range(2)] == ["2", "1"]


def test_a_reverted_path_is_not_damaged_again_by_undoing_later_work(project):
    versions(project, "good")
    first = project.save()
    versions(project, "damage")
    project.revert(first, "a")
    project.write({"b": "later"})
    project.save()
    assert project.store.undo().changed == ["b"]


def test_hazard_redo_brings_back_a_hand_edit_and_withdraws_the_pending_entry(repo):
    saved = repo.save()
    Agent(repo).write("app.py", "agent\n")
    repo.write({"src/lib.py": "by hand\n", ".env": "ignored"})
    before = repo.state()
    repo.revert(saved, clean=True)
    assert "not yet explained" in repo.log
    repo.store.redo()
    assert repo.state() == before
    assert "not yet explained" not in repo.log


@pytest.mark.parametrize("folder", ["", "src"])
def test_hazard_undoing_a_turn_keeps_a_person_s_edits(either, folder):
    either.write({"text": LINES})
    agent = Agent(either)
    agent.prompt()
    agent.write("text", LINES.replace("line 1\n", "agent\n"))
    either.write({"text": either.read("text").replace("line 50\n", "person\n"), "app.py": "person\n"})
    agent.bash("mkdir new; touch new/file; rm src/lib.py")
    agent.stop()
    either.write({"new/mine": "person"})
    done = either.json("undo", "--turn", "--yes", cwd=either / folder)
    assert done["changed"] == ["new/file", "src/lib.py", "text"]
    assert either.read("text") == LINES.replace("line 50\n", "person\n")
    assert (either.read("app.py"), either.read("new/mine")) == ("person\n", "person")


def test_hazard_undoing_one_agent_s_session_keeps_the_other_s(repo):
    one, other = Agent(repo, "session-a"), Agent(repo, "other")
    one.write("a", "1")
    other.write("b", "1")
    one.write("a", "2")
    assert repo.json("undo", "--session", "session-a", "--yes")["changed"] == ["a"]
    assert not (repo / "a").exists()


def test_hazard_a_session_that_changed_nothing(repo):
    Agent(repo, "busy").write("a", "1")
    Agent(repo, "idle").bash("true")
    assert "nothing to undo" in repo.run("undo", "--session", "idle", "--yes").stdout
    assert (repo / "a").exists()
    assert not (repo / "ops").exists()


@pytest.mark.parametrize("how", ["", "--call"])
def test_hazard_the_agent_undoes_twice_through_its_shell(repo, how):
    agent = Agent(repo)
    agent.prompt()
    for content in ("1", "2", "3"):
        agent.write("a", content)
    for expected in ("2", "1"):
        agent.bash(f"rollback-hooks undo {how} --yes {ANSWERED}")
        assert repo.read("a") == expected, agent.ran


def test_hazard_an_agent_once_ran_in_the_folder_above(tmp_path):
    with Project(tmp_path / "code") as code, Project(tmp_path / "code/a") as a:
        code.write({"a/file": "1", "b/file": "1"})
        a.sh("git init -q")
        Agent(code).bash("true")
        saved = a.json("checkpoint")["id"]
        code.write({"a/file": "2", "b/file": "2"})
        a.run("revert", saved, "--yes")
        assert (code.read("a/file"), code.read("b/file")) == ("1", "2")


def test_an_edit_tool_owns_only_the_path_it_names(repo):
    with Agent(repo).calling("Write", {"file_path": str(repo / "a"), "content": "x"}):
        repo.write({"a": "x", "app.py": "person"})
    assert repo.store.undo_call().changed == ["a"]


def test_a_true_conflict_changes_nothing_and_is_shown(repo):
    repo.write({"text": LINES})
    Agent(repo).bash("echo agent > text; touch other")
    repo.write({"text": "person\n"})
    before = repo.state()
    done = repo.run("undo", "--call", "--yes", "--json", code=4)
    assert "<<<<<<< now\nperson" in done.stderr
    assert '"path": "text"' in done.stdout
    assert repo.state() == before
    repo.store.undo_call(force=True)
    assert repo.read("text") == LINES


def test_a_shell_call_does_not_own_an_overlapping_edit_and_the_plan_has_doubts(repo):
    with Agent(repo, "one").calling("Bash", {"command": "make"}) as call:
        Agent(repo, "other").write("theirs", "x")
        repo.write({"ours": "x"})
    plan = repo.store.undo_call(call, dry_run=True)
    assert plan.changed == ["ours"]
    assert "overlapped" in plan.warnings[0]


def test_a_long_call_or_one_that_waited_is_uncertain(repo, monkeypatch):
    agent = Agent(repo)
    with agent.calling("Bash", {"command": "make"}):
        agent.send("PermissionRequest", tool_name="Bash", tool_input={"command": "make"})
        repo.write({"a": "x"})
    monkeypatch.setattr(authorship, "LONG_CALL", 0)
    assert "waited at a permission prompt and ran for" in repo.store.undo_call(dry_run=True).warnings[0]


def test_a_call_is_named_by_its_checkpoint(repo):
    agent = Agent(repo)
    agent.write("a", "1")
    made = repo.store.get_checkpoint("latest").id
    agent.write("b", "1")
    assert repo.store.undo_call(made).changed == ["a"]
    with pytest.raises(NotFoundError):
        repo.store.undo_call("nobody")


@pytest.fixture
def operation(project):
    project.write({"text": LINES, "other": "1"})
    project.save()
    project.write({"text": LINES.replace("line 1\n", "edited\n"), "new": "x"})
    project.save()
    made = project.store.list_ops()[0].id
    project.write({"other": "2"})
    project.save()
    return made


def test_op_revert_takes_back_only_that_operation_and_can_be_reverted_itself(project, operation):
    before, done = project.state(), project.json("op", "revert", operation, "--yes")
    assert (done["changed"], project.read("other")) == (["new", "text"], "2")
    assert done["safety_checkpoint"]
    project.store.selective_revert(done["op_id"])
    assert project.state() == before


def test_op_revert_refuses_over_later_edits_unless_told_how(project, operation):
    project.write({"text": project.read("text") + "later\n"})
    project.run("op", "revert", operation, "--yes", code=4)
    project.store.selective_revert(operation, merge=True)
    assert project.read("text") == LINES + "later\n"
    with pytest.raises(ConflictError, match="new"):
        project.store.selective_revert(operation)
    project.store.selective_revert(operation, force=True)
    assert project.read("text") == LINES


def test_op_revert_compares_with_the_real_predecessor_in_time(project):
    versions(project, "1", "2")
    project.store.undo()
    project.write({"b": "x"})
    project.save()
    assert project.store.selective_revert(project.store.list_ops()[0].id).changed == ["b"]
    with pytest.raises(NotFoundError, match="came first"):
        project.store.selective_revert(project.store.list_ops()[-1].id)


@pytest.fixture
def three_turns(repo):
    """Each turn overwrites w.py. Between them, a person and another session write files of their own."""
    agent, other, names = Agent(repo), Agent(repo, "other"), []
    for number in (1, 2, 3):
        agent.prompt(f"wrong {number}")
        names.append(agent.turn_id)
        agent.bash(f"echo {number} > w.py")
        repo.write({f"mine{number}": "x"})
        other.prompt("elsewhere")
        other.write(f"theirs{number}", "x")
    return names


def test_since_a_turn_takes_back_its_session_s_later_turns_in_one_restore(repo, three_turns):
    said = repo.run("undo", "--since", three_turns[1], "--yes").stdout
    assert 'Took back the turns from "wrong 2" on' in said
    assert (repo.read("w.py"), repo.sh("echo mine* theirs*")) == ("1\n", "mine1 mine2 mine3 theirs1 theirs2 theirs3")
    assert [turn.undone for turn in repo.store.list_turns(session="session-1")] == [True, True, False]
    repo.store.redo()
    assert (repo.read("w.py"), repo.store.list_regressions()) == ("3\n", [])


def test_since_a_time_takes_back_the_turns_of_every_session(repo, three_turns):
    second = repo.store.list_turns(session="session-1")[1].started_at - timedelta(microseconds=10)
    assert repo.store.undo_since(second.isoformat()).changed == ["theirs2", "theirs3", "w.py"]
    assert repo.store.undo_since("10m").changed == ["theirs1", "w.py"]
    assert repo.sh("echo mine*") == "mine1 mine2 mine3"
    assert "neither a turn" in repo.run("undo", "--since", "yesterday", code=1).stderr


def test_after_since_an_earlier_turn_without_a_visible_change_still_stops_undo(repo):
    agent = Agent(repo)
    for command in ("echo good > good", "python3 -c pass", "python3 -c 1", "echo bad > bad"):
        agent.prompt(command)
        agent.bash(command)
    repo.store.undo_since(repo.store.list_turns()[1].name)
    assert 'the turn "python3 -c pass"' in repo.run("undo", "--turn", "--yes", code=4).stderr


def test_a_turn_names_the_states_after_and_before_it(repo, three_turns):
    second = three_turns[1]
    assert "-1\n+2\n" in repo.run("diff", f"{second}^", second, "--patch").stdout
    repo.run("revert", f"{second}^", "--yes")
    assert (repo.read("w.py"), repo.sh("echo mine*")) == ("1\n", "mine1")
    (talker := Agent(repo)).prompt("only talk")
    assert "made no call" in repo.run("show", talker.turn_id, code=1).stderr


def test_a_dry_run_that_would_conflict_names_the_turn_and_exits_as_the_real_run(repo, three_turns):
    undo = "undo", "--turn", three_turns[0], "--yes"
    assert 'Taking back the turn "wrong 1"' in repo.run(*undo, "--dry-run", code=4).stdout
    assert repo.json(*undo, "--dry-run", code=4)["conflicts"][0]["path"] == "w.py"
    repo.run(*undo, code=4)


def test_a_turn_is_no_longer_undone_once_a_revert_has_brought_its_work_back(repo, three_turns):
    repo.store.undo_turn(three_turns[2])
    repo.revert(three_turns[2])
    turn = repo.store.list_turns(session="session-1")[0]
    assert (repo.read("w.py"), turn.undone, turn.partly_undone) == ("3\n", False, False)


def test_an_ignored_file_that_the_agent_moved_goes_back_and_leaves_no_copy(repo):
    repo.write({"src/.env": "KEY=1\n", "data/deep/a.txt": "a"})
    before, agent = repo.state(), Agent(repo)
    agent.prompt()
    agent.bash("mv src lib; mv data out")
    assert repo.json("undo", "--turn", "--yes")["kept"] == []
    assert repo.state() == before


def test_since_refuses_the_id_of_a_prompt_that_is_no_turn(repo):
    agent = Agent(repo)
    agent.prompt("/undo")
    agent.bash("ls")
    assert "neither a turn" in repo.run("undo", "--since", agent.turn_id, "--yes", code=1).stderr
