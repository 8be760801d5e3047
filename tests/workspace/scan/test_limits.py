"""Input past a limit is refused in words and in little memory; no text can drive the terminal."""

import resource
import subprocess
import sys

import pytest

from tests.support import COMMAND, Agent

CAP = 400 << 20


def capped():
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))


def sparse(path, size):
    with open(path, "wb") as file:
        file.truncate(size)


def test_an_endless_payload(project):
    with open("/dev/zero", "rb") as endless:
        command = [COMMAND, "hook", "claude-code"]
        done = subprocess.run(command, cwd=project.root, stdin=endless, capture_output=True, preexec_fn=capped)
    assert done.returncode == 0
    assert b"max_payload" in done.stdout


def test_a_file_past_its_limit_and_one_just_below_it(project):
    sparse(project / "huge", 100 << 30)
    sparse(project / "large", 512 << 20)
    done = project.json("checkpoint", code=3, preexec_fn=capped)
    assert [(each["path"], each["reason"]) for each in done["skipped"]] == [("huge", "too-large")]
    (project / "large").unlink()
    project.run("revert", "latest", "--yes", preexec_fn=capped)
    assert (project / "large").stat().st_size == 512 << 20


def test_ignored_files_past_their_limit(repo):
    repo.settings('[capture]\nmax_ignored_size = "1 MiB"')
    repo.write({".env": "small", "data/a": ""})
    sparse(repo / "data/set", 500 << 20)
    assert [each["path"] for each in repo.json("checkpoint", code=3, preexec_fn=capped)["skipped"]] == ["data/set"]


def test_too_many_files(project):
    project.settings("[capture]\nmax_files = 100")
    project.sh("touch $(seq 101)")
    assert "max_files" in project.run("checkpoint", code=4, preexec_fn=capped).stderr


@pytest.mark.parametrize(
    "command",
    [
        "list",
        "show latest",
        "log",
        "status",
        "search evil",
        "diff first",
        "history .",
        "revert first --dry-run",
        "undo --call --yes",
        "show \x1b[2J",
        "regressions add --what \x1b[2Jevil --why b --principle c",
    ],
)
def test_control_characters_cannot_drive_the_terminal(project, command):
    evil = "evil\x1b[2J\x9b\x07\u202e"
    project.save("first")
    agent = Agent(project, evil)
    agent.prompt(evil)
    agent.bash(f"mkdir -p '{evil}/node_modules'; touch '{evil}/{evil}'")
    project.store.pin_checkpoint(project.save(evil), evil)
    done = project.run(*command.split(), code=None)
    assert done.stdout + done.stderr
    assert not set(done.stdout + done.stderr) & set("\x1b\x9b\x07\u202e")
