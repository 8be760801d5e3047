"""When the history of a workspace ends, once its folder is gone."""

import os
import shutil
import socket
import threading
import time

import pytest

from rollback_hooks.base.system import locations
from rollback_hooks.hooks.service import server
from rollback_hooks.workspace.upkeep import retention
from tests.support import Agent, Project, make_repository, user_settings

DAY = 86400


@pytest.fixture
def old(tmp_path):
    """A project with a megabyte that only its latest checkpoint has."""
    with make_repository(tmp_path / "disk/old") as made:
        made.save("first")
        made.write({"data": os.urandom(1_000_000)})
        made.save()
        yield made


@pytest.fixture
def survives(old, project, monkeypatch):
    """Return whether `old` still has a store after another project's retention has run, so many days from now."""
    real_time = time.time

    def after(days):
        old.reopen()
        with monkeypatch.context() as patch, project.internals() as workspace:
            patch.setattr(time, "time", lambda: real_time() + days * DAY)
            retention.enforce(workspace.store, workspace.limits)
        return locations.own_store_for(old.root).exists()

    return after


def delete(project, on_day=1):
    shutil.rmtree(project.root)
    os.utime(project.root.parent, (time.time() + on_day * DAY,) * 2)


def test_it_ends_max_age_after_its_last_use(old, survives):
    delete(old)
    assert (survives(29), survives(31)) == (True, False)


def test_it_ends_at_the_first_chance_if_it_was_deleted_long_ago(old, survives):
    delete(old)
    assert not survives(400)


def test_a_turn_that_changed_nothing_is_a_use(old, survives):
    with old.database() as database:
        database.execute("UPDATE checkpoints SET at = 1")
    Agent(old).prompt()
    delete(old)
    assert survives(29)


def test_an_idle_project_that_was_only_just_deleted_comes_back(old, survives):
    data = (old / "data").read_bytes()
    assert survives(399)
    delete(old, on_day=400)
    assert survives(406)
    old.revert("latest")
    assert (old / "data").read_bytes() == data


def test_each_absence_of_a_disk_has_its_own_week(old, survives, tmp_path):
    def unmount():
        (tmp_path / "disk").rename(tmp_path / "unmounted")
        (tmp_path / "disk").mkdir()
        os.utime(tmp_path / "disk", (1, 1))

    unmount()
    assert survives(100)
    (tmp_path / "unmounted").rename(tmp_path / "disk")
    assert survives(101)
    unmount()
    assert [survives(day) for day in (200, 206, 208)] == [True, True, False]


def test_its_own_max_age_counts_and_not_another_project_s(old, project, survives):
    old.settings('[retention]\nmax_age = "100d"')
    old.save()
    project.settings('[retention]\nmax_age = "1h"')
    delete(old)
    assert (survives(99), survives(101)) == (True, False)


def test_with_a_refused_max_age_it_ends_only_for_the_total_quota(old, survives):
    old.settings("[retention]\nmax_age = 30")
    Agent(old).write("more", "")
    delete(old)
    assert survives(400)
    user_settings('[retention]\nmax_total_size = "1 MB"')
    assert not survives(400)


def test_it_gives_way_to_the_total_quota_after_a_week(old, survives):
    user_settings('[retention]\nmax_total_size = "1 MB"')
    delete(old)
    assert (survives(7), survives(9)) == (True, False)


def test_a_pin_stays_and_the_rest_goes(old, survives):
    pinned = old.store.pin_checkpoint(old.store.list_checkpoints()[-1].id).id
    delete(old)
    assert survives(400)
    assert [checkpoint.id for checkpoint in old.store.list_checkpoints()] == [pinned]
    assert old.store.store_size() < 1_000_000
    old.revert(pinned)
    assert old.read(".env") == "KEY=1\n"


def test_it_stays_while_one_of_its_worktrees_is_there(old, survives):
    old.sh("git worktree add -q ../feature")
    with Project(old.root.parent / "feature") as worktree:
        worktree.save()
    delete(old)
    assert survives(400)
    delete(worktree)
    assert not survives(400)
    assert not locations.has_store(worktree.root)


def test_its_service_exits(old, monkeypatch):
    monkeypatch.setattr(server, "_STORE_CHECK_INTERVAL", 0.01)
    monkeypatch.setattr(server.Server, "_add_thread", lambda *_: None)
    has_left = threading.Event()
    service = server.Server(old.root, None, has_left.set, lambda _: None, lambda _: None)
    with socket.socket(socket.AF_UNIX) as listener:
        (thread := threading.Thread(target=service.serve, args=(listener,), daemon=True)).start()
        old.root.rename(old.root.with_name("in the bin"))
        assert has_left.wait(30)
        thread.join()
