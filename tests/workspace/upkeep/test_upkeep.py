"""Pins, pruning, retention, gc, verify, purge, status, and the list of workspaces."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from rollback_hooks import RefusedError
from rollback_hooks.workspace.store.checkpoints import Cause
from rollback_hooks.workspace.store.database import Database
from tests.support import Agent, Project, user_settings, wait_for

MB = 1_000_000


def with_the_file(project):
    return [each for each in ids(project) if "big" in project.files(each)]


def rewrite(project, times, size=MB):
    saved = []
    for _ in range(times):
        project.write({"big": os.urandom(size)})
        saved.append(project.save())
    return saved


def ids(project):
    return [each.id for each in reversed(project.store.list_checkpoints())]


def test_prune_keeps_pins_and_gc_gives_the_space_back(project):
    saved = rewrite(project, 8)
    project.run("pin", saved[1], "release")
    assert len(project.json("prune", "--keep-last", 2, "--dry-run")["pruned"]) == 5
    project.run("prune", "--keep-last", 2, code=4)
    assert project.json("prune", "--older-than", "1h", "--yes")["pruned"] == []
    project.run("prune", "--keep-last", 2, "--yes")
    assert ids(project) == [saved[1], *saved[-2:]]
    assert project.json("gc")["freed_bytes"] > 4 * MB
    assert project.json("info")["size_bytes"] < 4 * MB
    project.store.undo(2)
    assert project.store.diff_checkpoints("release") == project.store.diff_checkpoints(saved[1])
    assert "big" not in {change.path for change in project.store.diff_checkpoints("release")}
    assert project.store.verify().ok


def test_a_pinned_checkpoint_cannot_be_deleted_and_its_name_is_its_own(project):
    first, second = rewrite(project, 2, 10)
    project.store.pin_checkpoint(first, "mine")
    for refused in (
        lambda: project.store.delete_checkpoint("mine"),
        lambda: project.store.pin_checkpoint(second, "mine"),
    ):
        with pytest.raises(RefusedError):
            refused()
    project.run("unpin", "mine")
    project.store.delete_checkpoint(first)
    assert ids(project) == [second]


def test_gc_does_not_strand_what_was_scanned_but_never_recorded(project):
    rewrite(project, 1, 10)
    project.write({"sub/new": "only scanned"})
    wait_for(lambda: project.store.diff_checkpoints("latest"))
    project.run("gc")
    project.save()
    assert project.store.verify().ok


def test_hazard_the_quota_holds_while_a_large_file_is_rewritten(project):
    project.settings('[retention]\nmax_size = "8 MB"')
    made = rewrite(project, 25, 2 * MB)
    assert project.store.store_size() < 8 * MB
    assert (ids(project), with_the_file(project)) == (made, made[-3:])


def test_retention_runs_by_itself_behind_the_hooks(project):
    project.settings('[retention]\nmax_size = "5 MB"')
    agent = Agent(project)
    for _ in range(10):
        agent.bash(f"head -c {MB} /dev/urandom > big")
    wait_for(lambda: project.store.checkpoint_count() <= 5 and project.store.store_size() < 5 * MB)
    assert project.store.verify().ok


def test_mid_run_checkpoints_are_thinned_first(project):
    kept = rewrite(project, 2)
    for _ in range(4):
        project.write({"big": os.urandom(MB)})
        with project.internals() as workspace:
            workspace.checkpoint(Cause("watch", "during"))
    project.settings('[retention]\nmax_size = "5 MB"')
    kept += [ids(project)[-1], *rewrite(project, 1)]
    assert ids(project) == kept


def test_old_checkpoints_go_by_age_but_not_the_state_that_was_current_until_now(project):
    current = rewrite(project, 3, 10)[-1:]
    with project.database() as database:
        database.execute("UPDATE checkpoints SET at = 1")
        database.execute("UPDATE meta SET value = '[1, 0]' WHERE key = 'retention'")
    assert current + rewrite(project, 2, 10) == ids(project)


def test_the_quota_over_all_stores_shrinks_the_idle_one(project, tmp_path):
    user_settings('[retention]\nmax_total_size = "9 MB"')
    with Project(tmp_path / "idle") as idle:
        rewrite(idle, 5)
        idle.reopen()
        for _ in range(5):
            project.write({"big": os.urandom(MB)})
            project.run("checkpoint")
        assert 1 <= len(ids(idle)) < 5
    assert len(ids(project)) == 5


def test_hazard_a_full_store_restores_its_oldest_checkpoint(project):
    project.settings('[retention]\nmax_size = "5 MB"')
    rewrite(project, 8)
    oldest = ids(project)[0]
    project.write({"big": os.urandom(2 * MB)})
    assert project.revert(oldest).changed == ["big"]
    project.store.redo()
    assert (project / "big").stat().st_size == 2 * MB


def test_verify_names_what_is_damaged_and_what_is_whole_and_damage_heals(project):
    first, second = rewrite(project, 2, 100)
    digest = bytes.fromhex(project.store.show_checkpoint(second).files["big"].sha256)
    with project.database() as database:
        database.execute("UPDATE objects SET data = zeroblob(9) WHERE digest = ?", [digest])
    found = project.json("verify", code=1)
    assert found["whole"] == [first]
    assert found["damaged"] == [{"checkpoint_id": second, "path": "big", "code": "hash-mismatch"}]
    project.save()
    project.run("verify")


def test_hazard_purge_leaves_no_copy_of_a_secret(repo):
    secret = os.urandom(20).hex()
    noise = os.urandom(64)  # Does not compress, so it can be searched for.
    agent = Agent(repo)
    agent.prompt(f"use the key {secret}")
    agent.bash(f"echo KEY={secret} > .env")
    repo.write({".env": f"KEY={secret}\n".encode() + noise})
    agent.bash("cp .env src/copy")
    saved = repo.save()
    repo.sh("rm src/copy")
    repo.save()

    def stored():
        return b"".join(path.read_bytes() for path in repo.store.path.rglob("*") if path.is_file())

    repo.reopen()
    assert secret.encode() in stored()
    repo.run("purge", ".env", code=4)
    done = repo.run("purge", ".env", "--yes")
    assert "src/copy" in done.stdout
    assert "Still in the workspace" in done.stderr
    assert secret.encode() not in stored()
    assert noise[:32] not in stored()
    assert repo.store.verify().ok
    repo.revert(saved, clean=True)
    assert (repo / ".env").exists()


def test_status_says_what_is_protected_and_why_not(repo):
    repo.settings('[capture]\nmax_file_size = "100 B"')
    repo.write({"big": "x" * 200, "node_modules/a/b.js": "", ".env": "x"})
    found = repo.json("status", ".env", "big", "node_modules/a/b.js", "gone", "../elsewhere")
    assert [each["reason"] for each in found["paths"]] == [None, "too-large", "rebuildable", "missing", "outside"]
    assert "max_file_size" in repo.run("status").stdout
    assert repo.store.checkpoint_count() == 0


def test_workspaces_are_listed_followed_after_a_move_and_removed(repo, tmp_path):
    saved = repo.json("checkpoint")["id"]
    repo.root.rename(tmp_path / "moved")
    with Project(tmp_path / "moved") as moved:
        assert [(each["workspace"], each["exists"]) for each in moved.json("workspaces")] == [(str(repo.root), False)]
        moved.run("workspaces", "attach", repo.root)
        assert [each["id"] for each in moved.json("list")] == [saved]
        moved.run("workspaces", "remove", ".", code=4)
        moved.run("workspaces", "remove", ".", "--yes")
        assert moved.json("workspaces") == []


def test_the_quota_never_takes_the_way_back_from_the_latest_change(project):
    project.settings('[retention]\nmax_size = "3 MB"')
    assert rewrite(project, 3, 2 * MB)[1:] == with_the_file(project)


def test_undo_after_a_purge_does_not_delete_the_live_file(project):
    project.write({"secret": "value", "a": "1"})
    first = project.save()
    project.sh("rm secret")
    project.save()
    project.revert(first, "secret")
    project.write({"a": "2"})
    project.save()
    project.store.purge(["secret"])
    assert project.store.undo().changed == ["a"]


def test_a_session_that_is_partly_pruned_is_only_partly_undone(project):
    agent = Agent(project)
    for name in "abc":
        agent.write(name, "x")
    project.store.prune_checkpoints(keep_last=2)
    assert project.json("undo", "--session", "--yes", code=3)["changed"] == ["c"]


def test_giving_space_back_does_not_wait_for_a_reader(repo):
    repo.save()
    folder = repo.store.path
    with closing(Database(folder)) as reader, closing(Database(folder)) as writer, ThreadPoolExecutor() as pool:
        with reader.snapshot():
            reader.get("any")
            writer.bump("any")
            # It holds the lock that every hook needs. The limit only tells a wait from none.
            pool.submit(writer.give_space_back).result(timeout=30)
        assert writer.value("PRAGMA busy_timeout") == 60_000
