import json
import shlex

import pytest

from tests.hosts.real.conftest import EXPLAIN, INSTALLED, assert_rolls_back, tool
from tests.support import ANSWERS, COMMAND, FLAGS, Project, wait_for

pytestmark = pytest.mark.hosts

QUIET = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")


def as_if_its_packages_were_fetched(folder):
    """Otherwise it waits for the registry."""
    needs = {"dependencies": {"@opencode-ai/plugin": "1.19.5"}}
    lock = {"lockfileVersion": 3, "packages": {"": needs}}
    Project(folder).write({"package.json": json.dumps(needs), "package-lock.json": json.dumps(lock), ".gitignore": "*"})
    (folder / "node_modules").mkdir()


@pytest.fixture
def opencode(stage, repo, home):
    as_if_its_packages_were_fetched(folder := home / ".config/opencode")
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{stage.url}/v1", "apiKey": "dummy"},
        "models": {"mock": {"tool_call": True}},
    }
    (folder / "opencode.json").write_text(json.dumps({"model": "mock/mock", "provider": {"mock": provider}}))
    program = min(INSTALLED.glob("node_modules/opencode-*-*/bin/opencode"), key=lambda path: len(str(path)))
    variables = {f"OPENCODE_DISABLE_{name}": "1" for name in QUIET}
    return lambda *steps, code=0: stage.run([program, "run", "task"], steps, repo.root, variables, code=code)


def bash(command):
    return tool("bash", command=command, description="a step")


@pytest.mark.parametrize("scope", [(), ("--user",)])
def test_a_real_run_with_a_subagent_is_one_turn_and_is_rolled_back(opencode, stage, repo, scope):
    repo.write({".env": "KEY=1\n"})
    as_if_its_packages_were_fetched(repo / ".opencode")
    repo.run("install", "opencode", *scope)
    before = repo.state()
    edits = [
        tool("write", filePath=str(repo / "new.py"), content="x = 1\n"),
        tool("read", filePath="app.py"),
        tool("edit", filePath="app.py", oldString="absent", newString="x"),
    ]
    task = tool("task", description="help", prompt="go", subagent_type="general")
    opencode(*edits, task, bash("touch helped"), {"text": "done"}, bash("rm .env; exit 3"))
    assert "This call deleted .env, which git cannot give back" in stage.heard
    (turn,) = repo.store.list_turns()
    assert (turn.agent, turn.prompt, turn.calls, turn.notes) == ("opencode", "task", 4, [])
    assert (turn.paths, len(turn.subagents)) == ([".env", "helped", "new.py"], 1)
    assert [(finding["host"], finding["status"]) for finding in repo.json("doctor")["hosts"]] == [
        ("opencode", "protected")
    ]
    assert_rolls_back(repo, before)


def test_the_loop_closes(opencode, stage, repo):
    repo.write({"notes.md": "mine\n"})
    repo.run("install", "opencode", "--user")
    opencode(bash("rm notes.md"))
    repo.run("undo", "--turn", "--yes")
    own_undo = bash(shlex.join([COMMAND, "undo", "--turn", "--yes", *FLAGS]))
    opencode(bash("touch early"), bash(EXPLAIN), bash("rm notes.md"), bash("touch late"), own_undo)
    assert ("The user took back" in stage.heard, "would lose notes.md again" in stage.heard) == (True, True)
    assert [(repo / name).exists() for name in ("early", "notes.md", "late")] == [False, True, False]
    opencode()
    assert ANSWERS[2] in stage.heard


def test_a_subagent_s_loss_comes_with_the_result_of_its_task(opencode, stage, repo):
    repo.write({"notes.md": "mine\n"})
    repo.run("install", "opencode", "--user")
    task = tool("task", description="help", prompt="go", subagent_type="general")
    opencode(task, bash("rm notes.md"), {"text": "done"})
    assert all(words in stage.heard.splitlines()[-1] for words in ("task_id", "The agent deleted notes.md"))


def test_a_removed_package_blocks_no_tool_and_is_reported(opencode, stage, repo, home):
    (file,) = repo.json("install", "opencode", "--user")[0]["paths"]
    (home / file).write_text((home / file).read_text().replace(COMMAND.rpartition("/")[0], "/gone"))
    opencode(bash("touch made"))
    assert ((repo / "made").exists(), "nothing is protected" in stage.heard) == (True, True)


@pytest.mark.usefixtures("service")
def test_after_it_is_killed_in_a_call_a_person_s_later_work_stays(opencode, repo):
    repo.write({"job.sh": 'touch half; kill -9 "$OPENCODE_PID"'})
    repo.run("install", "opencode", "--user")
    opencode(bash("sh job.sh"), code=None)
    wait_for(lambda: "interrupted" in " ".join(repo.store.list_turns()[0].notes))
    repo.write({"thesis.txt": "mine"})
    assert repo.store.undo_turn().changed == ["half"]
