"""Claude Code's events, and its settings file."""

import json
import re
import subprocess
import sys

import pytest

from rollback_hooks.base.system.shipped import shipped
from tests.support import FLAGS, Agent, denial, installed_hook, user_settings


def causes(project):
    return [(checkpoint.phase, checkpoint.tool_name) for checkpoint in reversed(project.store.list_checkpoints())]


def calls(project):
    with project.database() as database:
        return database.execute("SELECT tool_name, status, after != before FROM calls").fetchall()


def test_a_call_gets_a_checkpoint_before_and_after_with_its_whole_cause(repo):
    agent = Agent(repo)
    agent.prompt()
    call_id = agent.write("new.txt", "x")
    after, before = repo.store.list_checkpoints()
    for checkpoint, phase in ((before, "before"), (after, "after")):
        cause = checkpoint.source, checkpoint.phase, checkpoint.tool_name, checkpoint.agent, checkpoint.session_id
        assert cause == ("hook", phase, "Write", "claude-code", "session-1")
        assert (checkpoint.turn_id, checkpoint.call_id) == (agent.turn_id, call_id)
    assert repo.files(after.id) - repo.files(before.id) == {"new.txt"}
    assert agent.said == agent.said_after == {}


def test_a_failed_command_gets_its_after(repo):
    agent = Agent(repo)
    call = agent.begin("Bash", {"command": "rm app.py; exit 3"})
    repo.sh("rm app.py")
    agent.send("PostToolUseFailure", **call, error="Exit code 3")
    assert causes(repo) == [("before", "Bash"), ("after", "Bash")]
    assert calls(repo) == [("Bash", "failed", 1)]


@pytest.mark.parametrize("end", [("Stop", {}), ("Interrupt", {"reason": "permission_denied"})])
def test_a_blocked_or_refused_call_is_not_blamed_for_a_persons_edit(repo, end):
    agent = Agent(repo)
    agent.begin("Bash", {"command": "rm -rf src"})
    repo.write({"app.py": "by hand"})
    agent.send(end[0], **end[1])
    assert calls(repo) == [("Bash", "abandoned", None)]


def test_escape_saves_what_the_command_had_done(repo):
    agent = Agent(repo)
    agent.begin("Bash", {"command": "rm app.py; sleep 100"})
    repo.sh("rm app.py")
    agent.send("Interrupt", reason="stop")
    assert causes(repo) == [("before", "Bash"), ("after", "Bash")]
    assert calls(repo) == [("Bash", "interrupted", 1)]


def test_a_background_command_stays_under_way_until_the_host_drops_it(repo):
    agent = Agent(repo)
    call = agent.begin("Bash", {"command": "sleep 2; touch late", "run_in_background": True})
    agent.send("PostToolUse", **call, tool_response={"backgroundTaskId": "b1"})
    agent.stop(background_tasks=[{"id": "b1", "status": "running"}])
    assert calls(repo) == [("Bash", "background", 0)]
    repo.sh("touch late")
    agent.stop(background_tasks=[])
    assert calls(repo) == [("Bash", "done", 0)]
    assert "late" in repo.files()


def test_a_subagents_call_outlives_the_turn_and_a_notification_begins_none(repo):
    agent = Agent(repo)
    agent.prompt()
    turn = agent.turn_id
    agent.begin("Agent", {"prompt": "help"})
    with agent.calling("Write", {"file_path": str(repo / "sub.txt"), "content": ""}, agent_id="a1"):
        agent.stop()
        agent.prompt("<task-notification>\n<task-id>a0</task-id>")
        repo.write({"sub.txt": ""})
    assert calls(repo) == [("Write", "done", 1)]
    assert {checkpoint.turn_id for checkpoint in repo.store.list_checkpoints()} == {turn}


def test_an_event_that_arrives_twice_is_recorded_once(repo):
    agent = Agent(repo)
    call = agent.begin("mcp__files__move", {"to": "b"})
    agent.send("PreToolUse", **call)
    repo.write({"b": ""})
    agent.send("PostToolUse", **call)
    agent.send("PostToolUse", **call)
    assert calls(repo) == [("mcp__files__move", "done", 1)]


def test_an_agent_in_a_nested_repository_stays_in_its_workspace_and_its_commands_follow(repo):
    repo.sh("git init -q nested")
    agent = Agent(repo, cwd=repo / "nested")
    agent.bash("echo x > ../app.py")
    first = repo.store.list_checkpoints()[-1].id
    agent.bash(f"rollback-hooks revert {first} --yes")
    assert (agent.ran.returncode, "needs its explanation" in agent.ran.stderr) == (4, True)
    agent.bash(f"rollback-hooks revert {first} --yes " + " ".join(map(repr, FLAGS)))
    assert repo.read("app.py") == "print('hello')\n"
    assert repo.json("list", cwd=repo / "nested") == []


def test_a_worktree_of_the_host_has_its_own_history(repo):
    repo.sh("git worktree add -q .claude/worktrees/w")
    Agent(repo, cwd=repo / ".claude/worktrees/w").bash("touch s")
    assert repo.json("list") == []
    assert len(repo.json("list", cwd=repo / ".claude/worktrees/w")) == 2


def test_the_user_hears_once_of_what_is_not_protected(repo):
    repo.settings('[capture]\nmax_file_size = "1 KiB"')
    repo.write({"big": "x" * 2000, "node_modules/a.js": ""})
    agent = Agent(repo)
    for path, said in (("app.py", "big"), ("node_modules/a.js", "a.js is not protected")):
        agent.write(path, "")
        assert said in agent.said["systemMessage"]
        agent.write(path, "again")
        assert agent.said == {}


def hook(project, payload=None, **options):
    call = {"tool_name": "Bash", "tool_input": {"command": "true"}, "tool_use_id": "1"}
    content = (
        json.dumps(Agent(project, cwd=options.get("cwd")).payload("PreToolUse", **call)) if payload is None else payload
    )
    done = project.run("hook", "claude-code", input=content, **options)
    return json.loads(done.stdout or "{}")


@pytest.mark.parametrize(
    "payload", ["", "{", "[]", "{}", '{"hook_event_name": "PreToolUse", "cwd": 3}', "[" * 100_000,
                '{"hook_event_name": "PreToolUse", "cwd": "/a\\u0000"}'],
    ids=range(7),
)  # fmt: skip
def test_a_broken_payload_gets_one_line_and_the_tool_runs(project, payload):
    reply = hook(project, payload)
    assert list(reply) == ["systemMessage"]
    assert re.fullmatch(r"rollback-hooks: This tool call is not protected: The event.*", reply["systemMessage"])


def test_a_payload_past_the_limit_is_refused(project):
    user_settings('max_payload = "100 B"')
    assert "max_payload" in hook(project)["systemMessage"]


def test_a_broken_store_warns_and_blocks_only_if_asked_to(repo):
    repo.save()
    repo.reopen()
    (repo.store.path / "store.sqlite").write_bytes(b"rubbish" * 1000)
    reply = hook(repo)
    assert ("not protected" in reply["systemMessage"], denial(reply)) == (True, None)
    user_settings('on_error = "block"')
    assert "on_error" in denial(hook(repo))


def test_broken_settings_cost_no_checkpoint(repo):
    repo.settings("nonsense")
    assert "hooks.toml" in hook(repo)["systemMessage"]
    repo.settings("")
    assert len(repo.store.list_checkpoints()) == 1


def test_the_home_folder_is_refused_with_one_warning_in_a_session(project, home):
    assert "too wide" in hook(project, cwd=home)["systemMessage"]
    assert hook(project, cwd=home) == {}


def test_a_folder_to_leave_alone_is(repo):
    user_settings(f'leave_alone = ["{repo.root.parent}"]')
    assert hook(repo) == {}
    assert repo.json("list") == []


@pytest.mark.parametrize("arguments", [[], ["nobody"], ["claude-code", "--store"]])
def test_a_hook_never_exits_with_the_code_that_blocks(project, arguments):
    assert len(project.run("hook", *arguments, code=1).stderr.splitlines()) == 1


def test_only_tools_that_can_change_files_start_a_process(repo):
    repo.run("install", "claude-code")
    matcher = json.loads(repo.read(".claude/settings.local.json"))["hooks"]["PreToolUse"][0]["matcher"]
    tools = ["Read", "Grep", "Glob", "WebFetch", "Bash", "Write", "NotebookEdit", "mcp__x__Read", "ReadAndBurn"]
    assert [tool for tool in tools if re.search(matcher, tool)] == tools[4:]


@pytest.mark.parametrize(
    "original",
    [
        None,
        b"",
        b'{"hooks": {"Stop": []}}',
        b'\xef\xbb\xbf{\r\n\t"env": {"A": "\xe6\x97\xa5"},\r\n\t"hooks": {"Stop": [{"hooks": [{"command": "x"}]}]}}',
    ],
)
def test_install_is_idempotent_and_uninstall_leaves_things_as_they_were(repo, original):
    if original is not None:
        repo.write({".claude/settings.local.json": original})
    before = repo.state()
    assert repo.json("install", "claude-code")[0]["changed"]
    installed = repo.state()
    assert not repo.json("install", "claude-code")[0]["changed"]
    assert repo.state() == installed
    repo.run("uninstall", "claude-code")
    assert repo.state() == before


def test_uninstall_keeps_what_was_added_since(project, home):
    project.run("install", "claude-code", "--user")
    path = home / ".claude/settings.json"
    settings = json.loads(path.read_text()) | {"model": "other"}
    settings["hooks"]["Stop"][0]["hooks"].append({"command": "theirs"})
    path.write_text(json.dumps(settings))
    project.run("uninstall", "--user")
    assert json.loads(path.read_text()) == {"hooks": {"Stop": [{"hooks": [{"command": "theirs"}]}]}, "model": "other"}


@pytest.mark.parametrize("content", ["{ // a comment\n}", "[]", '{"hooks": []}', '{"hooks": {"Stop": {}}}'])
def test_install_refuses_a_file_that_it_cannot_parse(repo, content):
    repo.write({".claude/settings.local.json": content})
    assert "settings.local.json was left as it is" in repo.run("install", "claude-code", code=1).stderr
    assert repo.read(".claude/settings.local.json") == content


def test_hooks_of_a_removed_package_do_not_block_and_those_of_a_moved_one_work(repo, tmp_path):
    repo.run("install", "claude-code")
    command = installed_hook(repo)
    assert shipped("adapters") in command[-1]
    command[-1] = command[-1].replace(shipped("adapters"), str(tmp_path / "gone"))
    payload = json.dumps(Agent(repo).payload("PreToolUse", tool_name="Bash"))
    assert subprocess.run(command, input=payload, text=True, cwd=repo.root).returncode == 0
    assert len(repo.store.list_checkpoints()) == 1
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "empty"], check=True)
    command[-1] = command[-1].replace(sys.executable, str(tmp_path / "empty/bin/python"))
    assert subprocess.run(command, input=payload, text=True, cwd=repo.root, capture_output=True).returncode == 1
