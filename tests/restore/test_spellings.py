"""Where the disk ignores case and Unicode form, a path is known by the disk's own spelling."""

import os

import pytest

from rollback_hooks.hooks.service import watcher
from rollback_hooks.workspace.write import apply
from tests.hooks.service.test_watcher import Watched
from tests.support import Agent, alarm, heed, question, user_settings

COMPOSED, DECOMPOSED = "caf\u00e9.md", "cafe\u0301.md"


@pytest.fixture
def disk(caseless):
    return caseless


@pytest.fixture
def agent(repo):
    repo.write({".env": "KEY=precious\n", "data/Photo.JPG": "a photo\n"})
    repo.write({"content/post.md": "my post\n", "Button.tsx": "a button\n", DECOMPOSED: "by Finder\n"})
    agent = Agent(repo)
    agent.prompt()
    return agent


def undo_and_redo(repo, before):
    after = repo.state()
    repo.run("undo", "--turn", "--yes")
    assert repo.state() == before != after
    repo.run("redo", "--yes")
    assert repo.state() == after


@pytest.mark.parametrize(("command", "named"), [("rm -rf Content", "content/"), (f"rm {COMPOSED}", DECOMPOSED)])
def test_a_removal_in_another_spelling_is_that_file_s_loss(repo, agent, command, named):
    before = repo.state()
    agent.bash(command)
    assert f"deleted {named}" in alarm(agent.said_after)[0]
    assert [change.uncertain for change in repo.store.undo_turn(dry_run=True).changes] == [False]
    undo_and_redo(repo, before)


def test_a_file_that_cannot_be_saved_is_asked_about_in_any_spelling(repo, agent):
    user_settings('[capture]\nmax_file_size = "1 KiB"\n')
    repo.write({"Film.mov": "x" * 2000})
    agent.begin("Bash", {"command": f"rm {str(repo.root).replace('project', 'PROJECT')}/film.MOV"})
    assert "Film.mov" in question(agent.said)


@pytest.mark.parametrize(
    "how", ["echo a button and more > button.tsx", "echo a button and more > new; mv new button.tsx"]
)
def test_a_write_in_another_spelling_changes_that_file(repo, agent, how):
    before = repo.state()
    with agent.calling("Write", {"file_path": str(repo / "button.tsx"), "content": "a button and more\n"}):
        repo.sh(how)
    assert agent.said_after == {}
    undo_and_redo(repo, before)


@pytest.mark.parametrize(
    "command",
    [
        "mv Button.tsx x; mv x button.tsx",
        "mv content x; mv x Content",
        "mv content x; mv x Content; echo more >> Content/post.md; touch Content/new",
        "mv src x; mv x SRC",
        f"mv {DECOMPOSED} x; mv x {COMPOSED}",
        "rm -r content; echo a file > CONTENT",
        "mv data x; mv x DATA; mv .env x; mv x .ENV",
        "echo new > x; mv x .ENV",
    ],
)
def test_a_rename_by_case_is_taken_back(repo, agent, command):
    repo.write({"src/node_modules/left-out.js": ""})
    before = repo.state()
    agent.bash(command)
    undo_and_redo(repo, before)


REPLACED = "rm -r data; mkdir DATA; echo new > DATA/photo.jpg"


def test_the_alarm_s_command_brings_back_what_was_replaced_in_another_spelling(repo, agent):
    before = repo.state()
    agent.bash(REPLACED)
    heed(agent)
    assert repo.state() == before


@pytest.mark.parametrize(
    ("command", "path"),
    [("mv app.py x; mv x App.py", "app.py"), ("echo new > x; mv x .ENV", ".env"), (REPLACED, "data/Photo.JPG")],
)
@pytest.mark.parametrize("how", ["restore", "revert"])
def test_a_named_path_comes_back_under_its_old_spelling(repo, agent, how, command, path):
    before, saved = repo.state(), repo.save()
    agent.bash(command)
    repo.run(how, *[saved] * (how == "revert"), path, "--yes")
    assert repo.state() == before


def test_writing_such_a_plan_again_changes_nothing(repo, agent, monkeypatch):
    before, write = repo.state(), apply._Writer.write
    agent.bash("mv content x; mv x Content; echo more >> Content/post.md")
    monkeypatch.setattr(apply._Writer, "write", lambda *arguments: write(*arguments) + write(*arguments))
    assert (repo.store.undo_turn().skipped, repo.state()) == ([], before)


@pytest.mark.parametrize("content", ["my post\n", "another post\n"])
def test_a_later_file_in_another_spelling_stays_and_is_named(repo, agent, content):
    agent.bash("rm content/post.md")
    repo.write({"content/POST.md": content})
    (skipped,) = repo.json("undo", "--turn", "--yes", code=3)["skipped"]
    assert ("content/POST.md, which stays" in skipped["detail"], repo.read("content/POST.md")) == (True, content)


def test_restore_and_history_find_a_file_by_any_spelling(repo, agent):
    before = repo.state()
    agent.bash(f"rm -r content {DECOMPOSED}; echo bad > Button.tsx")
    assert repo.json("history", "CONTENT/Post.md")
    repo.run("restore", "CONTENT/Post.md", COMPOSED, "button.TSX", "--yes")
    assert repo.state() == before


def test_a_project_has_one_store(repo, tmp_path):
    agent = Agent(repo, cwd=repo.root.with_name("PROJECT"))
    agent.launched_in = repo.root.with_name("Project")
    agent.prompt()
    agent.write("new.py", "x")
    assert repo.json("--cwd", agent.cwd, "undo", "--turn", "--yes")["changed"] == ["new.py"]
    assert len(list(tmp_path.glob("data/stores/project-*"))) == len(list(tmp_path.glob("data/stores/[pP]*"))) == 1


def test_a_file_that_git_tracks_in_another_spelling_counts_as_tracked(repo):
    repo.write({f"dist/{COMPOSED}": "kept in git"})
    repo.sh(f"echo dist >> .gitignore; git add -f dist; mv dist/{COMPOSED} x; mv x dist/{DECOMPOSED}")
    repo.save()
    assert f"dist/{DECOMPOSED}" in repo.files()


def test_the_observer_s_checkpoint_equals_a_full_scan_s(repo, tmp_path, monkeypatch):
    user_settings('[watch]\nscan = "observer"')
    monkeypatch.setattr(watcher, "is_on_local_disks", lambda _: True)
    with repo.internals(tmp_path / "peer") as peer:
        watched = Watched(repo, peer)
        for step in ("mv app.py x; mv x App.py", "echo 2 > APP.PY", "mv src x; mv x Src", "echo 2 > Src/LIB.py"):
            repo.sh(step)
            assert watched.agrees(), step
        watched.worker.stop()
    assert (None in watched.hints[1:], sorted(os.listdir(repo / "src"))) == (False, ["lib.py"])
