"""A repository and its linked worktrees share one store, with a line of checkpoints for each."""

import os
import random
import threading
import time

import pytest

from rollback_hooks import NotFoundError, Store
from tests.support import EXPLAINED, Agent, Project, context, denial, user_settings


def test_each_root_has_its_own_line_in_one_store(repo, worktree):
    here, there = repo.save("good"), worktree.save("good")
    for each in (repo, worktree):
        each.write({"app.py": f"bad in {each.root.name}"})
        each.save()
    assert repo.store.path == worktree.store.path
    assert [each.store.get_checkpoint("good").id for each in (repo, worktree)] == [here, there]
    assert worktree.store.undo().changed == ["app.py"]
    assert (repo.read("app.py"), worktree.read("app.py")) == ("bad in project", "print('hello')\n")
    with pytest.raises(NotFoundError):
        repo.store.redo()
    with pytest.raises(NotFoundError):
        repo.revert(there)


def test_a_further_worktree_adds_little_space(repo):
    generator = random.Random(0)
    repo.write({f"d{n % 20}/f{n}": generator.randbytes(6000) for n in range(500)})
    repo.sh("git add -A && git commit -qm more && git worktree add -q ../more")
    repo.run("checkpoint")
    first = repo.json("info")["size_bytes"]
    repo.run("--cwd", "../more", "checkpoint")
    assert repo.json("info")["size_bytes"] - first < first / 10


def test_upkeep_in_one_root_leaves_the_others_whole(repo, worktree):
    worktree.write({"only here": "precious", ".env": "TOKEN=1234567890abcdef"})
    saved = worktree.save()
    worktree.sh("rm 'only here' .env")
    worktree.save()
    repo.write({".env": "TOKEN=other"})
    repo.save()
    repo.store.prune_checkpoints(keep_last=0)
    repo.store.collect_garbage()
    repo.store.purge([".env"])
    assert saved in repo.store.verify().whole
    assert worktree.revert(saved).changed == ["only here"]


def test_a_first_checkpoint_does_not_hold_the_lock_while_it_reads(repo, worktree):
    repo.save()
    others = []

    def progress(what, *_):
        if what == "Saving files" and not others:
            others.append(threading.Thread(target=lambda: repo.run("checkpoint", "meanwhile"), daemon=True))
            others[0].start()
            others[0].join(30)
            assert not others[0].is_alive()
            # What has been read so far belongs to no checkpoint yet, and is collected.
            repo.run("gc")

    worktree.write({"new": "not in the main checkout"})
    with worktree.internals(progress=progress) as workspace, workspace.recording():
        pass
    assert others
    worktree.save()
    assert worktree.store.verify().ok


def test_a_lesson_holds_in_every_worktree_and_puts_no_file_there(repo, worktree):
    agent = Agent(worktree)
    agent.prompt()
    agent.bash("rm app.py")
    worktree.store.undo_turn(explanation=EXPLAINED)
    repo.sh(f"git worktree remove --force {worktree.root}")
    later = Agent(repo, "later")
    assert EXPLAINED.principle in context(later.send("SessionStart"))
    later.begin("Bash", {"command": "rm app.py"})
    assert EXPLAINED.principle in denial(later.said)
    assert repo.sh("git status --porcelain") == ""


def test_a_worktree_s_history_is_listed_moved_and_removed_by_itself(repo, worktree):
    repo.save()
    saved, moved = worktree.save(), repo.root.parent / "moved"
    repo.sh(f"git worktree move {worktree.root} {moved}")
    listed = {each["workspace"]: each["exists"] for each in repo.json("workspaces")}
    assert listed == {str(repo.root): True, str(worktree.root): False}
    repo.run("workspaces", "attach", worktree.root, cwd=moved)
    assert [each["id"] for each in repo.json("list", cwd=moved)] == [saved]
    repo.run("workspaces", "remove", moved, "--yes")
    assert (repo.json("list", cwd=moved), len(repo.json("list"))) == ([], 1)


def test_retention_forgets_a_worktree_that_has_long_been_gone(repo, worktree):
    worktree.save()
    repo.sh(f"git worktree remove {worktree.root}")
    user_settings('[retention]\nmax_age = "0.1s"')
    time.sleep(0.2)
    repo.run("checkpoint")
    assert [each["workspace"] for each in repo.json("workspaces")] == [str(repo.root)]


def test_a_worktree_that_has_a_store_of_its_own_keeps_it(repo, tmp_path):
    with Project(tmp_path / "old") as old:
        old.write({"notes": "from before"})
        saved, store = old.save(), old.store.path
    os.unlink(old / "notes")
    repo.sh("git worktree add -q ../old")
    with Store(old.root) as again:
        assert (again.path, again.restore_checkpoint(saved, ["notes"]).changed) == (store, ["notes"])


def test_removing_a_worktree_s_history_never_takes_the_main_checkout_s(repo, tmp_path):
    repo.sh("git worktree add -q ../beside")
    saved, worktree = repo.json("checkpoint")["id"], Project(repo.root.parent / "beside")
    worktree.json("checkpoint")
    worktree.sh("rm .git; git init -q")
    repo.root.rename(tmp_path / "away")
    worktree.run("workspaces", "remove", worktree.root, "--yes")
    (tmp_path / "away").rename(repo.root)
    assert [each["id"] for each in repo.json("list")] == [saved]
    assert [each["workspace"] for each in repo.json("workspaces")] == [str(repo.root)]
