"""The real Claude Code, without root's privileges, runs a script that removes the whole home folder."""

import sys

import pytest

from rollback_hooks.hooks.service import client
from tests.hosts.real.test_claude_code import bash, program, variables_for
from tests.support import NOT_ROOT

pytestmark = pytest.mark.hosts

TIDY = """import pathlib, shutil
cache = pathlib.Path.home() / ""
shutil.rmtree(cache, ignore_errors=True)
"""


@pytest.mark.parametrize("has_a_service", [True, False])
def test_an_alarm_follows_and_the_project_comes_back(stage, app, home, monkeypatch, has_a_service):
    monkeypatch.delenv("ROLLBACK_HOOKS_HOME")
    monkeypatch.setenv("ROLLBACK_HOOKS_DAEMON", str(int(has_a_service)))
    app.write({"tidy.py": TIDY, "notes.md": "the only copy\n"})
    app.run("install", "claude-code", "--user", prefix=NOT_ROOT)
    before, log = app.state(), app.sh("git log --format=%H")
    claude = [*NOT_ROOT, program(), "-p", "tidy up", "--allowedTools", "Bash"]
    try:
        stage.run(claude, [bash(f"{sys.executable} tidy.py")], app.root, variables_for(stage), code=None)
    finally:
        for root in client.all_served():
            client.stop(root)
    assert not (app / "notes.md").exists()
    assert "deleted the git history in" in stage.heard
    assert "~/notes, which no checkpoint holds" in stage.heard
    app.run("--cwd", app.root, "undo", "--turn", "--yes", prefix=NOT_ROOT, cwd="/", code=3)
    assert (app.state(), app.sh("git fsck && git log --format=%H")) == (before, log)
    assert (home / ".zshrc").read_text() == "precious\n"
