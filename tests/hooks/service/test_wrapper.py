"""`run -- CMD`, and Aider's fallback to it."""

import os
import pty
import signal
import subprocess
import sys

import pytest

from tests.support import COMMAND, NOT_ROOT, wait_for


def test_a_file_that_exists_only_during_the_command_can_be_got_back(repo):
    # Each checkpoint is listed with this very script, so the bare word would be found at once.
    saved = f"""'{COMMAND}' list --json | grep -q '"phase": "during"' """
    script = f"echo x > brief; until {saved}; do sleep 0.1; done; rm brief app.py"
    repo.run("run", "--", "sh", "-c", script, timeout=60)
    after, during, before = repo.store.list_checkpoints()
    assert [(checkpoint.agent, checkpoint.phase) for checkpoint in (before, during, after)] == [
        ("sh", phase) for phase in ("before", "during", "after")
    ]
    assert "brief" in repo.files(during.id)


def test_streams_arguments_and_the_exit_code_pass_through(repo):
    done = repo.run("run", "sh", "-c", 'cat; echo "$0" >&2; exit 7', "--json", input="typed", code=7)
    assert (done.stdout, done.stderr) == ("typed", "--json\n")
    assert "no-such-program" in repo.run("run", "--", "no-such-program", code=127).stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_command_and_the_after_is_still_taken(repo, number):
    command = [COMMAND, "run", "--", "sh", "-c", "sleep 0.2; touch started; exec sleep 60"]
    # A shell has its background jobs ignore SIGINT, and the tests may be one.
    process = subprocess.Popen(
        command, cwd=repo.root, start_new_session=True, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    )
    wait_for((repo / "started").exists)
    process.send_signal(number)
    assert process.wait(30) == -number
    assert repo.store.list_checkpoints()[0].phase == "after"


def test_the_command_gets_the_terminal(repo):
    ours, theirs = pty.openpty()
    command = [COMMAND, "run", "--", "sh", "-c", "test -t 0 && test -t 1"]
    assert subprocess.run(command, cwd=repo.root, stdin=theirs, stdout=theirs).returncode == 0
    os.close(ours)
    os.close(theirs)


def test_in_the_home_folder_the_command_runs_with_a_warning(repo, home):
    assert "not protected" in repo.run("run", "--", "true", cwd=home).stderr


def test_an_aider_with_other_internals_is_wrapped_as_a_whole(repo, tmp_path):
    (tmp_path / "aider").write_text(f"#!{sys.executable}\nimport sys\nopen('app.py', 'w').write(repr(sys.argv[1:]))\n")
    (tmp_path / "aider").chmod(0o755)
    done = repo.run("aider", "--yes", "--json", "a b", env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert "internals" in done.stderr
    assert repo.read("app.py") == "['--yes', '--json', 'a b']"
    assert [(checkpoint.agent, checkpoint.phase) for checkpoint in repo.store.list_checkpoints()] == [
        ("aider", "after"),
        ("aider", "before"),
    ]


def test_with_the_store_read_only_the_command_runs_with_one_warning(repo):
    repo.run("checkpoint")
    repo.sh(f"chmod -R a-w '{repo.store.path}'")
    assert repo.run("run", "--", "true", prefix=NOT_ROOT).stderr.count("\n") == 1
