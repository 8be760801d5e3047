"""Git as people set it up: worktrees, submodules, either format of refs, and hooks."""

import shutil

import pytest

from rollback_hooks import RefusedError
from rollback_hooks.base.system import gitdir
from tests.support import Project

pytestmark = pytest.mark.usefixtures("any_git")

DIVERGE = """git switch -qc side; echo a > app.py; git commit -qam a
git switch -q main; echo b > app.py; git commit -qam b"""


def status(repo, folder="."):
    return repo.sh(f"git -C {folder} status -- ':!ops'")


def test_head_is_known_before_the_first_commit_beside_a_tag_of_its_name_and_detached(project):
    project.sh("git init -q")
    assert gitdir.head(project.root) == ("main", None)
    commit = project.sh("git commit -q --allow-empty -m one; git tag main; git rev-parse HEAD")
    assert gitdir.head(project.root) == ("main", commit)
    project.sh("git checkout -q --detach")
    assert gitdir.head(project.root) == (None, commit)


def test_the_branch_that_another_worktree_is_rebasing_stays(repo):
    repo.sh(f"{DIVERGE}; git worktree add -q ../linked side")
    saved = repo.save()
    repo.sh("cd ../linked; git commit -q --allow-empty -m theirs; git rebase main || true")
    before = status(repo, "../linked")
    repo.revert(saved, git=True)
    assert (repo.sh("git log -1 --format=%s side"), status(repo, "../linked")) == ("theirs", before)


@pytest.mark.parametrize("damage", ["rm -rf .git", "rm -rf .git; git init -q", "rm -rf .git/worktrees"])
@pytest.mark.parametrize("linked", ["../linked", "../linked.git", ".worktrees/inside"])
def test_a_linked_worktree_gets_its_head_and_index_back(repo, damage, linked):
    repo.sh(f"git worktree add -q {linked} -b feature; cd {linked}; echo staged > new; git add new")
    before, saved = status(repo, linked), repo.save()
    repo.sh(damage)
    assert repo.revert(saved, git=True).skipped == []
    assert status(repo, linked) == before


def test_nothing_is_added_to_a_worktree_that_has_moved_on_and_a_removed_one_stays_removed(repo):
    repo.sh(f"{DIVERGE}; git worktree add -q ../linked side; git worktree add -q ../removed")
    repo.sh("git -C ../linked merge main || true")
    saved = repo.save()
    repo.sh("git -C ../linked merge --abort; git worktree remove ../removed")
    before = status(repo, "../linked"), repo.sh("git worktree list")
    repo.revert(saved, git=True)
    assert (status(repo, "../linked"), repo.sh("git worktree list")) == before


@pytest.mark.parametrize("operation", ["cherry-pick side", "revert --no-edit HEAD~", "merge side", "rebase side"])
def test_an_operation_that_is_under_way_ends_and_redo_resumes_it(repo, operation):
    repo.sh(f"{DIVERGE}; echo c > app.py; git commit -qam c")
    before, saved = status(repo), repo.save()
    repo.sh(f"git {operation} || true")
    stuck = status(repo)
    assert "Unmerged" in stuck
    assert repo.revert(saved, git=True).skipped == []
    assert (status(repo), repo.sh("git for-each-ref refs/rollback-hooks/*_HEAD*")) == (before, "")
    assert repo.store.redo().skipped == []
    assert status(repo) == stuck


def test_work_that_a_merge_has_stashed_follows_the_merge(repo):
    repo.sh(f"{DIVERGE}; echo unfinished > src/lib.py")
    before = repo.save()
    repo.sh("git merge --autostash side || true")
    during = repo.save()
    repo.revert(before, git=True)
    repo.sh("git merge --autostash side || true; git merge --abort")
    repo.revert(during, git=True)
    assert repo.sh("git merge --abort; cat src/lib.py").endswith("unfinished")


def test_a_bisect_that_stays_is_named(repo):
    saved = repo.save()
    repo.sh("git bisect start")
    assert "git bisect reset" in repo.revert(saved, git=True).warnings[0]


@pytest.mark.parametrize("operation", ["cherry-pick", "merge"])
def test_nothing_is_committed_while_a_resolved_operation_is_under_way(repo, operation):
    repo.sh(f"{DIVERGE}; git {operation} side || true; echo both > app.py; git add app.py")
    assert "under way" in repo.run("checkpoint", "mine", "--commit", code=1).stderr
    assert (repo.sh("git log -1 --format=%s"), "app.py" in repo.files("mine")) == ("b", True)


def other_format(repo):
    if not repo.sh("git rev-parse --show-ref-format").isalpha():
        pytest.skip("this git has only one format of refs")
    return "files" if (repo / ".git/reftable").exists() else "reftable"


@pytest.mark.parametrize("change", ["git refs migrate", "rm -rf .git; git init -q"])
def test_refs_come_back_in_the_format_that_the_repository_has_now(repo, change):
    wanted = other_format(repo)
    repo.sh("git tag v1; git config mine.setting then")
    saved = repo.save()
    repo.sh(
        f"{change} --ref-format={wanted}; git config mine.setting now; git add -A; git commit --allow-empty -qm two"
    )
    facts = "git fsck --no-dangling; git rev-parse --show-ref-format; git config mine.setting; git log -1 --format=%s"
    assert repo.revert(saved, git=True).skipped == []
    assert repo.sh(f"{facts}; git tag").split() == [wanted, "then", "first", "v1"]
    assert repo.store.redo().skipped == []
    assert repo.sh(facts).split() == [wanted, "now", "two"]


def test_a_worktree_of_the_other_format_is_named_and_the_advice_brings_it_back(repo):
    wanted = other_format(repo)
    repo.sh("git worktree add -q ../linked")
    before, saved = status(repo, "../linked"), repo.save()
    repo.sh(f"rm -rf .git; git init -q --ref-format={wanted}")
    assert [each.path for each in repo.revert(saved, git=True).skipped] == [".git/worktrees/linked"]
    repo.sh("git fsck; mv .git ../aside")
    repo.revert(saved, git=True)
    assert status(repo, "../linked") == before


def test_a_repository_with_other_hashes_is_refused(repo):
    saved = repo.save()
    repo.sh("rm -rf .git; git init -q --object-format=sha256")
    with pytest.raises(RefusedError, match="sha256"):
        repo.revert(saved, git=True)


def test_a_submodule_whose_folder_was_deleted_works_again(repo, tmp_path):
    Project(tmp_path / "library").sh("git init -q; touch a; git add a; git commit -qm library")
    repo.sh("git -c protocol.file.allow=always submodule -q add ../library sub; git commit -qm sub")
    before, saved = repo.sh("git submodule status"), repo.save()
    shutil.rmtree(repo / "sub")
    assert repo.revert(saved, git=True).skipped == []
    assert repo.sh("git submodule status") == before


def test_the_bare_layout_comes_back_whole_but_is_not_rewound(repo, tmp_path):
    with Project(tmp_path / "layout") as layout:
        layout.sh("git clone -q --bare ../project .bare; echo 'gitdir: ./.bare' > .git; git worktree add -q main")
        saved = layout.save()
        layout.sh("git -C main commit -q --allow-empty -m later")
        (skipped,) = layout.revert(saved, git=True).skipped
        assert (skipped.reason, skipped.detail.endswith("/.bare")) == ("no-history", True)
        saved = layout.save()
        layout.sh("rm -rf .bare .git")
        assert layout.revert(saved, git=True).skipped == []
        assert layout.sh("git log -1 --format=%s; git -C main status --porcelain") == "later"


def test_a_pointer_to_a_repository_that_is_gone_does_not_come_back(repo, tmp_path):
    repo.sh("git clone -q --separate-git-dir=../apart . ../linked")
    with Project(tmp_path / "linked") as linked:
        saved = linked.save()
        repo.sh("rm -rf ../linked/.git ../apart")
        linked.revert(saved, git=True)
        assert not (linked / ".git").exists()


def test_no_hook_of_the_user_s_runs_in_a_restore(repo, tmp_path):
    first, saved = repo.sh("git rev-parse HEAD"), repo.save()
    repo.sh("echo two > app.py; git commit -qam two")
    for event in ("reference-transaction", "post-index-change", "post-checkout"):
        repo.write({f".git/hooks/{event}": f"#!/bin/sh\ntouch {tmp_path}/ran"})
        repo.sh(f"chmod +x .git/hooks/{event}; git config --global --add 'hook.my=hook.event' {event}")
    repo.sh(f"git config --global 'hook.my=hook.command' 'touch {tmp_path}/ran #'")
    repo.sh("git config core.fsmonitor .git/hooks/post-checkout")
    assert repo.revert(first).changed == ["app.py"]
    assert repo.revert(saved, git=True).git
    assert not (tmp_path / "ran").exists()
