"""No restore installs a damaged object, or a ref whose objects are missing."""

import pytest

from rollback_hooks import PreflightError, Store
from rollback_hooks.restore import journal
from tests.support import Agent

DESTROY = "git branch -qD feat && git reflog expire --expire=now --all && git gc -q --prune=now"


@pytest.fixture
def stored_blob(repo):
    """The store's only copy of a file in the branch "feat", which an agent's turn has destroyed."""
    repo.sh("git switch -qc feat && echo work > f.txt && git add f.txt && git commit -qm work && git switch -q main")
    blob, agent = repo.sh("git rev-parse feat:f.txt"), Agent(repo)
    repo.save("before")
    agent.prompt()
    agent.bash(DESTROY)
    agent.stop()
    return repo.store.path / "git" / blob[:2] / blob[2:]


def damage(path):
    path.chmod(0o644)
    path.write_bytes(b"garbage")


@pytest.mark.parametrize(
    "restore", [lambda store: store.undo_turn(git=True), lambda store: store.restore_checkpoint("before", git=True)]
)
def test_a_damaged_object_is_refused(repo, stored_blob, restore):
    damage(stored_blob)
    with pytest.raises(PreflightError, match="is damaged"):
        restore(repo.store)
    assert repo.sh("git fsck 2>&1; git branch --list feat") == ""


def test_an_interrupted_restore_checks_the_objects_again(repo, stored_blob, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(journal, "write", interrupt)
        repo.store.undo_turn(git=True)
    damage(stored_blob)
    with Store(repo.root) as store:
        store.create_checkpoint()
        assert "is damaged" in " ".join(store.take_warnings())
    assert repo.sh("git fsck 2>&1; git branch --list feat") == ""


def test_a_branch_does_not_come_back_without_its_objects(repo, stored_blob):
    stored_blob.unlink()
    with pytest.raises(PreflightError, match="has no git object"):
        repo.store.undo_turn(git=True)
    assert repo.sh("git fsck 2>&1; git branch --list feat") == ""
