"""The file that `install opencode` writes. tests/hosts/real runs it in OpenCode."""

from pathlib import Path

import pytest


@pytest.mark.parametrize("host", [(), ("opencode",)])
def test_uninstall_says_that_an_edited_plugin_stays(repo, host):
    plugin = Path(repo.json("install", "opencode", "--user")[0]["paths"][0])
    plugin.write_text(plugin.read_text() + "// mine\n")
    said = repo.run("uninstall", *host, "--user").stdout
    assert (plugin.exists(), "so it stays" in said, "not installed" in said) == (True, True, False)


@pytest.mark.parametrize(
    ("scope", "variable", "works"),
    [
        ((), "OPENCODE_DISABLE_PROJECT_CONFIG", False),
        (("--user",), "OPENCODE_DISABLE_PROJECT_CONFIG", True),
        (("--user",), "OPENCODE_PURE", False),
    ],
)
def test_doctor_knows_the_variables_that_turn_it_off(repo, monkeypatch, scope, variable, works):
    repo.run("install", "opencode", *scope)
    monkeypatch.setenv(variable, "1")
    assert repo.json("doctor", code=None)["protected"] == works
