"""Copilot CLI is not a supported host, but it loads Claude Code's settings and plugins."""

import pytest

from tests.hosts.real.conftest import INSTALLED, tool
from tests.support import CHECKOUT

pytestmark = pytest.mark.hosts


@pytest.mark.parametrize("wiring", ["plugin", "settings"])
def test_it_runs_no_text_of_a_prompt_and_no_hook_fails(stage, repo, home, tmp_path, wiring):
    program = sorted(INSTALLED.glob("node_modules/@github/copilot-*/copilot"))[0]
    variables = {
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_ALLOW_ALL": "true",
        "COPILOT_MODEL": "mock",
        "COPILOT_PROVIDER_BASE_URL": f"{stage.url}/v1",
        "COPILOT_PROVIDER_API_KEY": "dummy",
    }
    options = ["--plugin-dir", CHECKOUT / "adapters/claude-code"] if wiring == "plugin" else []
    if wiring == "settings":
        repo.run("install", "claude-code")
    steps = [tool("bash", command="touch made", description="make a file"), {"text": "done"}]
    stage.run([program, *options, "-p", f"Explain `touch {tmp_path}/ran`."], steps, repo.root, variables)
    assert [(repo / "made").exists(), (tmp_path / "ran").exists()] == [True, False]
    assert "Hook command failed" not in "".join(log.read_text() for log in home.glob(".copilot/logs/*"))
    assert repo.store.list_checkpoints() == []
