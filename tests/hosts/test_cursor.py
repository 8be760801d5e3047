"""Cursor cannot be run here. These are its documented events."""

import json
import os
import subprocess

import pytest

from rollback_hooks.hooks.pipeline.handling import Pipeline, Request
from rollback_hooks.hosts.settings.entries import all_hooks
from tests.support import CHECKOUT, COMMAND, EXPLAINED, ClosingRunner, deliver, user_settings


class Cursor:
    def __init__(self, project, *hooks):
        self.project = project
        self.hooks = hooks
        self.calls = 0

    def send(self, name, **fields):
        common = {"conversation_id": "chat", "generation_id": f"turn-{self.calls}", "cursor_version": "2.4.0"}
        payload = common | {"hook_event_name": name, "workspace_roots": [str(self.project.root)], "cwd": ""} | fields
        return [reply for hook in self.hooks if (reply := deliver(hook, payload))]

    def call(self, tool, arguments, script):
        self.calls += 1
        call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"call-{self.calls}"}
        before = self.send("preToolUse", **call)
        if any("permission" in reply for reply in before):
            return before
        self.project.sh(script)
        return before + self.send("postToolUse", **call)


@pytest.mark.parametrize("hooks", [("cursor",), ("claude-code",), ("claude-code", "cursor")])
def test_through_either_hook_it_is_recorded_once_and_answered_in_its_own_form(repo, hooks):
    for host in hooks:
        repo.run("install", host)
    repo.write({".env": "KEY=1\n"})
    cursor = Cursor(repo, *hooks)
    cursor.send("beforeSubmitPrompt", prompt="tidy up")
    assert cursor.call("Write", {"file_path": str(repo / "new.py"), "content": "x"}, "echo x > new.py") == []
    (alarm,) = cursor.call("Delete", {"file_path": str(repo / ".env")}, "rm .env")
    assert "This call deleted .env" in alarm["additional_context"]
    cursor.send("stop", status="completed")
    turns = [(turn.agent, turn.prompt, turn.calls, turn.paths) for turn in repo.store.list_turns()]
    assert turns == [("cursor", "tidy up", 2, [".env", "new.py"])]
    repo.store.undo_turn(explanation=EXPLAINED)
    (denial,) = cursor.call("Shell", {"command": "rm ../.env", "working_directory": str(repo / "src")}, "false")
    assert (denial["permission"], EXPLAINED.principle in denial["agent_message"]) == ("deny", True)
    assert denial["user_message"] == denial["agent_message"]


@pytest.mark.parametrize("hook", ["cursor", "claude-code"])
@pytest.mark.parametrize(("name", "tool"), [("preToolUse", "Read"), ("preToolUse", "Shell"), ("stop", None)])
def test_with_nothing_to_say_the_reply_is_an_empty_object(repo, hook, name, tool):
    event = {"hook_event_name": name, "tool_name": tool, "cursor_version": "3", "cwd": str(repo.root)}
    pipeline = Pipeline()
    reply = pipeline.handle(Request(hook, json.dumps(event).encode(), {}), ClosingRunner(pipeline.registry))
    assert reply.content == b"{}\n"


def test_a_run_that_sends_no_prompt_and_no_stop_is_a_turn(repo):
    Cursor(repo, "cursor").call("Shell", {"command": "rm app.py", "cwd": ""}, "rm app.py")
    assert repo.store.undo_turn().changed == ["app.py"]


def test_a_warning_from_before_a_tool_arrives_once(repo):
    user_settings('on_unprotected = "warn"\n[capture]\nmax_file_size = "100 B"')
    repo.write({"large.bin": "x" * 1000})
    cursor = Cursor(repo, "cursor")
    replies = cursor.call("Shell", {"command": "rm large.bin"}, "rm large.bin")
    assert [reply["additional_context"].count("This call would destroy") for reply in replies] == [1, 0]
    assert cursor.call("Shell", {"command": "true"}, "true") == []


def test_the_alarm_of_a_failed_call_arrives_with_its_failure(repo):
    repo.write({"notes.md": "mine"})
    cursor, call = Cursor(repo, "cursor"), {"tool_name": "Shell", "tool_input": {"command": "rm notes.md; false"}}
    cursor.send("preToolUse", **call)
    repo.sh("rm notes.md")
    (alarm,) = cursor.send("postToolUseFailure", **call)
    assert "This call deleted notes.md" in alarm["additional_context"]
    assert cursor.send("stop", status="completed") == []


def test_the_start_of_a_session_says_that_the_package_is_gone(repo):
    repo.run("install", "cursor")
    (entry,) = json.loads(repo.read(".cursor/hooks.json"))["hooks"]["sessionStart"]
    said = repo.sh(entry["command"].replace(os.path.dirname(COMMAND), "/gone"))
    assert "nothing is protected" in json.loads(said)["additional_context"]


def test_a_held_turn_s_reason_comes_back_as_no_new_turn(repo):
    cursor = Cursor(repo, "cursor")
    cursor.send("beforeSubmitPrompt", prompt="go")
    cursor.call("Shell", {"command": "rm app.py"}, "rm app.py")
    repo.store.undo_turn()
    (hold,) = cursor.send("stop", status="completed")
    cursor.send("beforeSubmitPrompt", prompt=hold["followup_message"])
    assert [turn.prompt for turn in repo.store.list_turns()] == ["go"]


def test_hooks_that_a_call_deletes_come_back_with_the_version_that_it_needs(repo):
    repo.run("install", "cursor")
    installed = json.loads(repo.read(".cursor/hooks.json"))
    Cursor(repo, "cursor").call("Shell", {"command": "rm -r .cursor"}, "rm -r .cursor")
    assert (json.loads(repo.read(".cursor/hooks.json")), installed["version"]) == (installed, 1)


@pytest.mark.parametrize("sends", ["on standard input", "as a here-document"])
@pytest.mark.parametrize(
    ("host", "file"),
    [
        ("cursor", ".cursor/hooks.json"),
        ("claude-code", ".claude/settings.json"),
        (None, CHECKOUT / "adapters/claude-code/hooks/hooks.json"),
    ],
)
def test_each_command_that_it_runs_gets_the_event_even_from_outside_the_project(repo, home, host, file, sends):
    if host:
        repo.run("install", host, "--user")
    variables = os.environ | {
        "CURSOR_PROJECT_DIR": str(repo.root),
        "CLAUDE_PLUGIN_ROOT": str(CHECKOUT / "adapters/claude-code"),
        "PATH": f"{os.path.dirname(COMMAND)}:{os.environ['PATH']}",
    }
    commands = {hook["command"] for _, hook in all_hooks(json.loads((home / file).read_text()))}
    prompts = [f"`false` $HOME {number}" for number in range(len(commands))]
    common = {"hook_event_name": "beforeSubmitPrompt", "cursor_version": "3", "workspace_roots": [str(repo.root)]}
    for command, prompt in zip(commands, prompts, strict=True):
        line, event = command, json.dumps(common | {"prompt": prompt})
        if sends == "as a here-document":
            line, event = f"{command} <<'CURSOR_HOOK_EOF'\n{event}\nCURSOR_HOOK_EOF", ""
        subprocess.run(["bash", "-c", line], input=event, text=True, cwd=home, env=variables, check=True)
    assert sorted(turn.prompt for turn in repo.store.list_turns()) == prompts != []


def test_a_subagent_s_work_is_part_of_its_parent_s_turn(repo):
    cursor, child = Cursor(repo, "cursor"), {"conversation_id": "child", "tool_use_id": "c"}
    cursor.send("beforeSubmitPrompt", prompt="refactor")
    cursor.send("preToolUse", tool_name="Task", tool_input={"prompt": "help"})
    for chat, name in ((child, "by the subagent"), ({"conversation_id": "other"}, "by another chat")):
        if chat is not child:
            cursor.send("beforeSubmitPrompt", prompt="something else", **chat)
        call = {"tool_name": "Write", "tool_input": {"file_path": str(repo / name)}} | chat
        cursor.send("preToolUse", **call)
        repo.write({name: ""})
        cursor.send("postToolUse", **call)
        cursor.send("stop", **chat)
    cursor.call("Shell", {"command": "touch last"}, "touch last")
    turns = [(turn.prompt, turn.subagents, turn.paths) for turn in repo.store.list_turns()]
    assert turns == [("something else", [], ["by another chat"]), ("refactor", ["child"], ["by the subagent", "last"])]


def test_a_note_on_subagents_that_cannot_be_read_costs_no_checkpoint(repo, monkeypatch):
    def fail(path):
        raise PermissionError(path)

    monkeypatch.setattr("rollback_hooks.hosts.cursor_subagents.read_if_present", fail)
    Cursor(repo, "cursor").call("Shell", {"command": "rm app.py"}, "rm app.py")
    assert repo.store.undo_turn().changed == ["app.py"]
