"""Git's state in a linked worktree."""

from types import SimpleNamespace

import pytest

from tests.support import Agent

pytestmark = pytest.mark.usefixtures("any_git")
WORK = "echo c > c && git add c && git commit -qm unpushed && echo staged > s && git add s && echo dirty > app.py"
FACTS = "git rev-parse HEAD; git branch --show-current; git status --porcelain -- . :!ops; git fsck --no-dangling"
WIPE = "git reflog expire --expire=now --all && git gc -q --prune=now"


@pytest.mark.parametrize(
    "removal",
    [
        "git worktree remove --force {} && git branch -qD feature && " + WIPE,
        "rm -r {}",
        "rm -r {} && git worktree prune",
    ],
)
def test_a_removed_worktree_comes_back_working_with_its_commits(repo, worktree, removal):
    worktree.sh(WORK)
    facts, saved = worktree.sh(FACTS), worktree.save()
    repo.sh(removal.format(worktree.root))
    repo.run("--cwd", worktree.root, "revert", saved, "--git", "--yes")
    assert worktree.sh(FACTS) == facts


def test_its_commits_outlive_the_main_checkout(repo, worktree):
    worktree.sh(WORK)
    facts, saved = worktree.sh(FACTS), worktree.save()
    repo.sh("rm -rf .git")
    assert not worktree.revert(saved, git=True).skipped
    assert worktree.sh(FACTS) == facts


def test_only_its_own_branch_goes_back_and_redo_reverses_that(repo, worktree):
    worktree.sh(WORK)
    facts, saved = worktree.sh(FACTS), worktree.save()
    worktree.sh("git reset -q --hard HEAD~ && git switch -qc other")
    repo.sh("git commit -q --allow-empty -m meanwhile")
    main, damaged = repo.sh(FACTS), worktree.sh(FACTS)
    assert not worktree.revert(saved, git=True).skipped
    assert (worktree.sh(FACTS), repo.sh(FACTS)) == (facts, main)
    worktree.store.redo()
    assert worktree.sh(FACTS) == damaged


def test_a_branch_that_has_moved_on_is_left_where_it_is(repo, worktree):
    commit, saved = worktree.sh("git rev-parse HEAD"), worktree.save()
    repo.sh(f"git worktree remove {worktree.root} && git switch -q feature && git commit -q --allow-empty -m later")
    main = repo.sh(FACTS)
    assert "detached" in worktree.revert(saved, git=True).warnings[0]
    assert (worktree.sh(FACTS), repo.sh(FACTS)) == (commit, main)


def test_another_worktree_that_got_its_name_is_left_alone(repo, worktree, tmp_path):
    saved = worktree.save()
    repo.sh(f"git worktree remove {worktree.root} && git worktree add -q {tmp_path}/elsewhere/feature")
    assert [each.path for each in worktree.revert(saved, git=True).skipped] == [".git"]
    assert ((worktree / "app.py").exists(), (worktree / ".git").exists()) == (True, False)


def test_a_commit_is_seen_although_no_watcher_reports_it(worktree):
    silent = SimpleNamespace(take=set, **dict.fromkeys(["watch", "watch_git", "unwatch"], lambda folder: None))
    with worktree.internals(watching=silent) as workspace:
        before = workspace.scan().git
        worktree.sh("git branch nested/name")
        assert workspace.scan().git != before


@pytest.mark.parametrize("has_another_tool_s_data", [False, True])
def test_a_redo_that_takes_it_away_again_deletes_nothing_unsaved(repo, worktree, has_another_tool_s_data):
    agent, record = Agent(repo), repo / worktree.sh("git rev-parse --absolute-git-dir").strip()
    agent.prompt()
    agent.bash(f"git worktree remove {worktree.root}")
    repo.run("undo", "--turn", "--yes")
    (record / "FETCH_HEAD").touch()
    if has_another_tool_s_data:
        (record / "tool").mkdir()
        (record / "tool/key").write_text("the only copy")
    repo.run("redo", "--yes")
    assert str(worktree.root) not in repo.sh("git worktree list")
    if has_another_tool_s_data:
        assert (record / "tool/key").read_text() == "the only copy"
    else:
        assert not record.exists()
