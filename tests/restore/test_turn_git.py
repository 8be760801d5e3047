"""`undo --turn --git` reverses what that turn did to git, and nothing else."""

import pytest

from rollback_hooks.base.errors import GitError, RefusedError
from rollback_hooks.history.git.stored_repository import GitFolder
from tests.support import EXPLAINED, FLAGS, Agent, Project

pytestmark = pytest.mark.usefixtures("any_git")
FACTS = """git for-each-ref refs/heads refs/tags; git rev-parse HEAD --symbolic-full-name HEAD
git stash list --format=%H
git status --porcelain -- . :!ops; git config --get-regexp ^remote || true; cat app.py"""


@pytest.fixture(params=["main checkout", "worktree"])
def place(request, repo):
    repo.sh("git switch -qc old; echo old > app.py; git commit -qam old; git switch -q main")
    repo.sh("echo parked > app.py; git stash -q; echo 2 > src/lib.py; git commit -qam two")
    if request.param == "worktree":
        repo.sh("git worktree add -q ../linked -b mine")
    with Project(repo.root.parent / "linked" if request.param == "worktree" else repo.root) as found:
        yield found


def turn(place, *commands):
    agent = Agent(place)
    agent.prompt()
    for command in commands:
        agent.bash(command)
    agent.stop()


@pytest.mark.parametrize(
    "commands",
    [
        ["echo bad > app.py", "git commit -qam bad; git tag v1"],
        ["git switch -q old", "echo fix >> app.py"],
        ["git switch -qc new", "echo bad > app.py; git commit -qam bad", "git rebase old"],
        ["git stash drop; git branch -D old; git reflog expire --expire=now --all; git gc -q --prune=now"],
        ["echo wip > app.py", "git stash -q", "git reset -q --hard HEAD~"],
    ],
    ids=["commit", "switch", "rebase", "drop", "stash"],
)
def test_it_goes_back_and_redo_returns(place, commands):
    before = place.sh(FACTS)
    turn(place, *commands)
    after = place.sh(FACTS)
    assert not place.store.undo_turn(git=True).skipped
    assert place.sh(FACTS) == before
    assert not place.store.redo().skipped
    assert place.sh(FACTS) == after


def test_without_the_flag_the_result_names_what_remains_and_a_command_that_works(place):
    before = place.sh(FACTS)
    turn(place, "echo bad > app.py", "git commit -qam bad; git branch -D old")
    (note,) = place.store.undo_turn().warnings
    assert ("old was deleted" in note, "moved from" in note) == (True, True)
    place.follow(note)
    assert place.sh(FACTS) == before


def test_the_advice_of_each_refusal_works(place):
    before = place.sh(FACTS)
    turn(place, "git switch -q old", "echo fix >> app.py")
    assert "add --git" in place.run("undo", "--turn", "--yes", code=4).stderr
    place.run("undo", "--turn", "--git", "--yes", *FLAGS)
    turn(place, "echo bad > app.py")
    place.sh("git switch -qc elsewhere; git commit -q --allow-empty -m further")
    refusal = place.run("undo", "--turn", "--git", "--yes", code=4).stderr
    assert "--git" not in refusal
    place.sh(refusal.split("`")[1] + "; git branch -qD elsewhere")
    place.run("undo", "--turn", "--yes")
    assert place.sh(FACTS) == before


def test_what_a_person_has_moved_or_staged_since_stays(place):
    turn(place, "echo bad > app.py; git add app.py; git branch one; git branch two")
    place.sh("git branch -f two old; echo mine > mine; git add mine")
    result = place.store.undo_turn(git=True)
    assert [each.path.rpartition("/")[2] for each in result.skipped] == ["two"]
    assert (place.sh("git branch --list one two"), place.sh("git status --porcelain -- . :!ops")) == ("two", "A  mine")


def test_for_plain_undo_a_change_to_git_alone_is_a_step(place):
    turn(place, "echo good > feature.py")
    before = place.sh(FACTS)
    turn(place, "git stash drop; git branch -D old")
    place.store.undo(git=True)
    assert place.sh(FACTS) == before
    assert place.store.undo(git=True).changed == ["feature.py"]


def test_a_deleted_git_folder_comes_back(repo):
    before = repo.sh(FACTS)
    turn(repo, "rm -rf .git")
    repo.follow(repo.run("undo", "--turn", "--yes", code=4).stderr)
    assert repo.sh(FACTS) == before


def test_a_person_s_commit_and_staged_file_between_two_calls_stay(place):
    agent = Agent(place)
    agent.prompt()
    agent.bash("echo 1 > one; git add one; git commit -qm one")
    place.sh("git commit -q --allow-empty -m mine")
    agent.bash("echo 2 > two; git add two")
    place.sh("echo mine > mine; git add mine")
    agent.bash("git commit -qm two two")
    assert [each.reason for each in place.store.undo_turn(git=True).skipped] == ["moved-in-between"]
    assert place.sh("git log -1 --format=%s; git status --porcelain -- . :!ops").split("\n") == [
        "mine",
        "A  mine",
        " D one",
    ]


def test_head_stays_on_a_branch_that_a_person_has_gone_on_with(place):
    turn(place, "git switch -qc new; echo bad > app.py; git commit -qam bad")
    place.sh("git commit -q --allow-empty -m mine")
    assert place.store.undo_turn(git=True).git == []
    assert place.sh("git branch --show-current; git status --porcelain -- . :!ops") == "new\n M app.py"


def test_git_s_hooks_and_config_go_back_too(place, repo):
    repo.write({".git/hooks/pre-push": "exit 1"})
    facts = f"cd {repo.root}; ls .git/hooks; git config user.name"
    before = place.sh(facts)
    turn(place, "cd $(git rev-parse --git-path hooks); rm pre-push; echo x > pre-commit; git config user.name Other")
    after = place.sh(facts)
    place.follow(place.run("undo", "--turn", "--yes", code=4).stderr)
    assert place.sh(facts) == before
    place.store.redo()
    assert place.sh(facts) == after


def test_git_changes_that_an_undo_left_are_reported_once_they_are_pruned(repo):
    agent = Agent(repo)
    agent.prompt()
    agent.bash("git branch early")
    agent.bash("echo bad > app.py")
    repo.store.undo_turn(explanation=EXPLAINED)
    agent.bash("git branch late")
    agent.stop()
    repo.store.delete_checkpoint(repo.store.list_checkpoints()[-1].id)
    result = repo.store.undo_turn(explanation=EXPLAINED, git=True)
    assert [each.name for each in result.git] == ["refs/heads/late"]
    assert [each.reason for each in result.skipped] == ["pruned"]


def make_refs_unreadable(monkeypatch):
    def fail(_):
        raise GitError("the refs are damaged")

    monkeypatch.setattr(GitFolder, "ref_state", fail)


def test_if_git_cannot_be_read_the_files_go_back_and_the_result_says_so(repo, monkeypatch):
    before = repo.read("app.py")
    turn(repo, "echo bad > app.py", "git commit -qam bad")
    make_refs_unreadable(monkeypatch)
    (warning,) = repo.store.undo_turn().warnings
    assert "could not be read (the refs are damaged)" in warning
    assert repo.read("app.py") == before


def test_a_turn_whose_git_changes_cannot_be_read_is_not_passed_over(repo, monkeypatch):
    agent = Agent(repo)
    for command in ("echo good > app.py", "git branch extra"):
        agent.prompt()
        agent.bash(command)
        agent.stop()
    make_refs_unreadable(monkeypatch)
    with pytest.raises(RefusedError, match="could not be read"):
        repo.store.undo_turn()
    assert repo.read("app.py") == "good\n"


def test_the_advice_on_earlier_work_names_a_turn_whose_git_changes_cannot_be_read(repo, monkeypatch):
    agent = Agent(repo)
    for prompt, command in {
        "edit": "echo good > app.py",
        "branch": "git branch extra",
        "run": "python3 -c pass",
    }.items():
        agent.prompt(prompt)
        agent.bash(command)
        agent.stop()
    make_refs_unreadable(monkeypatch)
    with pytest.raises(RefusedError, match='made by the turn "branch"'):
        repo.store.undo_turn()


def test_the_plan_names_a_branch_plainly_and_says_where_the_commit_is_kept(repo):
    old = repo.sh("git rev-parse --short=7 HEAD")
    turn(repo, "echo more >> app.py; git commit -qam more")
    new = repo.sh("git rev-parse --short=7 HEAD")
    assert repo.run("undo", "--turn", "--git", "--dry-run").stdout.splitlines()[2:] == [
        "In git:",
        f"  branch main  {new} → {old}",
        "  index        back to its earlier state",
        f"  The commit {new} is kept as refs/rollback-hooks/heads/main-{new}.",
    ]
