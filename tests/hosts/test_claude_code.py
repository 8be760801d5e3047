import pytest

from tests.hosts.conftest import EXPLAIN, INSTALLED, assert_rolls_back, causes
from tests.support import ANSWERS, CHECKOUT

pytestmark = pytest.mark.hosts

QUIET = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_TELEMETRY",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
)


def run(stage, project, steps, *arguments):
    program = sorted(INSTALLED.glob("node_modules/@anthropic-ai/claude-code-*/claude"))[0]
    variables = {"ANTHROPIC_BASE_URL": stage.url, "ANTHROPIC_API_KEY": "dummy", **dict.fromkeys(QUIET, "1")}
    return stage.run([program, *arguments], steps, project.root, variables)


def claude(stage, project, *steps, options=()):
    allowed = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash,Read,Write,Edit"]
    return run(stage, project, steps, "-p", "do the task", *options, *allowed)


def bash(command):
    return {"tool": "Bash", "input": {"command": command}}


def write(path, content):
    return {"tool": "Write", "input": {"file_path": str(path), "content": content}}


def test_a_real_run_is_checkpointed_rolled_back_and_logged(stage, repo):
    repo.sh("echo KEY=1 > .env; chmod 600 .env; echo mine > notes.md")
    repo.run("install", "claude-code")
    before = repo.state()
    read = {"tool": "Read", "input": {"file_path": str(repo / "app.py")}}
    claude(stage, repo, read, write(repo / "new.py", "x = 1\n"), bash("rm .env notes.md; exit 3"))
    assert (repo / "new.py").exists()
    assert not (repo / ".env").exists()
    assert causes(repo) == [
        ("claude-code", *each) for each in (("before", "Write"), ("after", "Write"), ("after", "Bash"))
    ]
    assert_rolls_back(repo, before)
    assert "Paths: `.env`, `new.py`, `notes.md`" in repo.log


def test_the_plugin_folder_is_valid(stage, repo):
    run(stage, repo, [], "plugin", "validate", "--strict", CHECKOUT / "adapters/claude-code")


@pytest.mark.parametrize("also_installed", [False, True])
def test_the_plugin_records_each_call_once(stage, repo, also_installed):
    if also_installed:
        repo.run("install", "claude-code")
    claude(stage, repo, bash("rm app.py"), options=["--plugin-dir", CHECKOUT / "adapters/claude-code"])
    assert causes(repo) == [("claude-code", "before", "Bash"), ("claude-code", "after", "Bash")]
    with repo.database() as database:
        assert database.execute("SELECT (SELECT count(*) FROM calls), count(*) FROM turns").fetchone() == (1, 1)
    assert "rollback-hooks:undo" in stage.heard


def test_the_loop_closes(stage, repo):
    repo.run("install", "claude-code")
    claude(stage, repo, bash("rm app.py"))
    repo.run("undo", "--yes")
    claude(stage, repo, bash("touch early"), bash(EXPLAIN), bash("rm app.py"))
    assert "Your work was rolled back" in stage.heard
    assert "This command was run before" in stage.heard
    assert [(repo / name).exists() for name in ("early", "app.py")] == [False, True]
    claude(stage, repo)
    assert ANSWERS[2] in stage.heard
