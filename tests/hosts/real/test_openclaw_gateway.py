"""The real Gateway, with several agents and chats."""

import json
import subprocess
import sys

import pytest

from tests.hosts.real.conftest import INSTALLED, tool
from tests.hosts.real.test_openclaw import PROGRAM, config_for
from tests.support import CHECKOUT, Project, make_repository

pytestmark = pytest.mark.hosts

NODE_FOLDERS = [str(folder) for folder in INSTALLED.glob("node_modules/node-*/bin")]
SCRIPTS = "bash skills/rollback-hooks/scripts"
END = {"text": "finished"}
TALK = """
import socket, subprocess, sys, time
openclaw, port, *chats = sys.argv[1:]
gateway = subprocess.Popen([openclaw, "gateway", "run"])
try:
    while gateway.poll() is None and socket.socket().connect_ex(("127.0.0.1", int(port))):
        time.sleep(0.2)
    for chat in chats:
        subprocess.run([openclaw, "agent", "--session-key", f"agent:{chat}", "--message", f"I am {chat}."], check=True)
finally:
    gateway.terminate()
    gateway.wait()
"""


def shell(command):
    return tool("exec", command=command, yieldMs=120_000)


def test_one_chat_rolls_back_a_file_and_the_config_while_the_others_work_stays(stage, home, tmp_path, service):
    state, workspace, project = Project(home / ".openclaw"), Project(home / "clawd"), make_repository(tmp_path / "app")
    config, port = config_for(stage), stage.port + 1
    config["gateway"] = {"mode": "local", "port": port, "bind": "loopback", "auth": {"mode": "token", "token": "dummy"}}
    config["agents"]["defaults"] |= {"workspace": str(workspace.root), "heartbeat": {"every": "0m"}}
    config["agents"]["entries"] = {"main": {"workspace": str(workspace.root)}, "social": {}}
    config["agents"]["entries"]["coder"] = {"cwd": str(project.root), "workspace": str(home / "coder")}
    config["agents"]["ownership"] = "explicit"
    text = f"// My config\n{json.dumps(config, indent=2)[:-2]},\n  plugins: {{$include: './plugins.json5'}},\n}}\n"
    state.write({"openclaw.json": text, "plugins.json5": "{\n  allow: ['memory-core'], // no others\n}\n"})
    workspace.write({"SOUL.md": "kind", "MEMORY.md": "old", "private-plan.txt": "mine", "social/SOUL.md": "witty"})
    workspace.sh(f"git init -q; git -C social init -q; mkdir skills; cp -R {CHECKOUT}/skills/rollback-hooks skills/")
    workspace.write({".gitignore": "private-*\n"})
    workspace.script("rollback-hooks.sh", "install", "openclaw")
    rollback = f"{SCRIPTS}/rollback.sh $(tail -n 1 ~/hash) 'the soul broke' 'overwrote it unread' 'read first'"
    turns = {
        "main:a": [shell(f"{SCRIPTS}/checkpoint.sh > ~/hash"), shell("echo broken > SOUL.md")],
        "main:b": [tool("write", path="memory/today.md", content="dentist"), shell("rm private-plan.txt")],
        "social:c": [tool("write", path="MEMORY.md", content="theirs")],
        "coder:d": [shell("rm .env"), tool("exec", command="rm SOUL.md", workdir=str(workspace / "social"))],
    }
    last = [shell("""python3 -c "open('$HOME/.openclaw/openclaw.json', 'w').write('{broken')" """), shell(rollback)]
    steps = [step for turn in (*turns.values(), last) for step in (*turn, END)]
    command = [sys.executable, "-c", TALK, PROGRAM, str(port), *turns, "main:a", "main:b"]
    stage.run(command, steps, home, {"PATH": ":".join([*NODE_FOLDERS, "/usr/bin:/bin"])})

    assert (workspace.read("SOUL.md"), state.read("openclaw.json")) == ("kind", text)
    assert (workspace.read("memory/today.md"), workspace.read("social/MEMORY.md")) == ("dentist", "theirs")
    assert "overwrote it unread" in workspace.log
    requests = stage.heard.splitlines()
    assert "A rollback took place" in requests[-1]
    assert ["I am main:b." in request for request in requests if "deleted private-plan.txt" in request] == [True, True]
    assert ".env" in project.json("undo", "--turn", "--yes")["changed"]


CHAT = """
import json, socket, subprocess, sys, time
openclaw, port, *messages = sys.argv[1:]
gateway = subprocess.Popen([openclaw, "gateway", "run"], stdout=subprocess.DEVNULL)
def call(method, **values):
    words = [openclaw, "gateway", "call", method, "--json", "--timeout", "120000", "--params"]
    return json.loads(subprocess.check_output([*words, json.dumps({"sessionKey": "agent:main:main", **values})]))
def replies():
    found = (row for row in call("chat.history")["messages"] if row["role"] == "assistant")
    return [part["text"] for row in found for part in row["content"] if part["type"] == "text"]
try:
    while gateway.poll() is None and socket.socket().connect_ex(("127.0.0.1", int(port))):
        time.sleep(0.2)
    for count, message in enumerate(messages, 1):
        call("chat.send", message=message, idempotencyKey=str(count))
        said = next(said for _ in range(20) if len(said := replies()) >= count)
    print(json.dumps(said))
finally:
    gateway.terminate()
    gateway.wait()
"""


def test_a_person_on_a_chat_channel_can_undo_and_redo(stage, home):
    workspace, config, port = Project(home / "clawd"), config_for(stage), stage.port + 1
    config["gateway"] = {"mode": "local", "port": port, "bind": "loopback", "auth": {"mode": "token", "token": "dummy"}}
    config["agents"]["defaults"] |= {"workspace": str(workspace.root), "heartbeat": {"every": "0m"}}
    Project(home / ".openclaw").write({"openclaw.json": json.dumps(config)})
    workspace.write({"SOUL.md": "kind", "plan.txt": "mine"})
    workspace.run("install", "openclaw")
    messages = ["tidy up", "/undo", "/undo --no-fault", "/redo", "/undo it took my plan"]
    command = [sys.executable, "-c", CHAT, PROGRAM, str(port), *messages]
    done = stage.run(command, [shell("rm plan.txt"), END], home, {"PATH": ":".join([*NODE_FOLDERS, "/usr/bin:/bin"])})
    _, plan, undone, redone, logged = json.loads(done.stdout)
    assert ("bring back  plan.txt" in plan, "/undo --mistake" in plan) == (True, True)
    assert ["brought back" in undone, "deleted" in redone, "it took my plan" in logged] == [True] * 3
    assert (workspace.read("plan.txt"), len(stage.requests), len(workspace.store.list_turns())) == ("mine", 2, 1)


STAND_IN = """
import { spawnSync } from "node:child_process";
const [plugin, command, workspace] = process.argv.slice(1);
async function load(copy) {
  const hooks = {};
  const run = async ([program, ...words], options) => {
    const { status, stdout, stderr } = spawnSync(program, words, { ...options, encoding: "utf8" });
    return { code: status, stdout, stderr };
  };
  (await import(`${plugin}?${copy}`)).default.register({
    pluginConfig: { command: JSON.parse(command) },
    runtime: { agent: { resolveAgentWorkspaceDir: () => workspace }, system: { runCommandWithTimeout: run } },
    on: (name, hook) => (hooks[name] = hook),
    registerAgentToolResultMiddleware: (hook, { runtimes }) => runtimes.forEach((name) => (hooks[name] = hook)),
  });
  return hooks;
}
const [first, second] = [await load(1), await load(2)];
const chat = { sessionId: "own", runtime: "codex" };
const call = { toolName: "exec", toolCallId: "1", params: { command: "rm private-plan.txt" } };
await first.before_tool_call(call, chat);
spawnSync("rm", ["private-plan.txt"], { cwd: workspace });
await second.codex({ ...call, result: { content: [] } }, chat);
const prompt = (ctx) => first.before_prompt_build({}, ctx);
const prompts = [await prompt({ sessionId: "other" }), await prompt(chat)];
console.log(JSON.stringify(prompts.map((each) => each?.prependContext?.includes("private-plan") ?? false)));
"""


def test_under_the_codex_runtime_a_call_is_closed_and_its_alarm_waits_for_its_own_chat(repo):
    """That runtime needs a login, so here OpenClaw's side is a stand-in that follows its source."""
    repo.write({"private-plan.txt": "mine"})
    command = json.dumps([sys.executable, "-m", "rollback_hooks", "hook", "openclaw"])
    arguments = [CHECKOUT / "adapters/openclaw/index.js", command, repo.root]
    said = subprocess.check_output([f"{NODE_FOLDERS[0]}/node", "--input-type=module", "-e", STAND_IN, *arguments])
    assert json.loads(said) == [False, True]
    with repo.database() as database:
        assert database.execute("SELECT status FROM calls").fetchall() == [("done",)]
