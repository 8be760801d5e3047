"""The installed hook runs no text of an event, and no host drops its settings because of it."""

import json
import os
import shlex
import shutil
import subprocess

import pytest

from rollback_hooks.base.system.own_command import hook_command
from rollback_hooks.hosts.claude_code.host import ClaudeCode
from rollback_hooks.hosts.settings.entries import all_hooks
from tests.support import CHECKOUT, COMMAND, deliver

LOCAL = ".claude/settings.local.json"


@pytest.fixture
def claude_version(tmp_path, monkeypatch):
    """Puts a program on the PATH that only tells this version. The real ones are in real/."""
    (program := tmp_path / "bin/claude").parent.mkdir()
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")

    def put(version):
        program.write_text(f"#!/bin/sh\necho '{version} (Claude Code)'\n")
        program.chmod(0o755)

    return put


def write_with_separate_arguments(path):
    program, *arguments = hook_command("claude-code", None)
    hooks = {
        name: [{"hooks": [{"type": "command", "command": program, "args": arguments}]}] for name in ClaudeCode.events
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"permissions": {"deny": ["Bash(rm keep)"]}, "hooks": hooks}))


def store_option_in(command):
    words = shlex.split(command)
    return words[words.index("--store") : words.index("||")]


def advice(project, *options):
    return " ".join(finding["advice"] for finding in project.json("doctor", *options, code=None)["hosts"])


def entries(path):
    return all_hooks(json.loads(path.read_text()))


@pytest.mark.parametrize(
    ("host", "file"),
    [
        ("claude-code", LOCAL),
        ("codex", ".codex/hooks.json"),
        ("gemini", ".gemini/settings.json"),
        (None, CHECKOUT / "adapters/claude-code/hooks/hooks.json"),
        (None, CHECKOUT / "adapters/claude-code/hooks/interrupt.json"),
    ],
)
def test_the_command_alone_is_the_whole_hook_and_runs_no_text(repo, tmp_path, host, file):
    marker, store = tmp_path / "ran", tmp_path / "it's a `store` $HOME"
    if host:
        repo.run("install", host, "--store", store)
    assert not any("args" in entry for _, entry in entries(repo / file))
    (command,) = {entry["command"] for _, entry in entries(repo / file)}
    variables = {
        "CLAUDE_PLUGIN_ROOT": str(CHECKOUT / "adapters/claude-code"),
        "PATH": f"{os.path.dirname(COMMAND)}:{os.environ['PATH']}",
    }
    for text in (json.dumps({"prompt": f"`touch {marker}`"}), f"open({str(marker)!r}, 'w')", f"touch {marker}"):
        done = subprocess.run(
            command, shell=True, input=text, cwd=repo.root, env=os.environ | variables, capture_output=True, text=True
        )
        assert (done.returncode, "The event" in done.stderr) == (0, True)
    assert not marker.exists()
    assert host is None or store_option_in(command) == ["--store", str(store)]


@pytest.mark.parametrize(
    ("version", "expected"), [(None, False), ("2.1.96", False), ("2.1.335", True), ("3.0.0", True)]
)
def test_a_newer_event_is_registered_only_where_the_host_knows_it(repo, claude_version, version, expected):
    if version:
        claude_version(version)
    write_with_separate_arguments(repo / LOCAL)
    said = repo.run("install", "claude-code").stdout
    assert ("Interrupt" in dict(entries(repo / LOCAL))) == expected
    assert ("Esc" in said) != expected
    assert [(found["status"], found["advice"]) for found in repo.json("doctor")["hosts"]] == [("protected", "")]
    repo.run("uninstall", "claude-code")
    assert json.loads(repo.read(LOCAL)) == {"permissions": {"deny": ["Bash(rm keep)"]}}


def test_a_host_that_is_too_old_is_refused(repo, claude_version):
    claude_version("2.0.30")
    assert "2.1.0 or later" in repo.run("install", "claude-code", code=1).stderr
    assert not (repo / ".claude").exists()


@pytest.mark.parametrize("scope", [(), ("--user",)])
def test_a_hook_that_is_not_one_command_is_broken_until_it_is_replaced(repo, home, scope):
    path = home / ".claude/settings.json" if scope else repo / LOCAL
    write_with_separate_arguments(path)
    remedy = f"`{shlex.join(['rollback-hooks', 'install', 'claude-code', *scope])}`"
    (finding,) = repo.json("doctor", code=1)["hosts"]
    assert (finding["status"], remedy in finding["advice"]) == ("broken", True)
    repo.run("install", "claude-code", *scope)
    assert [name for name, entry in entries(path) if "args" in entry] == []
    assert advice(repo) == ""


@pytest.mark.parametrize(
    ("host", "file"),
    [
        ("claude-code", ".claude/settings.json"),
        ("codex", ".codex/hooks.json"),
        ("gemini", ".gemini/settings.json"),
        ("copilot", ".copilot/hooks/rollback-hooks.json"),
        ("cursor", ".cursor/hooks.json"),
    ],
)
def test_an_entry_that_differs_is_named_until_it_is_replaced(repo, home, host, file):
    repo.run("install", host, "--user")
    installed = (home / file).read_text()
    assert "differ from" not in advice(repo)
    (home / file).write_text(installed.replace("exit 1", "exit 0", 1))
    assert f"~/{file} differ from those that `install` writes" in advice(repo)
    repo.run("install", host, "--user")
    assert (home / file).read_text() == installed


@pytest.mark.parametrize(
    ("host", "file"),
    [
        ("opencode", "**/plugins/rollback-hooks.js"),
        ("openclaw", ".openclaw/local-plugins/rollback-hooks/index.js"),
    ],
)
def test_a_plugin_is_named_once_its_file_differs(repo, home, host, file):
    repo.run("install", host, "--user")
    assert "differs from" not in advice(repo)
    (path,) = home.glob(file)
    path.write_text(f"// changed\n{path.read_text()}")
    assert "differs from what `install` writes" in advice(repo)


def test_an_entry_in_the_team_s_settings_is_named_with_its_store_and_replaced(repo, tmp_path):
    shared, store = repo / ".claude/settings.json", ["--store", str(tmp_path / "store")]
    repo.run("install", "claude-code", *store)
    write_with_separate_arguments(shared)
    settings = json.loads(shared.read_text())
    for _, entry in all_hooks(settings):
        entry["args"] += store
    shared.write_text(json.dumps(settings))
    assert shlex.join(["install", "claude-code", *store]) in advice(repo, *store)
    repo.run("install", "claude-code", *store)
    assert {tuple(store_option_in(entry["command"])) for _, entry in entries(shared)} == {tuple(store)}
    assert advice(repo, *store) == ""


def test_a_worktree_hears_of_an_entry_that_differs_in_the_main_checkout(repo, worktree):
    write_with_separate_arguments(repo / LOCAL)
    assert f"Run `rollback-hooks install claude-code` in {repo.root}." in advice(worktree)


def test_a_copy_of_the_plugin_is_named_once_it_differs(repo, home, tmp_path):
    repo.run("install", "claude-code")
    copy = shutil.copytree(CHECKOUT / "adapters/claude-code", tmp_path / "copy")
    (listing := home / ".claude/plugins/installed_plugins.json").parent.mkdir(parents=True)
    listing.write_text(json.dumps({"plugins": {"rollback-hooks@local": [{"installPath": str(copy)}]}}))
    assert advice(repo) == ""
    (copy / "hooks/hooks.json").write_text('{"hooks": {}}')
    assert "claude plugin update rollback-hooks@local" in advice(repo)


@pytest.mark.parametrize(("version", "cause"), [("2.1.96", "permission rules"), ("2.1.126", "not one shell command")])
def test_separate_arguments_are_broken_on_an_old_host(repo, claude_version, version, cause):
    claude_version(version)
    write_with_separate_arguments(repo / LOCAL)
    assert cause in repo.run("doctor", code=1).stdout


def test_copilot_s_turns_are_not_recorded_as_claude_code_s(repo):
    event = {"hook_event_name": "UserPromptSubmit", "cwd": str(repo.root), "timestamp": "2026-01-01T00:00Z"}
    for _ in ("the user's hook", "the project's"):
        assert deliver("claude-code", event | {"prompt": "go"}, {"COPILOT_PROJECT_DIR": str(repo.root)}) == {}
    assert [(turn.agent, turn.prompt) for turn in repo.store.list_turns()] == [("copilot", "go")]
