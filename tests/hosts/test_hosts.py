"""Codex on its recorded events, the generic hook, and what `install` and `doctor` do for every host."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from rollback_hooks.hosts.claude_code.host import ClaudeCode
from rollback_hooks.hosts.settings import shipped_folders
from tests.support import CHECKOUT, FLAGS, NOT_ROOT, Agent, Project, deliver, describe


def calls(project):
    with project.database() as database:
        return database.execute("SELECT agent, tool_name, status, paths FROM calls").fetchall()


def on_the_path(tmp_path, *programs):
    (folder := tmp_path / "bin").mkdir()
    for program in programs:
        (folder / program).touch(0o755)
    for tool in ("sh", "bash", "git", "uname"):
        (folder / tool).symlink_to(f"/usr/bin/{tool}" if os.path.exists(f"/usr/bin/{tool}") else f"/bin/{tool}")
    return os.environ | {"PATH": str(folder)}


def trust_for_gemini(project, home):
    Project(home).write({".gemini/trustedFolders.json": json.dumps({str(project.root): "TRUST_FOLDER"})})


def test_codex_s_recorded_session(repo):
    (repo / "sub").mkdir()
    recorded = Path(__file__).with_name("payloads") / "codex-0.177.3.jsonl"
    for event in map(json.loads, recorded.read_text().replace("/home/dev/project", str(repo.root)).splitlines()):
        if event["hook_event_name"] == "PostToolUse":
            repo.write({event["tool_use_id"]: "written"})
        assert deliver("codex", event) == {}
    assert calls(repo)[:4] == [
        ("codex", "Bash", "done", "[]"),
        ("codex", "Bash", "done", "[]"),
        ("codex", "apply_patch", "done", '["p.txt"]'),
        ("codex", "apply_patch", "abandoned", '["nope"]'),
    ]
    after = [checkpoint for checkpoint in repo.store.list_checkpoints() if checkpoint.phase == "after"]
    assert len(after) == 9
    assert all(checkpoint.paths == [checkpoint.call_id] and checkpoint.agent == "codex" for checkpoint in after)


def test_gemini_s_overlapping_calls_are_paired_by_their_input(repo):
    def send(name, command):
        call = {"tool_name": "run_shell_command", "tool_input": {"command": command}}
        deliver("gemini", {"hook_event_name": name, "cwd": str(repo.root), "session_id": "s"} | call)

    send("BeforeTool", "one")
    send("BeforeTool", "two")
    send("AfterTool", "two")
    assert [status for _, _, status, _ in calls(repo)] == ["open", "done"]


def test_the_generic_event_needs_only_its_kind(repo):
    assert repo.run("hook", "generic", input='{"event": "before_tool"}').stdout == "{}\n"
    repo.write({"app.py": "changed"})
    event = {"event": "after_tool", "agent": "mine", "tool_name": "edit", "paths": ["app.py"], "extra": 1}
    repo.run("hook", "generic", input=json.dumps(event))
    assert [(checkpoint.agent, checkpoint.phase) for checkpoint in repo.store.list_checkpoints()] == [
        ("mine", "after"),
        ("generic", "before"),
    ]
    assert '"event" field' in repo.run("hook", "generic", input="{}").stderr


@pytest.mark.parametrize("scope", [(), ("--user",)])
@pytest.mark.parametrize("host", ["claude-code", "codex", "gemini", "openclaw"])
def test_install_is_idempotent_doctor_agrees_and_uninstall_leaves_no_trace(repo, home, tmp_path, host, scope):
    Project(home).write({".openclaw/openclaw.json": '{"a":1}', ".codex/config.toml": "trusted_hash = 'x'"})
    trust_for_gemini(repo, home)
    before, bare = (repo.state(), describe(home)), on_the_path(tmp_path)
    assert [repo.json("install", host, *scope)[0]["changed"] for _ in range(2)] == [True, False]
    (found,) = repo.json("doctor", env=bare)["hosts"]
    assert (found["host"], found["status"], found["advice"]) == (host, "protected", "")
    assert calls(repo) == []
    repo.run("uninstall", host, *scope)
    assert (repo.state(), describe(home)) == before
    assert not repo.json("doctor", env=bare, code=1)["protected"]


def test_install_without_a_name_wires_what_it_finds_and_names_the_trust_step(repo, home, tmp_path):
    trust_for_gemini(repo, home)
    found = on_the_path(tmp_path, "codex", "gemini", "aider")
    said = repo.run("install", env=found).stdout
    assert "/hooks" in said
    assert "rollback-hooks aider" in said
    statuses = {finding["host"]: finding["status"] for finding in repo.json("doctor", env=found, code=1)["hosts"]}
    assert statuses == {"aider": "not installed", "codex": "broken", "gemini": "protected"}


def test_a_hook_whose_interpreter_is_gone_blocks_nothing_and_fails_the_doctor(repo):
    repo.run("install", "gemini")
    repo.write({".gemini/settings.json": repo.read(".gemini/settings.json").replace("/bin/python", "/bin/gone")})
    command = json.loads(repo.read(".gemini/settings.json"))["hooks"]["BeforeTool"][0]["hooks"][0]["command"]
    assert subprocess.run(["sh", "-c", command], capture_output=True).returncode == 1
    assert "install gemini" in repo.run("doctor", code=1).stdout


def test_doctor_fails_on_a_broken_store(repo):
    repo.run("install", "claude-code")
    repo.save()
    path = repo.store.path
    repo.reopen()
    (path / "store.sqlite").write_bytes(b"broken" * 1000)
    assert str(path) in repo.run("doctor", code=1).stderr


def test_the_claude_plugin_asks_for_the_same_events_as_install(monkeypatch):
    monkeypatch.setattr(ClaudeCode, "_version", (99, 0, 0))
    table = ClaudeCode().hook_entries('sh "$CLAUDE_PLUGIN_ROOT/hooks/forward.sh" || exit 1')
    usual, newer = (
        json.loads((CHECKOUT / "adapters/claude-code/hooks" / name).read_text())["hooks"]
        for name in ("hooks.json", "interrupt.json")
    )
    assert list(newer) == ["Interrupt"]
    assert "Interrupt" not in usual
    assert usual | newer == {name: [group] for name, group in table.items()}


def test_with_the_store_read_only_explain_works_and_a_restore_names_the_folder_to_allow(repo):
    saved = repo.save()
    repo.write({"app.py": "bad"})
    repo.revert(saved)
    Agent(repo, "sandboxed").begin("Bash", {"command": "rollback-hooks revert latest"})
    store = repo.store.path
    repo.reopen()
    repo.sh(f"chmod -R a-w '{store}'")
    repo.run("regressions", "explain", 1, *FLAGS, prefix=NOT_ROOT)
    assert "deleted without looking" in repo.log
    said = repo.run("revert", saved, "--yes", *FLAGS, prefix=NOT_ROOT, code=1).stderr
    assert str(store) in said
    assert "sandbox.filesystem.allowWrite" in said
    assert "Codex" not in said


@pytest.mark.parametrize("settings", ['{"plugins": {"load": {"paths": null}}}', '{"plugins": []}', "{ // unclosed"])
def test_an_openclaw_config_that_cannot_be_edited_is_left_alone(repo, home, settings):
    (home / ".openclaw").mkdir()
    (home / ".openclaw/openclaw.json").write_text(settings)
    assert repo.json("install", "openclaw", code=1)["error"] == "bad-config"
    assert (home / ".openclaw/openclaw.json").read_text() == settings


def test_installing_again_keeps_a_copy_of_an_edited_skill(repo, home):
    repo.run("install", "openclaw")
    skill = repo / "skills/rollback-hooks/SKILL.md"
    shipped = skill.read_bytes()
    skill.write_text("my own rules")
    repo.run("install", "openclaw")
    assert skill.read_bytes() == shipped
    assert [kept.read_text() for kept in skill.parent.glob("SKILL.md.replaced-*")] == ["my own rules"]


def test_installing_again_leaves_no_copy_of_a_file_that_an_earlier_install_placed(tmp_path):
    source, target = Project(tmp_path / "source"), tmp_path / "target"
    for version in ("first", "second"):
        source.write({"SKILL.md": version})
        shipped_folders.place(source.root, target)
    assert [(file.name, file.read_text()) for file in target.iterdir()] == [("SKILL.md", "second")]
