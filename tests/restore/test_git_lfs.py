"""Unpushed Git LFS objects are saved, checked and restored like git's own."""

import hashlib
import shutil

import pytest

from rollback_hooks import PreflightError
from tests.support import Agent, Project


def object_id(content):
    return hashlib.sha256(content.encode()).hexdigest()


def stored(project):
    return {path.name for path in project.store.path.glob("git/lfs/*")}


def turn(project, command):
    agent = Agent(project)
    agent.prompt()
    agent.bash(command)
    agent.stop()
    assert agent.ran.returncode == 0, agent.ran


@pytest.fixture
def art(repo):
    """A repository whose branch "art" has an LFS file that the working tree lacks."""
    repo.sh("""
        git lfs install --skip-repo && git lfs track '*.psd' && git add -A && git commit -qm track
        git switch -qc art && printf drawing > a.psd && git add -A && git commit -qm art && git switch -q main
    """)
    return repo


@pytest.mark.parametrize("command", ["rm -rf .git", "rm -rf .git && git init -q", "rm -rf .git/lfs"])
@pytest.mark.parametrize("by_turn", [True, False])
def test_they_come_back(art, command, by_turn):
    before = art.save()
    turn(art, command)
    result = art.store.undo_turn(git=True) if by_turn else art.revert(before, git=True)
    assert result.git and not result.skipped
    assert art.sh("git switch -q art && cat a.psd") == "drawing"


def test_they_come_back_for_a_linked_worktree(art):
    art.sh("git worktree add -q ../linked -b linked")
    with Project(art.root.parent / "linked") as linked:
        before = linked.save()
        shutil.rmtree(art / ".git/lfs")
        linked.revert(before, git=True)
        assert linked.sh("git switch -q art && cat a.psd") == "drawing"


def test_only_what_no_remote_has_is_saved(art):
    art.sh("""
        git init -q --bare ../remote && git remote add origin "file://$PWD/../remote" && git push -q origin art
        git switch -q art
        printf stashed > b.psd && git add -A && git stash -q
        printf staged > c.psd && git add -A
    """)
    art.save()
    assert stored(art) == {object_id("stashed"), object_id("staged")}


def test_a_push_is_not_taken_for_their_loss(art):
    art.sh('git init -q --bare ../remote && git remote add origin "file://$PWD/../remote"')
    before = art.save()
    turn(art, "git push -q origin art && touch new")
    assert not art.store.undo_turn(git=True, dry_run=True).git
    assert "lfs" not in [change.name for change in art.revert(before, git=True, dry_run=True).git]


def test_a_damaged_one_is_found_and_refused(art):
    turn(art, "rm -rf .git")
    (art.store.path / "git/lfs" / object_id("drawing")).write_text("garbage")
    assert not art.store.verify().ok
    with pytest.raises(PreflightError, match="is damaged"):
        art.store.undo_turn(git=True)


@pytest.mark.parametrize("command", ["rm -rf .git", "rm -rf .git && git init -q"])
def test_one_that_the_store_lacks_is_named(art, command):
    turn(art, command)
    (art.store.path / "git/lfs" / object_id("drawing")).unlink()
    (skipped,) = art.store.undo_turn(git=True).skipped
    assert skipped.path.endswith(object_id("drawing")) and "Git LFS" in skipped.detail


def test_purge_removes_a_staged_one(art):
    art.sh("printf secret > b.psd && git add -A")
    art.save()
    art.run("purge", "b.psd", "--yes")
    assert object_id("secret") not in stored(art)
