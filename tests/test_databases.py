"""SQLite databases that are in use."""

import pytest

from tests.support import InstalledAgent, describe, live_database, rows_in, wait_for


def test_hazard_an_open_wal_database_is_deleted_and_comes_back_with_every_row(repo):
    with live_database(repo / "data/app.db"):
        saved = repo.json("checkpoint")["id"]
        (repo / "data/app.db").unlink()
        repo.run("revert", saved, "--yes")
        assert [path.name for path in (repo / "data").iterdir()] == ["app.db"]
        assert rows_in(repo / "data/app.db") == 100


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_each_checkpoint_is_consistent_while_the_owner_writes_on(project, tmp_path, mode):
    with live_database(project / "app", mode, keeps_writing=True) as owner:
        saved = [project.json("checkpoint")["id"] for _ in range(5)]
        assert owner.poll() is None
    counts = []
    for name in saved:
        project.store.export_checkpoint(name, tmp_path / name)
        counts.append(rows_in(tmp_path / name / "app"))
    assert counts == sorted(counts)
    assert counts[0] < counts[-1]
    assert all(count % 2 == 0 for count in counts)


def test_what_a_crashed_owner_left_is_not_changed_by_a_checkpoint_and_not_lost_by_a_restore(project):
    with live_database(project / "app.db"):
        saved = project.save()
    with live_database(project / "app.db"):
        pass
    before = describe(project.root)
    project.save()
    assert describe(project.root) == before
    assert project.revert(saved).skipped == []
    assert set(project.state()) == {"app.db"}
    assert rows_in(project / "app.db") == 100
    project.store.redo()
    assert rows_in(project / "app.db") == 200


def test_a_database_that_is_new_goes_with_its_sidecars(project):
    saved = project.save()
    with live_database(project / "sub/app.db"):
        pass
    project.revert(saved)
    assert project.state() == {}


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_one_that_is_held_open_is_skipped_with_a_word(project, mode):
    with live_database(project / "app.db", mode):
        saved = project.save()
    with live_database(project / "app.db", mode):
        project.write({"other": "x"})
        done = project.json("revert", saved, "--yes", code=3)
        assert (done["changed"], done["skipped"][0]["reason"]) == (["other"], "in-use")
        assert rows_in(project / "app.db") == 200


def test_an_owner_that_keeps_readers_out_is_captured_too(project, tmp_path):
    with live_database(project / "app.db", "WAL; PRAGMA locking_mode = EXCLUSIVE"):
        project.store.export_checkpoint(project.save(), tmp_path / "copy")
    assert rows_in(tmp_path / "copy/app.db") == 100


def test_the_service_sees_rows_that_only_the_wal_has(project, service, tmp_path):
    agent = InstalledAgent(project)
    with live_database(project / "app.db"):
        agent.bash("true")
        wait_for(lambda: project.json("daemon", "status")["responding"])
        with agent.calling("Bash", {"command": "add rows"}), live_database(project / "app.db"):
            pass
        project.store.export_checkpoint("latest", tmp_path / "copy")
    assert rows_in(tmp_path / "copy/app.db") == 200
