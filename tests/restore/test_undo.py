"""Undo, redo, and other people's work."""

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
