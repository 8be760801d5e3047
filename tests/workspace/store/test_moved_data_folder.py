"""Rows and the session index name stores by their absolute paths, and the data folder can move all the same."""

import shutil

import pytest

from rollback_hooks.base.system.locations import Root
from rollback_hooks.history.sessions.index import SessionIndex
from rollback_hooks.hooks.service.freshness import RootFreshness
from rollback_hooks.workspace.store.turns import SessionKey
from tests.support import EXPLAINED, Agent


@pytest.fixture(params=["linked", "only its stores linked", "named anew", "copied"])
def move(request, tmp_path, monkeypatch):
    def move_the_data_folder():
        old, new = tmp_path / ("data/stores" if "stores" in request.param else "data"), tmp_path / "big disk"
        (shutil.copytree if request.param == "copied" else shutil.move)(old, new)
        if "linked" in request.param:
            old.symlink_to(new)
        else:
            monkeypatch.setenv("ROLLBACK_HOOKS_HOME", str(new))

    return move_the_data_folder


def test_a_turn_in_several_roots_is_undone_although_the_folder_moved_during_a_call(app, lib, home, move):
    app.sh("git worktree add -q ../feature")
    files = [app / "app.py", lib / "app.py", app / "../feature/app.py", home / ".zshrc"]
    before, agent = [file.read_text() for file in files], Agent(app)
    agent.prompt()
    agent.bash("echo new > app.py; echo new > ../feature/app.py; echo new > ~/.zshrc")
    with agent.calling("Bash", {"command": "echo new > ../lib/app.py"}):
        lib.write({"app.py": "new\n"})
        move()
    agent.stop()
    app.store.undo_turn(explanation=EXPLAINED)
    assert [file.read_text() for file in files] == before


def test_a_restore_of_several_roots_is_reversed(app, lib, move):
    agent = Agent(app)
    agent.prompt()
    agent.bash("echo new > app.py; echo new > ../lib/app.py")
    app.store.undo_turn(explanation=EXPLAINED)
    app.reopen()
    move()
    app.store.redo()
    assert (app.read("app.py"), lib.read("app.py")) == ("new\n", "new\n")


def test_a_session_still_knows_where_it_stood(app, lib, move):
    agent = Agent(app)
    agent.prompt()
    agent.bash("echo new > ../lib/app.py")
    move()
    index = SessionIndex(SessionKey(agent.host, agent.session))
    assert [index.has_only_reached_into(Root.at(root)) for root in (app.root, lib.root)] == [False, True]


def test_a_store_of_one_s_own_choice_is_not_taken_for_the_usual_one_of_that_name(repo, tmp_path):
    repo.save()
    chosen = Root(repo.root, tmp_path / repo.store.path.name)
    chosen.store.mkdir()
    assert Root.from_json(chosen.to_json()) == chosen


def test_a_service_does_not_go_on_with_a_store_that_has_moved(repo, tmp_path):
    repo.save()
    (freshness := RootFreshness(repo.root)).watch_store(repo.store.path)
    assert freshness.holds()
    (tmp_path / "data").rename(tmp_path / "big disk")
    (tmp_path / "data").symlink_to("big disk")
    assert not freshness.holds()
