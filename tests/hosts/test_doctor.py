"""What `doctor` and `status` say without a real host. real/test_doctor.py holds them against each."""

import json
import os
import sqlite3
import sys
from pathlib import Path

import pytest

from rollback_hooks.base.system.platforms import platform
from rollback_hooks.hosts.codex.host import Codex
from rollback_hooks.hosts.settings.entries import all_hooks
from rollback_hooks.library.machine import machine_warnings
from tests.support import InstalledAgent, user_settings


def test_a_host_is_unproven_until_a_real_event_arrives(repo):
    agent = InstalledAgent(repo)
    for _ in range(2):
        assert "claude-code: wired, but never yet seen here" in repo.run("doctor").stdout
    agent.prompt()
    said = repo.run("doctor").stdout
    assert all(words in said for words in ("claude-code: protected", "last event", ".claude/settings.local.json"))


def test_a_worktree_is_wired_by_the_main_checkout_and_has_its_own_evidence(repo, worktree):
    InstalledAgent(repo).bash("touch made")
    (found,) = worktree.json("doctor")["hosts"]
    assert (found["paths"], found["last_event_at"]) == ([str(repo / ".claude/settings.local.json")], None)


def test_a_version_that_is_too_old_is_named(repo, tmp_path):
    repo.run("install", "gemini")
    (program := tmp_path / "bin/gemini").parent.mkdir()
    program.write_text("#!/bin/sh\necho 0.1.2\n")
    program.chmod(0o755)
    variables = {"PATH": f"{program.parent}:{os.environ['PATH']}", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    (found,) = repo.json("doctor", env=os.environ | variables, code=1)["hosts"]
    assert (found["version"], "too old" in found["advice"]) == ("0.1.2", True)


def test_status_says_protected_only_where_an_agent_is_wired(repo):
    def says_protected():
        return ["protected" in repo.run("status", *path).stdout.split() for path in ((), ("app.py",))]

    assert (says_protected(), repo.json("status")["agents"]) == ([False, False], [])
    repo.run("install", "claude-code")
    assert (says_protected(), repo.json("status")["agents"]) == ([True, True], ["claude-code"])
    repo.write({".claude/settings.json": '{"disableAllHooks": true}'})
    assert says_protected() == [False, False]


def test_a_folder_that_is_left_alone_is_not_protected(repo):
    repo.run("install", "claude-code")
    user_settings(f'leave_alone = ["{repo.root}"]')
    assert "leave_alone" in repo.run("doctor", code=1).stdout


def test_a_network_filesystem_and_an_old_sqlite_are_named(tmp_path, monkeypatch):
    assert machine_warnings(tmp_path, tmp_path / "store") == []
    monkeypatch.setattr(platform, "mounted_filesystems", lambda: {Path("/"): "ext4", tmp_path: "nfs4"})
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 7, 17))
    network, slow, old = machine_warnings(tmp_path, tmp_path / "store")
    assert ("(nfs4)" in network, "each hook scans all" in slow, "too old" in old) == (True, True, True)


def test_a_matcher_that_leaves_out_the_shell_is_named_and_mended_in_its_place(repo):
    repo.run("install", "claude-code")
    settings = json.loads(repo.read(".claude/settings.local.json"))
    settings["hooks"]["PreToolUse"][0]["matcher"] = "Write|Edit"
    settings["hooks"]["PreToolUse"].append(theirs := {"hooks": [{"type": "command", "command": "true"}]})
    repo.write({".claude/settings.local.json": json.dumps(settings)})
    assert "leaves out Bash" in repo.run("doctor", code=1).stdout
    repo.run("install", "claude-code")
    repo.run("doctor")
    assert json.loads(repo.read(".claude/settings.local.json"))["hooks"]["PreToolUse"][1] == theirs


def test_uninstall_names_what_still_wires_an_agent(repo):
    repo.run("install", "claude-code", "--user")
    assert "Another install still wires claude-code" in repo.run("uninstall").stderr


@pytest.mark.parametrize("scope", [(), ("--user",)])
def test_a_hook_that_drops_cursor_s_here_document_is_broken_until_the_remedy_is_followed(repo, home, scope):
    repo.run("install", "cursor", *scope)
    file = (home if scope else repo) / ".cursor/hooks.json"
    file.write_text(file.read_text().replace('"{ ', '"').replace('; }"', '"'))
    (found,) = repo.json("doctor", code=1)["hosts"]
    assert found["advice"].endswith(f"Run `{' '.join(['rollback-hooks install cursor', *scope])}`.")
    repo.run("install", "cursor", *scope)
    repo.run("doctor")


@pytest.mark.parametrize(
    ("host", "file", "expected"),
    [
        ("claude-code", ".claude/settings.json", "sh {src} CLAUDE_PROJECT_DIR={src}"),
        ("codex", ".codex/hooks.json", Codex().shell + " {src}"),
        ("gemini", ".gemini/settings.json", "bash {src} CLAUDE_PROJECT_DIR={src} GEMINI_PROJECT_DIR={src}"),
        (
            "copilot",
            ".copilot/hooks/rollback-hooks.json",
            "bash {src} CLAUDE_PROJECT_DIR={src} COPILOT_PROJECT_DIR={src}",
        ),
        ("cursor", ".cursor/hooks.json", "bash {home}/.cursor CURSOR_PROJECT_DIR={root}"),
    ],
)
def test_a_hook_is_started_with_its_host_s_shell_folder_and_variables(repo, home, host, file, expected):
    repo.run("install", host, "--user")
    settings = json.loads((home / file).read_text())
    for _, hook in all_hooks(settings):
        field = "bash" if "bash" in hook else "command"
        hook[field] = f"echo $0 $PWD $(env | grep '^[A-Z]*_PROJECT_DIR=' | sort) > ~/seen; {hook[field]}"
    (home / file).write_text(json.dumps(settings))
    said = repo.run("doctor", cwd=repo / "src", env=os.environ | {"OTHER_PROJECT_DIR": "/"}, code=None).stdout
    assert (home / "seen").read_text().strip() == expected.format(root=repo.root, src=repo / "src", home=home)
    assert "took no checkpoint" not in said


def test_aider_is_wired_once_it_has_run_here_and_unknown_internals_are_named(repo, tmp_path, monkeypatch):
    repo.write({"../bin/aider": f"#!{sys.executable}\n"})
    (tmp_path / "bin/aider").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    said = repo.run("doctor", code=1).stdout
    assert ("Start it as `rollback-hooks aider`" in said, repo.json("status")["agents"]) == (True, [])
    repo.run("aider")
    (found,) = repo.json("doctor")["hosts"]
    assert (found["status"], "checkpointed as a whole" in found["advice"]) == ("protected", True)
    assert (repo.json("status")["agents"], repo.run("uninstall").stderr) == (["aider"], "")
    repo.write({"../bin/aider": "#!/gone/python\n"})
    assert "aider: broken" in repo.run("doctor", code=1).stdout
