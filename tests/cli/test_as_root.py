"""A command that root runs leaves nothing of root's in a user's project or store."""

import json
import os

import pytest

from tests.support import Agent

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@pytest.fixture(params=["the user's store", "no store yet", "root's store"])
def whose(request, repo, home, monkeypatch):
    """The project is a user's. Under `sudo -E` the home is that user's too, and in a container it is root's."""
    monkeypatch.setenv("ROLLBACK_HOOKS_HOME", str(home / ".local/share/rollback-hooks"))
    repo.sh("git config --global safe.directory '*'")
    if request.param == "the user's store":
        repo.save()
        repo.reopen()
    repo.sh("chown -R 7:8 ." if request.param == "root's store" else "chown -R 7:8 . ~")
    return request.param


def assert_owners(repo, whose):
    assert repo.sh("find . ! -user 7 -o ! -group 8") == ""
    # The store's git objects are hard links to the user's.
    assert repo.sh("find ~ ! -user 0 ! -path '*/git/*/*'" if whose == "root's store" else "find ~ ! -user 7") == ""


def test_a_restore_with_git_its_log_and_its_commit(repo, whose):
    repo.sh("git branch side && chown -R 7:8 .git")
    repo.run("checkpoint", "before")
    repo.sh("git branch -D side && git rm -rq src && git commit -qm second && git gc -q && chown -R 7:8 .")
    repo.run("revert", "before", "--git", "--yes")
    assert repo.sh("git branch --list side") and (repo / "src/lib.py").exists() and repo.log
    assert_owners(repo, whose)
    repo.run("redo", "--yes")
    repo.sh("echo more >> app.py")
    repo.run("checkpoint", "--commit")
    assert_owners(repo, whose)


def test_a_whole_repository_comes_back(repo, whose):
    repo.run("checkpoint", "before")
    repo.sh("rm -rf .git src")
    repo.run("revert", "before", "--git", "--yes")
    assert (repo / ".git/HEAD").exists()
    assert_owners(repo, whose)


def test_the_other_commands(repo, whose):
    repo.run("init")
    repo.run("install", "claude-code")
    repo.run("hook", "claude-code", input=json.dumps(Agent(repo).payload("UserPromptSubmit", prompt="work")))
    repo.run("worktree", "create", "feature")
    repo.run("state", "init", "--ops-state", "~/state")
    assert_owners(repo, whose)


def test_what_was_root_s_before_stays_root_s(repo, whose):
    repo.sh("echo key > secret && chmod 600 secret")
    repo.run("checkpoint", "before")
    repo.sh("rm secret")
    repo.run("revert", "before", "--yes")
    assert repo.sh("find . -user 0") == "./secret"
