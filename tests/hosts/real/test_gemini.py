import json

import pytest

from tests.hosts.real.conftest import EXPLAIN, INSTALLED, assert_rolls_back, causes, tool

pytestmark = pytest.mark.hosts

SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


def set_up(stage, repo, home):
    """Returns the command and its variables."""
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(json.dumps(SETTINGS))
    (home / ".gemini/trustedFolders.json").write_text(json.dumps({str(repo.root): "TRUST_FOLDER"}))
    repo.run("install", "gemini")
    allowed = ["--approval-mode", "auto_edit", "--allowed-tools", "run_shell_command"]
    command = [INSTALLED / "node_modules/.bin/gemini", "--model", "gemini-2.5-flash", "-p", "do the task", *allowed]
    return command, {"GOOGLE_GEMINI_BASE_URL": stage.url, "GEMINI_API_KEY": "dummy"}


@pytest.fixture
def gemini(stage, repo, home):
    command, variables = set_up(stage, repo, home)
    return lambda *steps, options=(): stage.run([*command, *options], steps, repo.root, variables)


def test_a_real_run_is_checkpointed_rolled_back_and_logged(gemini, repo):
    repo.write({".env": "KEY=1\n"})
    before = repo.state()
    gemini(tool("write_file", file_path="new.py", content="x = 1\n"), tool("run_shell_command", command="rm .env"))
    assert causes(repo) == [
        ("gemini", "before", "write_file"),
        ("gemini", "after", "write_file"),
        ("gemini", "after", "run_shell_command"),
    ]
    assert_rolls_back(repo, before)


def test_the_loop_closes(gemini, repo, stage):
    remove, explain = (tool("run_shell_command", command=line) for line in ("rm app.py", EXPLAIN))
    gemini(remove)
    repo.run("undo", "--yes")
    write = tool("write_file", file_path="app.py", content="new")
    gemini({"text": "finished"}, explain, remove, write, options=["--resume", "latest"])
    for words in ("The user took back", "Before you finish", "This command was run before", "- app.py: Entry 1"):
        assert words in stage.heard
    repo.run("regressions", "check")
