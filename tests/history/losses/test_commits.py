"""A commit or stash that a call leaves unreachable is a loss, here or on a remote."""

import shlex

import pytest

from rollback_hooks.workspace.log.answers import FLAGS_TO_FILL_IN
from tests.support import EXPLAINED, FLAGS, Agent, alarm, context, denial, heed, user_settings


@pytest.fixture
def agent(any_git, repo):
    """With a branch and a stash of the person's, and a commit of someone else's on the remote."""
    repo.sh(
        """echo 2 > second && git add -A && git commit -qm second
        git init -q --bare ../remote.git && git remote add origin ../remote.git && git push -qu origin main
        git clone -q ../remote.git ../other
        (cd ../other && echo o > other && git add -A && git commit -qm other && git push -q)
        git switch -qc idea && echo idea > idea && git add -A && git commit -qm idea && git switch -q main
        echo 3 > third && git add -A && git commit -qm third
        echo stashed >> app.py && git stash -q"""
    )
    made = Agent(repo)
    made.prompt()
    return made


def refs(repo):
    return repo.sh("git for-each-ref refs/heads refs/stash; git -C ../remote.git for-each-ref")


@pytest.mark.parametrize(
    ("command", "ref", "said", "respelling"),
    [
        ("git branch -D idea", "idea", "left the commit {} of idea unreachable", "git update-ref -d refs/heads/idea"),
        ("git stash drop", "stash", "dropped the stash {}", "git stash clear"),
        ("git fetch -q; git push -qf", "origin/main", "pushed over the commit {} on origin/main", None),
    ],
)
def test_it_is_named_and_comes_back(repo, agent, command, ref, said, respelling):
    commit = repo.sh(f"git rev-parse {ref}" if respelling else "git -C ../remote.git rev-parse main")
    before = refs(repo)
    agent.bash(command)
    assert said.format(commit[:10]) in alarm(agent.said_after)[0]
    heed(agent)
    assert "To bring it back" not in str(agent.said_after)
    assert refs(repo) == before
    if respelling:
        repo.store.explain_regression(1, EXPLAINED)
        later = Agent(repo, "later")
        later.begin("Bash", {"command": respelling})
        assert "would lose refs/" in denial(later.said)


def test_the_undo_has_the_required_answers_even_if_a_push_follows_it(repo, agent):
    user_settings('[regressions]\nrequire = "before"')
    repo.write({"notes": "mine"})
    before = refs(repo)
    agent.bash("rm notes; git fetch -q; git push -qf")
    command = context(agent.said_after).partition("your own answers in it:\n")[2].splitlines()[0]
    assert f"{FLAGS_TO_FILL_IN} && git push " in command
    agent.bash(command.replace(FLAGS_TO_FILL_IN, shlex.join(FLAGS)))
    assert agent.ran.returncode == 0, agent.ran
    assert (repo.read("notes"), refs(repo)) == ("mine", before)


def test_a_hard_reset_loses_the_commit_until_it_is_on_another_branch(repo, agent):
    repo.sh("git stash drop -q")
    before = refs(repo)
    agent.bash("git reset -q --hard HEAD~")
    assert "of main unreachable" in alarm(agent.said_after)[0]
    heed(agent)
    assert refs(repo) == before
    repo.store.explain_regression(1, EXPLAINED)
    for is_denied, script in ((True, "true"), (False, "git branch backup")):
        repo.sh(script)
        later = Agent(repo, f"later {is_denied}")
        later.begin("Bash", {"command": "git reset --hard origin/main"})
        assert bool(denial(later.said)) == is_denied


def test_ordinary_work_with_git_raises_no_alarm(repo, agent):
    repo.write({"../rebase.sh": "git rebase -q origin/main"})
    for command in (
        "git stash apply -q",
        "git stash drop -q",
        "git commit -qam applied; git commit -q --amend -m amended",
        "git reset -q --soft HEAD~2 && git commit -qm squashed && make --version",
        "git reset -q HEAD~ && make --version",
        "git stash -uq && git fetch -q",
        "git stash pop -q && make --version",
        "git add -A && git commit -qm again",
        "sh ../rebase.sh",
        "git push -q --force-with-lease",
        "echo 4 >> third && git commit -qa --amend -m better",
        "git push -q --force-with-lease",
        "git branch copy idea && git cherry-pick idea && echo 5 >> third && git commit -qam later",
        "git branch -D copy idea",
        "git branch idea && git merge -q idea -m merged && git branch -D idea",
    ):
        agent.bash(command)
        assert (command, agent.ran.returncode, agent.said_after) == (command, 0, {})


def test_pushing_over_one_s_own_commit_after_a_reset_is_a_loss(repo, agent):
    repo.sh("git pull -q --rebase && git push -q && git reset -q --hard HEAD~")
    agent.bash("git push -qf")
    assert "pushed over" in alarm(agent.said_after)[0]


@pytest.mark.parametrize(
    ("command", "is_a_loss"),
    [("rm -rf .git/objects/pack", True), ("rm -rf .git/objects src", True), ("git prune", False), ("git gc -q", False)],
)
def test_the_history_is_lost_with_its_object_files_and_comes_back(repo, command, is_a_loss):
    repo.sh("git gc -q; git commit -q --allow-empty -m loose; echo dangling | git hash-object -w --stdin")
    before, agent = repo.sh("git log --format=%H"), Agent(repo)
    agent.bash(command, is_allowed=True)
    assert ("deleted the git history in .git" in str(agent.said_after)) == is_a_loss
    if is_a_loss:
        heed(agent)
    repo.sh("git fsck")
    assert repo.sh("git log --format=%H") == before
    assert (repo / "src/lib.py").exists()


@pytest.mark.parametrize(("more", "is_a_loss"), [("true", False), ("echo unmerged >> idea; git commit -qam 4", True)])
def test_a_branch_that_was_squashed_into_a_later_commit_is_no_loss(repo, agent, more, is_a_loss):
    repo.sh("git switch -q idea; echo 2 >> idea; git commit -qam 2; git switch -q main")
    repo.sh("git merge -q --squash idea; echo tidied >> idea; git commit -qam squashed")
    repo.sh(f"git switch -q idea; {more}; git push -q origin idea; git switch -q main")
    agent.bash("git branch -D idea; git push -q origin --delete idea")
    assert bool(agent.said_after) == is_a_loss
