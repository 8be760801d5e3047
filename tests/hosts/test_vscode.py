"""VS Code cannot be run here. These are the events of its documentation and source."""

import json
import os
import subprocess
from datetime import UTC, datetime

import pytest
from platformdirs import user_config_path

from tests.support import COMMAND, EXPLAINED, Project, context, deliver, denial, question, user_settings

HOOKS = ".github/hooks/rollback-hooks.json"


class VSCode:
    def __init__(self, project, hooks=("copilot",)):
        self.project = project
        self.hooks = hooks
        self.calls = 0

    def send(self, name, **fields):
        common = {"timestamp": datetime.now(UTC).isoformat(), "session_id": "chat", "cwd": str(self.project.root)}
        replies = [deliver(hook, common | {"hook_event_name": name} | fields) for hook in self.hooks]
        return replies[0]

    def call(self, tool, arguments, script=None):
        """Return the reply to the call's end. Without a script, the call only begins."""
        self.calls += 1
        call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"call_{self.calls}__vscode-1"}
        before = self.send("PreToolUse", **call)
        if script is None:
            return before
        self.project.sh(script)
        return self.send("PostToolUse", **call, tool_response="")

    def run(self, command):
        return self.call("run_in_terminal", {"command": command, "isBackground": False}, command)


@pytest.fixture
def _on_this_machine(home):
    (home / ".vscode").mkdir()


@pytest.mark.parametrize("hooks", [("copilot",), ("claude-code",), ("copilot", "claude-code"), ("vscode",)])
def test_through_any_hook_a_turn_is_recorded_once_and_its_undo_keeps_later_work(repo, hooks):
    repo.run("install", "vscode")
    repo.write({".env": "KEY=1\n"})
    vscode = VSCode(repo, hooks)
    vscode.send("SessionStart", source="new")
    vscode.send("UserPromptSubmit", prompt="tidy up")
    vscode.call("read_file", {"filePath": str(repo / "app.py")}, "true")
    vscode.call("create_file", {"filePath": str(repo / "new.py"), "content": "x\n"}, "echo x > new.py")
    alarm = vscode.run("rm .env")
    assert ("This call deleted .env" in context(alarm), ".env" in alarm["systemMessage"]) == (True, True)
    vscode.send("Stop", stop_hook_active=False)
    repo.write({"mine.py": "later"})
    turns = [(turn.agent, turn.prompt, turn.calls, turn.paths) for turn in repo.store.list_turns()]
    assert turns == [("vscode", "tidy up", 2, [".env", "new.py"])]
    assert repo.store.undo_turn(explanation=EXPLAINED).changed == [".env", "new.py"]
    assert repo.read("mine.py") == "later"
    assert EXPLAINED.principle in denial(vscode.call("run_in_terminal", {"command": "rm .env"}))


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("create_file", '{"filePath": "PATH", "content": "new"}'),
        ("replace_string_in_file", '{"filePath": "PATH", "oldString": "old", "newString": "new"}'),
        ("insert_edit_into_file", '{"filePath": "PATH", "code": "new"}'),
        ("edit_notebook_file", '{"filePath": "PATH", "editType": "edit", "newCode": ["new"]}'),
        ("multi_replace_string_in_file", '{"replacements": [{"filePath": "PATH", "newString": "new"}]}'),
        ("apply_patch", r'{"input": "*** Begin Patch\n*** Update File: PATH\n-old\n+new\n*** End Patch"}'),
    ],
)
def test_each_edit_tool_has_its_file_saved_even_outside_the_workspace(app, home, tool, arguments):
    vscode = VSCode(app)
    vscode.send("UserPromptSubmit", prompt="edit it")
    vscode.call(tool, json.loads(arguments.replace("PATH", str(home / ".zshrc"))), "echo new > ~/.zshrc")
    app.store.undo_turn()
    assert (home / ".zshrc").read_text() == "precious\n"


def test_the_person_is_asked_and_the_end_of_a_turn_is_held_in_its_own_form(repo):
    user_settings('[capture]\nmax_file_size = "100 B"')
    repo.write({"large.bin": "x" * 1000})
    vscode = VSCode(repo)
    vscode.send("UserPromptSubmit", prompt="go")
    vscode.run("rm app.py")
    assert "large.bin" in question(vscode.call("run_in_terminal", {"command": "rm large.bin"}))
    repo.store.undo_turn()
    held = vscode.send("Stop", stop_hook_active=False)["hookSpecificOutput"]
    assert (held["hookEventName"], held["decision"], "explain" in held["reason"]) == ("Stop", "block", True)


def test_a_time_in_an_event_of_claude_code_does_not_make_it_vs_code_s(repo):
    event = {"hook_event_name": "UserPromptSubmit", "cwd": str(repo.root), "timestamp": "2026-01-01T00:00Z"}
    deliver("claude-code", event | {"prompt": "go"}, {"CLAUDE_PROJECT_DIR": str(repo.root)})
    assert [turn.agent for turn in repo.store.list_turns()] == ["claude-code"]


@pytest.mark.usefixtures("_on_this_machine")
@pytest.mark.parametrize("scope", [(), ("--user",)])
def test_it_is_found_wired_and_checked_without_copilot_cli(repo, scope):
    assert [(found["host"], found["changed"]) for found in repo.json("install", *scope)] == [("vscode", True)]
    assert [(found["host"], found["status"]) for found in repo.json("doctor")["hosts"]] == [("vscode", "protected")]
    assert "share these hooks" in repo.run("uninstall", "vscode", *scope).stdout
    assert [found["status"] for found in repo.json("doctor", code=1)["hosts"]] == ["not installed"]


@pytest.mark.usefixtures("_on_this_machine")
def test_doctor_knows_the_setting_that_turns_hooks_off(repo):
    repo.run("install", "vscode")
    Project(user_config_path("Code")).write({"User/settings.json": '{\n// mine\n"chat.useHooks": false,\n}'})
    assert "turns chat.useHooks off" in repo.run("doctor", code=1).stdout
    repo.write({".vscode/settings.json": '{"chat.useHooks": true}'})
    repo.run("doctor")


@pytest.mark.usefixtures("_on_this_machine")
def test_doctor_knows_that_it_does_not_follow_copilot_home(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("COPILOT_HOME", str(tmp_path / "elsewhere"))
    repo.run("install", "vscode", "--user")
    assert "without COPILOT_HOME" in repo.run("doctor", code=1).stdout


def test_the_start_of_a_session_says_that_the_package_is_gone(repo):
    repo.run("install", "vscode")
    (hook,) = json.loads(repo.read(HOOKS))["hooks"]["sessionStart"]
    line = hook["bash"].replace(os.path.dirname(COMMAND), "/gone")
    done = subprocess.run(line, shell=True, input=b"{}", capture_output=True, check=True)
    assert "nothing is protected" in context(json.loads(done.stdout))
