import json
import shlex
import sys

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

    def run(*steps, code=0, options=(), driver=None):
        command = [sys.executable, "-c", driver, program] if driver else [program, "run", *options, "task"]
        return stage.run(command, steps, repo.root, variables, code=code)

    return run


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
    opencode(
        bash("touch early"), bash(EXPLAIN), bash("rm notes.md"), bash("touch late"), own_undo, options=["--continue"]
    )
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


REVERT = """
import json, subprocess, sys, time, urllib.request
server = subprocess.Popen([sys.argv[1], "serve", "--port", "4096"], stdout=subprocess.PIPE)
def ask(path, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(f"http://127.0.0.1:4096{path}", data, {"Content-Type": "application/json"})
    return urllib.request.urlopen(request, timeout=120)
def wait_until_rewound(wanted):
    for _ in range(100):
        if json.loads(subprocess.check_output(["rollback-hooks", "turns", "--json"]))[0]["rewound"] == wanted:
            return
        time.sleep(0.2)
    sys.exit(f"rewound never became {wanted}")
try:
    next(line for line in server.stdout if b"listening" in line)
    session = f"/session/{json.load(ask('/session', {}))['id']}"
    prompt = lambda text: json.load(ask(f"{session}/message", {"parts": [{"type": "text", "text": text}]}))
    turn = prompt("tidy up")["info"]["parentID"]
    events = ask("/event")
    ask(f"{session}/revert", {"messageID": turn})
    print(next(line for line in events if b"The revert left" in line).decode().removeprefix("data: "))
    wait_until_rewound(True)
    ask(f"{session}/unrevert", {})
    wait_until_rewound(False)
    ask(f"{session}/revert", {"messageID": turn})
    wait_until_rewound(True)
    prompt("go on")
finally:
    server.terminate()
"""


def test_its_revert_is_followed_by_the_command_for_what_it_left(opencode, stage, repo):
    repo.write({".env": "KEY=1\n"})
    repo.run("install", "opencode", "--user")
    toast = opencode(bash("rm .env app.py"), {"text": "tidied"}, driver=REVERT).stdout
    offer = json.loads(toast)["properties"]["message"]
    assert ("bring back  .env" in offer, "app.py" in offer) == (True, False)
    assert [turn.rewound for turn in repo.store.list_turns()] == [False, True]
    assert ("tidied" in stage.heard.splitlines()[-1], "read them again: .env" in stage.heard) == (False, True)
    repo.follow(offer.replace("Run: ", "run: "))
    assert (repo.read(".env"), (repo / "app.py").exists()) == ("KEY=1\n", True)
