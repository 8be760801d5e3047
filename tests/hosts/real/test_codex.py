import json
import sys

import pytest

from tests.hosts.real.conftest import EXPLAIN, INSTALLED, assert_rolls_back, causes, tool

pytestmark = pytest.mark.hosts

CONFIG = """model = "gpt-5.5"
model_provider = "mock"
check_for_update_on_startup = false
sandbox_mode = "danger-full-access"
approval_policy = "never"
analytics.enabled = false
[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "MOCK_KEY"
[projects.{project}]
trust_level = "trusted"
"""

LIST_HOOKS = """
import json, pathlib
from rollback_hooks.hosts.jsonl_client import exchange
questions = {"initialize": {"clientInfo": {"name": "test", "version": "0"}}, "hooks/list": {}}
lines = [{"id": name, "method": name, "params": params} for name, params in questions.items()]
print(json.dumps(exchange(["codex", "app-server"], pathlib.Path(), lines, lambda line: "id" in line)[1]["result"]))
"""


class Codex:
    def __init__(self, stage, repo, home):
        self.stage, self.repo, self.config = stage, repo, home / ".codex/config.toml"
        self.config.parent.mkdir()
        self.config.write_text(CONFIG.format(url=stage.url, project=json.dumps(str(repo.root))))
        stage.put_on_the_path("codex", sorted(INSTALLED.glob("node_modules/@openai/codex-*/vendor/*/bin/codex"))[0])

    def trust(self, folder=None):
        """What its /hooks screen writes."""
        listed = json.loads(self.stage.run([sys.executable, "-c", LIST_HOOKS], [], folder or self.repo.root).stdout)
        with self.config.open("a") as file:
            for hook in listed["data"][0]["hooks"]:
                file.write(f'[hooks.state.{json.dumps(hook["key"])}]\ntrusted_hash = "{hook["currentHash"]}"\n')

    def run(self, *steps, folder=None, command=("codex", "exec", "--skip-git-repo-check", "do the task"), code=0):
        return self.stage.run(command, steps, folder or self.repo.root, {"MOCK_KEY": "dummy"}, code=code)


@pytest.fixture
def codex(stage, repo, home):
    return Codex(stage, repo, home)


def shell(command):
    return tool("exec_command", cmd=command, yield_time_ms=30_000)


def test_a_real_run_is_checkpointed_rolled_back_and_its_repeat_stopped(codex, repo, stage):
    repo.write({".env": "KEY=1\n"})
    repo.run("install", "codex")
    codex.trust()
    before = repo.state()
    codex.run(
        tool_with_text("apply_patch", "*** Begin Patch\n*** Add File: new.py\n+x = 1\n*** End Patch"), shell("rm .env")
    )
    assert causes(repo) == [
        ("codex", "before", "apply_patch"),
        ("codex", "after", "apply_patch"),
        ("codex", "after", "Bash"),
    ]
    assert "This call deleted .env" in stage.heard
    assert_rolls_back(repo, before)
    codex.run(shell("find . -name .env -delete"))
    assert "would lose .env again" in stage.heard
    assert repo.state() == before


def tool_with_text(name, text):
    return {"tool": name, "input": text}


INTERRUPT = """
import os, signal, subprocess, time
codex = subprocess.Popen(["codex", "exec", "resume", "--last", "the bad turn"])
while os.path.exists("app.py") and codex.poll() is None:
    time.sleep(0.05)
codex.send_signal(signal.SIGINT)
codex.wait()
"""


@pytest.mark.parametrize("with_the_service", [False, True])
def test_an_interrupted_turn_is_the_one_that_is_undone(codex, repo, request, with_the_service):
    if with_the_service:
        request.getfixturevalue("service")
    repo.run("install", "codex")
    codex.trust()
    codex.run(shell("echo good > feature.py"))
    before = repo.state()
    codex.run(shell("rm app.py; sleep 25"), command=[sys.executable, "-c", INTERRUPT])
    repo.write({"mine.txt": "written after the interrupt"})
    assert repo.json("undo", "--turn", "--yes")["prompt"] == "the bad turn"
    (repo / "mine.txt").unlink()
    assert repo.state() == before


def test_it_is_followed_in_a_worktree(codex, repo, tmp_path):
    repo.sh("git worktree add -q ../side")
    repo.run("--cwd", tmp_path / "side", "install", "codex")
    codex.trust(tmp_path / "side")
    codex.run(shell("rm app.py"), folder=tmp_path / "side")
    assert repo.json("--cwd", tmp_path / "side", "undo", "--turn", "--yes")["changed"] == ["app.py"]


def test_its_sandbox_adds_no_checkpoint_and_lets_the_agent_explain(codex, either, repo, service):
    codex.config.write_text(codex.config.read_text().replace("danger-full-access", "workspace-write"))
    repo.run("install", "codex", "--user")
    codex.trust()
    codex.run(shell("ls -A; sleep 3"), shell("rm app.py; sleep 3"))
    first, *later = reversed(repo.json("list"))
    assert {checkpoint["command"] for checkpoint in later} == {"rm app.py; sleep 3"}
    assert {change["path"] for checkpoint in later for change in repo.json("diff", first["id"], checkpoint["id"])} == {
        "app.py"
    }
    repo.run("undo", "--turn", "--yes")
    codex.run(shell(EXPLAIN))
    repo.run("regressions", "check")


def test_hooks_that_are_put_back_in_another_place_are_said_to_need_trust(codex, repo, stage):
    theirs = {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "true"}]}]}}
    repo.write({".codex/hooks.json": json.dumps(theirs)})
    repo.run("install", "codex")
    codex.trust()
    codex.run(shell("git clean -fdx"))
    assert "until you trust them" in stage.heard
