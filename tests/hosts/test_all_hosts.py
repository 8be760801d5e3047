import json
import os
import subprocess

import pytest

from tests.support import CHECKOUT, describe

HOSTS = ("copilot", "cursor", "opencode")


@pytest.fixture(autouse=True)
def _trusted_by_copilot(repo, home):
    (home / ".copilot").mkdir()
    (home / ".copilot/config.json").write_text(json.dumps({"trustedFolders": [str(repo.root)]}))


@pytest.mark.parametrize("scope", [(), ("--user",)])
@pytest.mark.parametrize("host", HOSTS)
def test_install_twice_doctor_and_uninstall_leave_no_file(repo, home, host, scope):
    def files():
        return {
            path: each for root in (repo.root, home) for path, each in describe(root).items() if each[1] is not None
        }

    before = files()
    assert [repo.json("install", host, *scope)[0]["changed"] for _ in range(2)] == [True, False]
    assert repo.sh("git status --porcelain -- . :!ops") == ""
    assert [(finding["host"], finding["status"]) for finding in repo.json("doctor")["hosts"]] == [(host, "protected")]
    assert repo.json("uninstall", host, *scope)[0]["changed"]
    assert files() == before


def test_install_for_the_user_finds_them(repo, tmp_path):
    for name in ("copilot", "cursor-agent", "opencode"):
        repo.write({f"../bin/{name}": "#!/bin/sh\n"})
        (tmp_path / "bin" / name).chmod(0o755)
    found = repo.json("install", "--user", env=os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"})
    assert tuple(sorted(installation["host"] for installation in found)) == HOSTS


def test_no_restore_takes_their_hooks_out(repo):
    saved = repo.save()
    for host in HOSTS:
        repo.run("install", host)
    repo.revert(saved, clean=True)
    assert [(finding["host"], finding["status"]) for finding in repo.json("doctor")["hosts"]] == [
        (name, "protected") for name in HOSTS
    ]


def test_without_the_package_the_plugin_says_once_how_to_get_it(repo):
    def reply_to(name):
        command = ["sh", CHECKOUT / "adapters/claude-code/hooks/forward.sh"]
        event, variables = json.dumps({"hook_event_name": name}), os.environ | {"PATH": "/usr/bin:/bin"}
        return subprocess.run(command, input=event, env=variables, capture_output=True, text=True, check=True).stdout

    assert "pipx install" in json.loads(reply_to("SessionStart"))["systemMessage"]
    assert reply_to("PreToolUse") == reply_to("Stop") == ""


def test_install_renews_a_host_that_is_not_on_the_path_and_uninstall_needs_no_sound_store(repo):
    repo.run("install", "cursor")
    assert [installation["host"] for installation in repo.json("install")] == ["cursor"]
    (repo.store.path / "store.sqlite").write_bytes(b"broken" * 1000)
    assert "removed from" in repo.run("uninstall", "cursor").stdout
