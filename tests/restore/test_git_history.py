"""`revert --git`."""

import errno
import os
import shutil

import pytest

from rollback_hooks import ConflictError, PreflightError
from rollback_hooks.workspace.upkeep import retention
from tests.support import InstalledAgent, Project, describe

pytestmark = pytest.mark.usefixtures("any_git")

FORGET = "git reflog expire --expire=now --all; git gc -q --prune=now"


def facts(repo):
    assert repo.sh("git fsck --full --no-dangling 2>&1") == ""
    refs = "git for-each-ref refs/heads refs/tags; git stash list --format='%H %gs'; git symbolic-ref -q HEAD || true"
    return repo.sh(f"{refs}; git rev-parse HEAD; git ls-files -s; git config --local -l"), repo.state()


@pytest.fixture
def history(repo):
    repo.sh("git tag -a v1 -m v1; git gc -q; git switch -qc side; echo side > side; git add side; git commit -qm side")
    repo.sh("git switch -q main; echo two > app.py; git commit -qam second")
    repo.sh("echo stashed > app.py; git stash -q; echo staged > app.py; git add app.py; echo dirty > app.py")
    return repo


@pytest.mark.parametrize("then", ["true", FORGET])
@pytest.mark.parametrize(
    "damage",
    [
        "git reset -q --hard HEAD~",
        "git branch -qD side; git tag -d v1",
        "git stash drop -q",
        "git switch -qf side; git config user.name Other",
        "git checkout -qf --detach; git commit -q --allow-empty -m loose",
        "git commit -qam third; git merge -q side -m merge",
        "rm -rf .git; git init -q; git commit -q --allow-empty -m new",
    ],
)
def test_git_comes_back_and_redo_reverses_it(history, damage, then):
    before, saved = facts(history), history.save()
    history.sh(f"{damage}; {then}")
    damaged, tip = facts(history), history.sh("git rev-parse HEAD")
    assert history.revert(saved, git=True).skipped == []
    assert facts(history) == before
    assert tip in history.sh("git rev-list --all")
    assert history.store.redo().skipped == []
    assert facts(history) == damaged


def test_hazard_the_whole_workspace_comes_back_with_its_unpushed_history(history, tmp_path):
    Project(history / "nested").sh("git init -q; touch a; git add a; git commit -qm nested")
    before, saved = (facts(history), facts(Project(history / "nested"))), history.save()
    shutil.rmtree(history.root)
    said = history.run("--cwd", history.root, "revert", saved, "--yes", cwd=tmp_path).stdout
    assert ".git is gone" in said
    assert not (history / ".git").exists()
    history.run("revert", saved, "--git", "--yes")
    assert (facts(history), facts(Project(history / "nested"))) == before
    assert history.store.verify().ok


def test_a_submodule_comes_back(repo, tmp_path):
    Project(tmp_path / "library").sh("git init -q; touch a; git add a; git commit -qm library")
    repo.sh("git -c protocol.file.allow=always submodule -q add ../library sub; git commit -qm sub")
    before, saved = repo.sh("git submodule status; git -C sub log"), repo.save()
    repo.sh("rm -rf .git sub")
    repo.revert(saved, git=True)
    assert repo.sh("git submodule status; git -C sub log; git status --porcelain -uno") == before


def test_what_was_made_since_stays_and_so_does_another_worktree_s_branch(history, tmp_path):
    history.sh("git worktree add -q ../linked side")
    saved = history.save()
    history.sh("git branch later; git stash -q; git -C ../linked commit -q --allow-empty -m theirs")
    history.revert(saved, git=True)
    assert history.sh("git log -1 --format=%s side; git stash list | wc -l; git branch --list later").split() == [
        *("theirs", "2", "later")
    ]


def test_a_rebase_that_is_stuck_is_taken_back(repo):
    repo.sh("git switch -qc side; echo a > app.py; git commit -qam a; git switch -q main; echo b > app.py")
    repo.sh("git commit -qam b")
    before, saved = facts(repo), repo.save()
    repo.sh("git rebase side || true")
    repo.revert(saved, git=True)
    assert facts(repo) == before
    assert "rebase" not in repo.sh("git status")


def test_without_the_flag_git_is_left_alone(history):
    saved = history.save()
    history.sh("git commit -qam third")
    before = describe(history / ".git")
    assert "--git" in history.revert(saved).warnings[0]
    assert describe(history / ".git") == before


def test_a_refreshed_index_is_no_change_and_staging_is(repo):
    saved = repo.save()
    repo.sh("touch app.py; git status")
    assert repo.save() == saved
    repo.sh("git rm -q --cached app.py")
    assert repo.save() != saved


def test_the_service_sees_git_move(history, service):
    agent = InstalledAgent(history)
    agent.prompt()
    agent.bash("git branch fresh side")
    before, saved = facts(history), history.store.get_checkpoint("latest").id
    agent.bash(f"git branch -D fresh side; {FORGET}")
    history.revert(saved, git=True)
    assert facts(history) == before


def test_objects_are_linked_and_cost_nothing(history):
    history.save()
    status = history.json("status")["git"]
    assert (status["protected"], status["own_bytes"]) == (True, 0)
    assert status["linked_bytes"]


@pytest.fixture
def no_links(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EXDEV, "another filesystem")

    monkeypatch.setattr(os, "link", refuse)


def test_where_links_are_impossible_objects_are_copied_and_a_damaged_copy_heals(history, no_links):
    before, saved = facts(history), history.save()
    pack = next(history.store.path.glob("git/pack/*.pack"))
    pack.write_bytes(pack.read_bytes()[:-1])
    assert history.store.verify().damaged[0].checkpoint_id == saved
    history.save()
    assert history.store.verify().ok
    shutil.rmtree(history / ".git")
    history.revert(saved, git=True)
    assert facts(history) == before


def test_over_the_budget_is_said_and_a_restore_that_would_need_more_is_refused(history, no_links):
    history.settings('[capture]\nmax_git_size = "1 B"')
    saved = history.store.create_checkpoint()
    assert [(each.path, each.reason) for each in saved.skipped] == [(".git", "git-limit")]
    history.sh("git reset -q --hard HEAD~; git gc -q")
    history.revert(saved.id, git=True)
    history.sh(f"git branch -qD side; {FORGET}")
    before = facts(history)
    with pytest.raises(PreflightError, match="missing-object"):
        history.revert(saved.id, git=True)
    assert facts(history) == before


def test_old_packs_go_with_their_checkpoints_or_when_over_the_budget(history):
    first = history.save()
    history.sh(FORGET)
    history.settings('[capture]\nmax_git_size = "1 B"')
    history.save()
    with history.internals() as workspace:
        retention.enforce(workspace.store, workspace.limits)
    assert history.store.status().git.own_bytes == 0
    assert history.revert(first, git=True).skipped[0].reason == "no-history"


@pytest.mark.parametrize(("how", "kept"), [("true", True), ("git add -f .env; git rm -q --cached .env", False)])
def test_purge_gives_up_git_s_objects_only_if_they_hold_the_secret(repo, how, kept):
    repo.sh(f"echo KEY=1 > .env; {how}")
    repo.save()
    assert repo.store.purge([".env"]).git_history != kept
    assert any(repo.store.path.glob("git/*/*")) == kept


@pytest.mark.parametrize("damage", ["rm -rf .git", "rm -rf .git; git init -q"])
def test_the_budget_never_takes_the_only_copy(history, damage):
    history.settings('[capture]\nmax_git_size = "1 B"')
    before, saved = facts(history), history.save()
    history.sh(damage)
    history.save()
    with history.internals() as workspace:
        retention.enforce(workspace.store, workspace.limits)
    history.revert(saved, git=True)
    assert facts(history) == before


@pytest.mark.parametrize("damage", [": > .git/HEAD", "echo '[junk' >> .git/config", "echo junk > .git/index"])
def test_a_repository_that_git_cannot_read_is_mended(history, damage):
    before, saved = facts(history), history.save()
    history.sh(damage)
    history.revert(saved, git=True)
    assert facts(history) == before


def test_a_deepened_clone_stays_deep_and_a_deleted_one_comes_back_shallow(history, tmp_path):
    history.sh(f"git clone -q --depth 1 file://{history.root} ../clone")
    with Project(tmp_path / "clone") as clone:
        saved = clone.save()
        for then, commits in (("git fetch -q --unshallow", "2"), ("rm -rf .git; git init -q", "1")):
            clone.sh(then)
            clone.revert(saved, git=True)
            assert clone.sh("git rev-list --count HEAD") == commits


def test_redo_spares_what_was_done_in_git_since(history):
    saved = history.save()
    history.sh("git reset -q --hard HEAD~")
    history.revert(saved, git=True)
    history.sh("git remote add origin ../x; git commit -qm later")
    with pytest.raises(ConflictError, match="refs/heads/main"):
        history.store.redo()
    history.store.redo(force=True)
    assert history.sh("git remote") == "origin"


def test_the_flag_does_not_waive_the_branch_check_where_it_cannot_switch(repo, tmp_path):
    repo.sh("git worktree add -q ../linked -b one")
    with Project(tmp_path / "linked") as linked:
        saved = linked.save()
        linked.sh("git switch -qc two; echo two > app.py")
        repo.sh("git switch -q one")
        linked.run("revert", saved, "--git", "--yes", code=4)
        assert linked.read("app.py") == "two\n"


def test_verify_finds_a_lost_git_object_and_a_checkpoint_mends_it(history):
    history.save()
    shutil.rmtree(history.store.path / "git")
    assert history.store.verify().damaged[0].code == "missing-object"
    history.save()
    assert history.store.verify().ok


def test_hazard_signing_another_language_and_variables_aimed_at_another_repository(history, tmp_path):
    other = Project(tmp_path / "other")
    other.sh("git init -q; git config --global commit.gpgsign true; git config --global gpg.program false")
    aimed = {"GIT_DIR": str(other / ".git"), "GIT_INDEX_FILE": str(other / ".git/index"), "LANGUAGE": "de"}
    before, untouched, variables = facts(history), describe(other / ".git"), os.environ | aimed
    saved = history.json("checkpoint", env=variables)["id"]
    history.sh("git reset -q --hard HEAD~; git stash drop -q")
    history.run("revert", saved, "--git", "--yes", env=variables)
    history.run("state", "init", env=variables)
    assert facts(history) == before
    assert describe(other / ".git") == untouched
