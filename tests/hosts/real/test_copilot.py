import itertools
import json
import os

import pytest

from tests.hosts.real.conftest import EXPLAIN, INSTALLED, assert_rolls_back, tool
from tests.support import ANSWERS, CHECKOUT, COMMAND, Project

pytestmark = pytest.mark.hosts


@pytest.fixture
def copilot(stage, repo, home):
    def trust(*folders):
        Project(home).write({".copilot/config.json": json.dumps({"trustedFolders": list(map(str, folders))})})

    trust(repo.root)
    variables = {
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_MODEL": "mock",
        "COPILOT_PROVIDER_BASE_URL": f"{stage.url}/v1",
        "COPILOT_PROVIDER_API_KEY": "dummy",
    }
    program = sorted(INSTALLED.glob("node_modules/@github/copilot-*/copilot"))[0]

    def run(*steps, prompt="do the task", options=()):
        return stage.run([program, "--allow-all", *options, "-p", prompt], steps, repo.root, variables)

    run.trust = trust
    return run


def bash(command):
    return tool("bash", command=command, description="a step")


@pytest.mark.parametrize("scopes", [[()], [("--user",)], [(), ("--user",)]])
def test_a_real_run_is_recorded_once_rolled_back_and_logged(copilot, stage, repo, scopes):
    repo.write({".env": "KEY=1\n"})
    for host, scope in itertools.product(("copilot", "claude-code"), scopes):
        repo.run("install", host, *scope)
    before = repo.state()
    create = tool("create", path=str(repo / "new.py"), file_text="x = 1\n")
    failing_edit = tool("edit", path=str(repo / "app.py"), old_str="absent", new_str="x")
    copilot(create, failing_edit, tool("view", path=str(repo / "app.py")), bash("rm .env; exit 3"))
    assert "This call deleted .env, which git cannot give back" in stage.heard
    turns = [(turn.agent, turn.prompt, turn.calls, turn.paths, turn.notes) for turn in repo.store.list_turns()]
    assert turns == [("copilot", "do the task", 3, [".env", "new.py"], [])]
    assert [(finding["host"], finding["status"]) for finding in repo.json("doctor")["hosts"]][1] == (
        "copilot",
        "protected",
    )
    assert_rolls_back(repo, before)


def test_the_loop_closes(copilot, stage, repo):
    repo.write({"notes.md": "mine\n"})
    repo.run("install", "copilot", "--user")
    copilot(bash("rm notes.md"))
    repo.run("undo", "--turn", "--yes")
    copilot({"text": "done"}, bash(EXPLAIN), bash("rm notes.md"), options=["--continue"])
    assert ("Before you finish" in stage.heard, "would lose notes.md again" in stage.heard) == (True, True)
    assert (repo / "notes.md").exists()
    assert len(repo.store.list_turns()) == 2
    copilot()
    assert ANSWERS[2] in stage.heard


def test_a_subagent_s_work_belongs_to_the_turn(copilot, repo):
    repo.run("install", "copilot", "--user")
    task = tool("task", name="helper", agent_type="general-purpose", description="help", prompt="go", mode="sync")
    copilot(bash("touch own"), task, bash("touch helped"), {"text": "done"})
    assert [(turn.prompt, turn.paths) for turn in repo.store.list_turns()] == [("do the task", ["helped", "own"])]


def test_a_subagent_s_loss_reaches_the_model_that_speaks_to_the_person(copilot, stage, repo):
    repo.write({"notes.md": "mine\n"})
    repo.run("install", "copilot", "--user")
    task = tool("task", name="helper", agent_type="general-purpose", description="help", prompt="go", mode="sync")
    copilot(task, bash("rm notes.md"), {"text": "done"})
    assert all(words in stage.heard.splitlines()[-1] for words in ("do the task", "The agent deleted notes.md"))


def test_a_removed_package_blocks_no_tool_and_is_reported(copilot, stage, repo, home):
    (file,) = repo.json("install", "copilot", "--user")[0]["paths"]
    text = (home / file).read_text()
    (home / file).write_text(text.replace(json.dumps(COMMAND.rpartition("/")[0])[1:-1], "/gone"))
    copilot(bash("touch made"))
    assert ((repo / "made").exists(), "nothing is protected" in stage.heard) == (True, True)


@pytest.mark.parametrize("wiring", ["plugin", "settings"])
def test_claude_code_s_hooks_run_no_text_and_say_that_they_are_not_enough(copilot, stage, repo, home, wiring):
    options = ["--plugin-dir", CHECKOUT / "adapters/claude-code"] if wiring == "plugin" else []
    if wiring == "settings":
        repo.run("install", "claude-code")
    copilot(bash("touch made"), prompt=f"Explain `touch {home}/ran`.", options=options)
    assert [(repo / "made").exists(), (home / "ran").exists()] == [True, False]
    assert "Hook command failed" not in "".join(log.read_text() for log in home.glob(".copilot/logs/*"))
    # Of the plugin it reads only the file that the manifest names, which has no event of its own.
    assert [turn.agent for turn in repo.store.list_turns()] == (["copilot"] if wiring == "settings" else [])
    assert ("rollback-hooks install copilot" in stage.heard) == (wiring == "settings")


OFF, ON = '{"disableAllHooks": true}', '{"disableAllHooks": false}'


@pytest.mark.parametrize(
    ("scope", "trusted", "files", "works"),
    [
        ((), None, {}, False),
        ((), "..", {}, True),
        ((), ".", {".github/copilot/settings.json": OFF}, False),
        (("--user",), None, {}, True),
        (("--user",), None, {".github/copilot/settings.json": OFF}, True),
        (("--user",), ".", {".github/copilot/settings.local.json": OFF}, False),
        (("--user",), ".", {".github/copilot/settings.local.json": ON, ".github/copilot/settings.json": OFF}, True),
        (("--user",), ".", {".claude/settings.json": OFF}, False),
        (("--user",), ".", {".claude/settings.local.json": OFF}, False),
        (("--user",), ".", {".claude/settings.local.json": OFF, ".github/copilot/settings.json": ON}, True),
        (("--user",), ".", {"~/.copilot/settings.json": OFF}, True),
    ],
)
def test_doctor_knows_whether_the_hooks_run(copilot, repo, scope, trusted, files, works):
    repo.run("install", "copilot", *scope)
    copilot.trust(*([(repo / trusted).resolve()] if trusted else []))
    repo.write({os.path.expanduser(path): text for path, text in files.items()})
    verdict = repo.json("doctor", code=None)["protected"]
    copilot(bash("touch made"))
    assert ((repo / "made").exists(), bool(repo.store.list_turns()), verdict) == (True, works, works)
