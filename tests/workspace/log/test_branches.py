"""The log stays out of git's way, and says when it cannot be read."""

import pytest

from rollback_hooks import Explanation
from rollback_hooks.base.model.own_files import LOG
from tests.support import ANSWERS, EXPLAINED, FLAGS, Agent, context, tries


def lose_and_roll_back(repo, session, explanation=EXPLAINED):
    repo.write({"notes.txt": "mine"})
    agent = Agent(repo, session)
    agent.prompt()
    # Where an earlier entry guards the file, the second attempt runs.
    tries(agent, "rm notes.txt")
    agent.prompt()
    agent.bash("rm notes.txt")
    entry = repo.store.undo_call(explanation=explanation).regression
    (repo / "notes.txt").unlink()
    return entry


@pytest.fixture
def on_main(repo):
    """The branch `side` has committed an entry, and main has no log."""
    repo.sh("git switch -qc side")
    lose_and_roll_back(repo, "first")
    repo.sh("git add -A && git commit -qm log && git switch -q main")


@pytest.mark.usefixtures("on_main")
def test_another_branch_s_lesson_counts_and_nothing_writes_it_here(repo):
    saved, agent = repo.save(), Agent(repo, "later")
    assert ANSWERS[2] in context(agent.send("SessionStart"))
    agent.prompt()
    agent.bash("touch new")
    assert len(repo.json("regressions", "list")) == 1
    repo.revert(saved, no_fault=True)
    assert repo.sh("git status --porcelain") == ""
    assert "another branch" in repo.run("regressions", "retire", "1", code=4).stderr


def test_an_entry_explained_on_another_branch_stays_there(repo):
    repo.sh("git switch -qc side")
    lose_and_roll_back(repo, "first", None)
    repo.sh("git add -A && git commit -qm log && git switch -q main")
    repo.run("regressions", "explain", "1", *FLAGS)
    repo.sh("git switch -q side")
    assert [each.why for each in repo.store.list_regressions()] == [ANSWERS[1]]


@pytest.mark.parametrize("earlier", [0, 1, 10])
def test_two_branches_that_each_add_an_entry_merge(any_git, repo, earlier):
    assert "init --yes" in repo.run("init").stderr
    for _ in range(2):
        repo.run("init", "--yes")
    assert repo.read(".gitattributes").count("merge=union") == 2
    (repo / LOG).unlink()
    for number in range(earlier):
        repo.store.add_regression(Explanation(f"earlier {number}", "b", "c"))
    repo.sh("git add -A && git commit -qm base && git branch side")
    added = []
    for branch in ("side", "main"):
        repo.sh(f"git switch -q {branch}")
        added.append(lose_and_roll_back(repo, branch, Explanation(f"broke on {branch}", "b", "c")))
        repo.sh("git add -A && git commit -qm entry")
    assert "broke on side" not in repo.log
    repo.sh("git merge -q side -m merged && git clone -q . ../clone")
    found = repo.json("regressions", "list", cwd=repo / "../clone")
    assert len(found) == earlier + 2
    assert [(each["key"], each["lost"], each["agent"]) for each in found[-2:]] == [
        (each.key, ["notes.txt"], "claude-code") for each in added
    ]


def test_text_that_is_no_entry_is_not_called_empty(repo):
    repo.run("init")
    assert repo.run("regressions", "list").stdout == "The log is empty.\n"
    repo.write({LOG: "# Regressions\n\n## 3 May\nWe lost the database.\n"})
    assert "2 lines that cannot be read" in repo.run("regressions", "list").stdout
    repo.run("regressions", "add", *FLAGS)
    assert repo.run("regressions", "list").stderr == ""
    repo.write({LOG: repo.log + "\n- 🔴 **a bullet** is no entry\n"})
    assert "a bullet" in repo.run("regressions", "check").stderr


def test_non_breaking_spaces_lose_nothing(repo):
    lose_and_roll_back(repo, "first")
    before = repo.store.list_regressions()
    repo.write({LOG: repo.log.replace(" ", "\xa0")})
    assert repo.store.list_regressions() == before


@pytest.mark.usefixtures("on_main")
def test_a_rollback_says_when_its_log_will_be_in_git_s_way(repo):
    saved = repo.save()
    repo.write({"app.py": "broken"})
    assert "Commit it here" in repo.revert(saved).warnings[-1]


def test_worktrees_number_their_entries_as_one(repo):
    repo.sh("git worktree add -q ../side")
    repo.save()
    for folder in (repo.root, repo / "../side"):
        repo.run("checkpoint", cwd=folder)
        repo.run("regressions", "add", *FLAGS, cwd=folder)
    assert repo.json("regressions", "list", cwd=repo / "../side")[-1]["number"] == 2
