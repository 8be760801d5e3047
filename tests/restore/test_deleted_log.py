"""A regression log that an agent has deleted comes back, with what people wrote around its entries."""

import pytest

from rollback_hooks.base.model.own_files import LOG
from tests.support import FLAGS, Agent

NOTE = "We review this log on Fridays.\n"


@pytest.fixture
def log(repo):
    """The text of the log, which the last turn has deleted."""
    repo.run("regressions", "add", *FLAGS)
    repo.write({LOG: (text := f"{repo.log}\n{NOTE}")})
    agent = Agent(repo)
    agent.prompt()
    agent.bash("git clean -fd")
    assert not (repo / LOG).exists()
    return text


@pytest.mark.parametrize("command", [("undo", "--turn"), ("restore", "ops"), ("restore", LOG)])
def test_it_comes_back(repo, log, command):
    assert repo.json(*command, "--yes", "--no-fault")["changed"] == [LOG]
    assert repo.log == log


def test_the_next_entry_brings_back_the_text_around_the_entries_too(repo, log):
    repo.run("regressions", "add", "--what", "another thing", *FLAGS[2:])
    assert ([entry.number for entry in repo.store.list_regressions()], repo.log.endswith(NOTE)) == ([1, 2], True)


@pytest.mark.parametrize("command", [("undo", "--turn"), ("restore", LOG)])
def test_text_that_a_reset_discarded_comes_back_and_later_entries_and_text_stay(repo, command):
    repo.run("regressions", "add", *FLAGS)
    repo.sh("git add -A; git commit -qm log")
    repo.write({LOG: f"{repo.log}\n## Notes\n\n{NOTE}"})
    agent = Agent(repo)
    agent.prompt()
    agent.bash("git reset --hard")
    repo.run("regressions", "add", "--what", "another thing", *FLAGS[2:])
    repo.write({LOG: (later := f"{repo.log}\nA later remark.\n")})
    repo.run(*command, "--yes", "--no-fault")
    assert repo.log == f"{later}\n## Notes\n\n{NOTE}"


def test_its_history_is_listed(repo, log):
    assert [version["change"] for version in repo.json("history", LOG)] == ["deleted", "added"]


def test_it_comes_back_with_the_branch_that_has_it(repo):
    repo.sh("git branch other")
    repo.run("regressions", "add", *FLAGS)
    repo.sh("git add -A; git commit -qm log")
    (agent := Agent(repo)).prompt()
    agent.bash("git switch -q other")
    repo.run("undo", "--turn", "--git", "--yes", "--no-fault")
    assert repo.sh("git status --short --branch") == "## main"
