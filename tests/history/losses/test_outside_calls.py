"""Losses that come between calls: from a background command, or from a host that removes a worktree."""

import pytest

from tests.support import Agent, alarm, context, heed


@pytest.fixture
def agent(repo):
    repo.write({"data/1.jpg": "a photo", "notes.md": "mine"})
    made = Agent(repo)
    made.prompt()
    return made


def start_in_the_background(agent, command):
    call = agent.begin("Bash", {"command": command})
    agent.send("PostToolUse", **call, tool_response={"backgroundTaskId": "task"})


@pytest.mark.parametrize("noticed", ["before a call", "after a call", "at the end"])
def test_a_background_command_s_loss_is_told_once_and_comes_back(repo, agent, noticed):
    start_in_the_background(agent, "./reseed.sh")
    if noticed != "after a call":
        repo.sh("rm -r data")
    if noticed == "at the end":
        said = agent.stop(background_tasks=[{"id": "task"}])
    else:
        with agent.calling("Bash", {"command": "sleep 1"}):
            repo.sh("rm -rf data")
        (said,) = filter(None, [agent.said, agent.said_after])
    what, how = alarm(said)
    assert "Bash(./reseed.sh) may have run in the background, something deleted data/" in what
    assert "systemMessage" not in agent.prompt()
    repo.follow(how)
    assert repo.read("data/1.jpg") == "a photo"


def test_the_agent_s_command_runs_as_given(repo, agent):
    start_in_the_background(agent, "./reseed.sh")
    repo.sh("rm notes.md")
    agent.bash("ls")
    agent.said_after = agent.said
    heed(agent)
    assert (repo.read("notes.md"), repo.store.list_regressions()[0].pending) == ("mine", True)


@pytest.mark.parametrize(("command", "is_told"), [("npm run dev", False), ("sleep 9; rm notes.md", True)])
def test_between_turns_only_what_the_command_names_counts(repo, agent, command, is_told):
    start_in_the_background(agent, command)
    agent.stop(background_tasks=[{"id": "task"}])
    repo.sh("rm notes.md")
    assert ("notes.md" in context(agent.prompt())) == is_told
    agent.bash("ls")
    assert (agent.said, agent.said_after) == ({}, {})


def work_in_a_worktree_that_the_host_removes(repo, agent, command):
    repo.sh("git worktree add -qb helper ../helper")
    agent.cwd = repo.root.parent / "helper"
    with agent.calling("Bash", {"command": command}, agent_id="helper"):
        repo.sh(f"cd ../helper; {command}")
    agent.cwd = repo.root
    repo.sh("git worktree remove --force ../helper; git branch -qD helper")
    return agent.stop()


@pytest.mark.parametrize("way", ["advice", "undo", "restore"])
@pytest.mark.parametrize("then", ["true", "git add -A; git commit -qm work"])
def test_a_worktree_that_the_host_removed_is_told_of_and_comes_back(repo, agent, then, way):
    what, how = alarm(work_in_a_worktree_that_the_host_removes(repo, agent, f"echo work > feature.py; {then}"))
    assert "helper was removed, with work that git cannot give back" in what
    assert "helper" in repo.run("search", "feature.py", code=None).stderr
    assert [version.change for version in repo.store.history("../helper/feature.py")] == ["deleted", "added"]
    if way == "advice":
        repo.follow(how)
    else:
        repo.run(*(["undo", "--turn", "--git"] if way == "undo" else ["restore", "../helper"]), "--yes")
    assert repo.read("../helper/feature.py") == "work\n"
    assert way == "restore" or repo.sh("git -C ../helper branch --show-current") == "helper"


def test_an_ignored_file_that_the_agent_wrote_there_counts_as_work(repo, agent):
    said = work_in_a_worktree_that_the_host_removes(repo, agent, "mkdir out; echo found > out/findings.md")
    repo.follow(alarm(said)[1])
    assert repo.read("../helper/out/findings.md") == "found\n"


def test_a_server_in_the_background_makes_no_later_call_overlap(repo, agent):
    start_in_the_background(agent, "npm run dev")
    agent.prompt()
    with agent.calling("Bash", {"command": "npm test"}):
        repo.write({"built": ""})
    assert repo.store.undo_turn().warnings == []


def test_a_worktree_without_work_goes_in_silence(repo, agent):
    assert work_in_a_worktree_that_the_host_removes(repo, agent, "make --version") == {}
    assert len(repo.store.list_turns()) == 1


def test_a_worktree_that_was_moved_is_not_said_to_be_removed(repo, agent):
    repo.sh("git worktree add -qb helper ../helper")
    agent.bash("echo work > ../helper/feature.py")
    repo.sh("git worktree move ../helper ../moved")
    assert agent.stop() == {}


def test_a_file_that_a_dev_server_makes_and_removes_is_no_loss(repo, agent):
    start_in_the_background(agent, "npm run dev")
    with agent.calling("Bash", {"command": "ls"}):
        repo.write({"config.bundled.mjs": "export default {}"})
    repo.sh("rm config.bundled.mjs")
    agent.bash("ls")
    assert (agent.said, agent.said_after) == ({}, {})
