"""What cannot be saved is asked about first. No command here is run."""

import json

import pytest

from tests.support import Agent, deliver, denial, question, user_settings

LIMITS = '[loose]\nmax_files = 5\nmax_size = "20 KiB"\n[capture]\nmax_file_size = "10 KiB"\n'


@pytest.fixture
def agent(app, lib, home):
    user_settings(LIMITS)
    app.write({f"../../many/{number}": "" for number in range(6)})
    app.write({f"../../heavy/{number}": "x" * 9000 for number in range(3)})
    app.write(dict.fromkeys(["data/big.iso", "../lib/big", "../../film", "node_modules/big"], "x" * 20_000))
    return Agent(app)


def before(agent, command):
    agent.begin("Bash", {"command": command})
    return agent.said


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("rm -rf ~", "the home folder"),
        ("rm -rf tests/ ~/", "the home folder"),
        ("cd missing; rm -rf ../../../home", "the home folder"),
        ("find ~ -name '*.log' -delete", "files anywhere in ~"),
        ("rm -rf ~/../data/stores/*", "the checkpoints in"),
        ("mv ~/../data /tmp/x", "the checkpoints in"),
        ("rm -r ~/many", "~/many (more than 5 files"),
        ("rm ~/many/*", "more than 5 files"),
        ("rm -r ~/heavy", "or 20.0 KiB"),
        ("echo x > ~/film", "~/film (larger than"),
        ("mv ~/film ~/old && rm ~/old", "~/film"),
        ("mv ~/film /dev/null", "~/film"),
        ("sed -i d ~/film", "~/film"),
        ("rm -r data", "data/big.iso (larger than"),
        ("git clean -fd", "data/big.iso"),
        ("cp app.py data/big.iso", "data/big.iso"),
        ("rm -rf ../lib", "~/code/lib/big"),
        ("rm -rf ~/code", "data/big.iso"),
    ],
)
def test_a_call_that_destroys_what_cannot_be_saved_asks(agent, command, named):
    agent.project.save()
    assert named in question(before(agent, command))


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf node_modules ~/notes /tmp/build-$$ ~/.cache",
        "ls ~; cat ~/film; mkdir -p ~/many; touch ~/many/new; chmod 700 ~",
        "mv data/big.iso data/other.iso; mv ~/film ~/film2",
        "find . -name '*.pyc' -delete; git reset --hard; git clean -n",
        "tar xf a.tgz -C ~; cp app.py ~/many",
    ],
)
def test_other_calls_do_not(agent, command):
    assert (question(before(agent, command)), denial(agent.said)) == (None, None)


def test_only_the_user_s_own_settings_turn_the_question_into_a_warning(agent):
    agent.project.settings('on_unprotected = "warn"\n[loose]\nmax_files = 100')
    assert question(before(agent, "rm -r ~/many"))
    user_settings(f'on_unprotected = "warn"\n{LIMITS}')
    assert question(before(agent, "rm -r ~/many")) is None
    assert "~/many" in agent.said["systemMessage"]


def test_a_host_that_cannot_ask_denies_once(agent):
    call = {"event": "before_tool", "cwd": str(agent.cwd), "command": "rm -r many", "workdir": "../.."}
    first, second = (deliver("generic", call) for _ in range(2))
    assert ("~/many" in first["deny"], "deny" in second, "~/many" in second["warning"]) == (True, False, True)
    assert "~/many" in deliver("generic", call | {"can_ask": True})["ask"]


def test_an_undo_names_what_was_allowed_to_go_unsaved(agent, home):
    call = agent.begin("Bash", {"command": "rm -r ~/many ~/.zshrc"})
    agent.project.sh("rm -r ~/many ~/.zshrc")
    agent.send("PostToolUse", **call)
    result = agent.project.json("undo", "--turn", "--yes", code=3)
    assert (result["changed"], [each["path"] for each in result["lost"]]) == ([f"{home}/.zshrc"], [f"{home}/many"])


def test_a_repository_that_cannot_be_saved_in_time_is_asked_about(app, lib):
    user_settings('deadline = "1s"')
    event = Agent(app).payload("PreToolUse", tool_name="Bash", tool_input={"command": "rm ../lib/.env"})
    with lib.internals() as workspace, workspace.store.lock():
        reply = app.run("hook", "claude-code", input=json.dumps(event)).stdout
    assert "~/code/lib/.env" in question(json.loads(reply))


@pytest.mark.parametrize(("command", "asks"), [("git clean -fd", True), ("git clean -fd -e demo.mov", False)])
def test_a_file_that_git_clean_is_told_to_spare_asks_nothing(repo, command, asks):
    user_settings('[capture]\nmax_file_size = "1 kB"')
    repo.write({"demo.mov": "x" * 2000})
    (agent := Agent(repo)).begin("Bash", {"command": command})
    assert bool(question(agent.said)) == asks
