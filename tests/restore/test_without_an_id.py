"""`restore PATH`, the other ways to name a checkpoint, and the errors that name the command that was meant."""

import pytest

from rollback_hooks import AmbiguousIdError, NotFoundError, RefusedError
from rollback_hooks.workspace.store.checkpoints import Cause
from tests.support import Agent, live_database


@pytest.fixture
def agent(repo):
    repo.write({"notes/a.txt": "a\n", "notes/deep/b.txt": "b\n", ".env": "KEY=1\n"})
    return Agent(repo)


def test_each_path_goes_back_before_its_own_latest_change_and_nothing_else_moves(repo, agent):
    for command in ("rm -r notes .env", "echo 1 > app.py", "echo 2 > app.py", "echo 3 > src/lib.py", "ls"):
        agent.prompt(command)
        agent.bash(command)
    done = repo.json("restore", "notes", "../project/app.py", ".env", "--yes")
    assert (done["kind"], done["changed"]) == ("revert", [".env", "app.py", "notes/a.txt", "notes/deep/b.txt"])
    assert [repo.read(each) for each in ("app.py", "src/lib.py", "notes/deep/b.txt")] == ["1\n", "3\n", "b\n"]
    assert done["regression"]["pending"]
    repo.store.redo()
    assert ((repo / "notes").exists(), repo.read("app.py")) == (False, "2\n")


def test_one_file_of_a_deleted_folder_comes_back_and_the_plan_says_who_deleted_it(repo, agent):
    agent.bash("rm -r notes")
    said = repo.run("restore", "notes/deep/b.txt", "--yes").stdout
    assert ("rm -r notes" in said, repo.read("notes/deep/b.txt"), (repo / "notes/a.txt").exists()) == (
        True,
        "b\n",
        False,
    )


def test_a_change_that_no_checkpoint_has_yet_is_the_latest_and_so_is_a_restore(repo, agent):
    agent.bash("echo 1 > app.py; echo new > new.py")
    repo.store.undo_turn()
    repo.write({"app.py": "typo"})
    repo.store.restore_paths(["app.py", "new.py"])
    assert (repo.read("app.py"), repo.read("new.py")) == ("print('hello')\n", "new\n")


def test_a_mid_run_checkpoint_is_no_version(repo, agent):
    with agent.calling("Bash", {"command": "rm -r notes"}):
        repo.sh("rm notes/a.txt")
        (call,) = repo.store._workspace.store.calls.under_way()
        repo.store._workspace.checkpoint(Cause("watch", "during", session=call.session, call=call.seq))
        repo.sh("rm -r notes")
    assert "notes/a.txt" in repo.store.show_checkpoint("latest^").files
    assert repo.store.restore_paths(["notes"]).changed == ["notes/a.txt", "notes/deep/b.txt"]


def test_a_dotfile_and_a_file_of_another_repository_come_back_in_one_step(repo, agent, home):
    (home / ".zshrc").write_text("precious\n")
    repo.sh("git init -q ~/lib; echo lib > ~/lib/f")
    agent.bash("echo x > ~/.zshrc; rm ~/lib/f; rm app.py")
    agent.bash("echo y > ~/other")
    repo.run("restore", str(home / ".zshrc"), str(home / "lib/f"), "app.py", "--yes")
    assert [(home / each).read_text() for each in (".zshrc", "lib/f")] == ["precious\n", "lib\n"]
    repo.store.redo()
    assert ((home / ".zshrc").read_text(), (home / "lib/f").exists(), (repo / "app.py").exists()) == (
        "x\n",
        False,
        False,
    )


@pytest.mark.parametrize(
    ("path", "said"),
    [("src/lib.py", "has not changed"), ("nothing", "No checkpoint has"), ("node_modules/x", "is not captured")],
)
def test_a_path_without_an_earlier_version_is_refused_with_the_cause(repo, agent, path, said):
    repo.write({"node_modules/x": "1"})
    agent.bash("rm app.py")
    assert said in repo.run("restore", "app.py", path, "--yes", code=1).stderr
    assert not (repo / "app.py").exists()


def test_a_suffix_names_a_checkpoint_and_each_caret_goes_one_back(repo):
    ids = [repo.write({"app.py": str(number)}) or repo.save() for number in range(3)]
    names = [ids[2][-4:], f"{ids[2][-6:]}^", "latest^^"]
    assert [repo.store.get_checkpoint(name).id for name in names] == ids[::-1]
    with pytest.raises(NotFoundError, match="is the oldest"):
        repo.store.get_checkpoint("latest^^^")
    repo.sh(f"git branch {ids[0][-4:]}")
    with pytest.raises(AmbiguousIdError, match="and the commit"):
        repo.revert(ids[0][-4:])


@pytest.mark.parametrize(
    ("words", "code"),
    [("revert ID notes", 1), ("revert ID", 0), ("undo ID", 2), ("undo notes/a.txt", 2), ("undo TURN", 2)],
)
def test_an_id_that_is_one_step_too_late_gets_the_command_that_was_meant(repo, agent, words, code):
    agent.prompt("Tidy up")
    agent.bash("rm -r notes")
    damage = repo.store.get_checkpoint("latest")
    done = repo.run(*words.replace("ID", damage.id).replace("TURN", damage.turn_id).split(), "--yes", code=code)
    repo.follow((done.stdout + done.stderr).strip())
    assert repo.read("notes/a.txt") == "a\n"


def test_again_goes_further_back_and_never_brings_the_damage_back(repo, agent):
    for version in "123":
        agent.bash(f"echo {version} > app.py")
    for wanted in ("2\n", "1\n", "print('hello')\n"):
        repo.store.restore_paths(["app.py"], no_fault=True)
        assert repo.read("app.py") == wanted
    with pytest.raises(NotFoundError, match="is as in its oldest checkpoint"):
        repo.store.restore_paths(["app.py"])


def test_an_edit_during_the_question_is_asked_about_anew(repo, agent):
    agent.bash("echo agent >> app.py")
    plans = []

    def confirm(plan):
        plans.append(plan)
        repo.write({"app.py": "print('hello')\nagent\nmine\n"})
        return len(plans) == 1

    with pytest.raises(RefusedError):
        repo.store.restore_paths(["app.py"], confirm=confirm)
    assert "mine" in repo.read("app.py")


@pytest.mark.parametrize("is_mine", [True, False])
def test_the_plan_gives_the_command_for_an_agent_s_older_change(repo, agent, is_mine):
    agent.prompt()
    agent.bash("rm notes/a.txt")
    (repo.sh if is_mine else agent.bash)("echo new > notes/new.txt")
    said = repo.run("restore", "notes", "--dry-run").stdout
    assert ("It may be your own" in said) == is_mine
    repo.follow(said.strip())
    assert ((repo / "notes/a.txt").exists(), (repo / "notes/new.txt").exists()) == (True, is_mine)


def test_a_server_s_files_are_not_a_folder_s_latest_change(repo, agent):
    repo.sh("echo 'dev.db*' >> .gitignore")
    with live_database(repo / "dev.db", keeps_writing=True):
        agent.bash("rm src/lib.py")
        assert repo.store.restore_paths(["."]).changed == ["src/lib.py"]


def test_a_bare_name_gets_its_folder(repo, agent):
    agent.bash("rm notes/deep/b.txt")
    assert "Did you mean notes/deep/b.txt?" in repo.run("restore", "b.txt", code=1).stderr


def test_a_project_s_docs_folder_comes_and_goes_like_any_other(repo, agent):
    agent.bash("mkdir docs; echo x > docs/index.md")
    repo.store.undo_turn()
    assert not (repo / "docs").exists()
    assert "an earlier restore" in repo.run("restore", "docs", "--dry-run").stdout
