import json

import pytest

from rollback_hooks.hooks.service import client
from tests.hosts.real.conftest import EXPLAIN, INSTALLED, assert_rolls_back, causes, tool
from tests.support import Project

pytestmark = pytest.mark.hosts

PROGRAM = INSTALLED / "node_modules/.bin/openclaw"
AGENT = ("agent", "--local", "--agent", "main", "--message", "do the task")


@pytest.fixture
def workspace(home):
    with Project(home / ".openclaw/workspace") as made:
        made.write({"notes.md": "mine\n"})
        yield made


def config_for(stage):
    model = {"id": "mock", "name": "mock", "contextWindow": 200000, "maxTokens": 4096}
    provider = {"baseUrl": f"{stage.url}/v1", "apiKey": "dummy", "api": "openai-completions", "models": [model]}
    return {
        "models": {"providers": {"mock": provider}, "catalogRefresh": {"enabled": False}},
        "agents": {"defaults": {"model": {"primary": "mock/mock"}, "skipBootstrap": True}},
        "update": {"checkOnStart": False},
        "telemetry": {"enabled": False},
        "memory": {"search": {"enabled": False}},
    }


def write_config(home, config):
    Project(home).write({".openclaw/openclaw.json": json.dumps(config)})


@pytest.fixture
def openclaw(stage, workspace, home):
    write_config(home, config_for(stage))
    workspace.run("install", "openclaw")
    return lambda *arguments, steps=(), code=0: stage.run([PROGRAM, *arguments], steps, home, code=code)


def test_a_real_run_is_checkpointed_rolled_back_and_logged(openclaw, workspace, service):
    before = workspace.state()
    wrapped = tool("tool_call", id="exec", args={"command": "touch wrapped"})
    steps = [tool("write", path="a.txt", content="one\n"), tool("exec", command="rm notes.md; exit 3"), wrapped]
    openclaw(*AGENT, steps=steps)
    assert causes(workspace) == [
        ("openclaw", *cause)
        for cause in (("before", "write"), ("after", "write"), ("after", "exec"), ("after", "exec"))
    ]
    assert client.pid_of(workspace.root)
    with workspace.database() as database:
        assert database.execute("SELECT status FROM calls").fetchall() == [("done",), ("failed",), ("done",)]
        assert database.execute("SELECT prompt LIKE '%do the task%', ended > 0 FROM turns").fetchall() == [(1, 1)]
    assert_rolls_back(workspace, before)


def test_the_skill_is_visible_and_the_audit_is_clean(openclaw):
    skills = json.loads(openclaw("skills", "list", "--json").stdout)["skills"]
    assert [(skill["eligible"], skill["modelVisible"]) for skill in skills if skill["name"] == "rollback-hooks"] == [
        (True, True)
    ]
    findings = json.loads(openclaw("security", "audit", "--deep", "--json", code=None).stdout)["findings"]
    assert [
        finding for finding in findings if finding["severity"] == "critical" and "rollback" in json.dumps(finding)
    ] == []


def test_the_tool_runs_when_the_package_is_gone(openclaw, workspace, home, stage):
    settings = json.loads((home / ".openclaw/openclaw.json").read_text())
    settings["plugins"]["entries"]["rollback-hooks"]["config"]["command"][0] = str(home / "removed/python")
    (home / ".openclaw/openclaw.json").write_text(json.dumps(settings))
    openclaw(*AGENT, steps=[tool("exec", command="touch ran")])
    assert (workspace / "ran").exists()
    assert "Tell the user: rollback-hooks: this is not protected" in stage.heard


def test_the_loop_closes(openclaw, workspace, stage):
    remove, early, explain = (tool("exec", command=line) for line in ("rm notes.md", "touch early", EXPLAIN))
    openclaw(*AGENT, steps=[remove])
    workspace.run("undo", "--yes")
    openclaw(*AGENT, steps=[early, explain, tool("exec", command="wc notes.md"), remove])
    for words in ("The user took back", "would lose notes.md again", "- notes.md: Entry 1"):
        assert words in stage.heard
    assert not (workspace / "early").exists()
