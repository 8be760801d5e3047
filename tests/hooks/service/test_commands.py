"""What a running service does for the commands."""

import json
import os
import subprocess
import sys
import threading
import time

import pytest

from rollback_hooks.base.system.files import locked
from rollback_hooks.hooks.service import client
from tests.support import COMMAND, Agent, InstalledAgent, make_repository, on_a_terminal, wait_for

SAYS_WHO_ANSWERED = """import atexit, sys
atexit.register(lambda: print("typer" not in sys.modules, end="", file=sys.stderr))
from rollback_hooks.cli import main
main()"""


@pytest.fixture
def agent(repo, service):
    made = InstalledAgent(repo)
    made.prompt("caf\N{LATIN SMALL LETTER E WITH ACUTE}")
    made.bash(r"printf 'a\377\r\n' > app.py")
    return made


def run(repo, *words, **variables):
    """Return whether the service answered, and all that the command gave."""
    command = [sys.executable, "-c", SAYS_WHO_ANSWERED, *words]
    done = subprocess.run(command, cwd=repo / "src", env=os.environ | variables, capture_output=True)
    is_served = done.stderr.endswith(b"True")
    return is_served, (done.returncode, done.stdout, done.stderr.removesuffix(b"%a" % is_served))


@pytest.mark.parametrize("words", ["turns", "turns --json", "list -n 1", "list --path ../app.py", "diff", "diff -p"])
def test_the_service_prints_what_the_command_itself_would(repo, agent, words):
    is_served, output = run(repo, *words.split())
    assert (is_served, bool(output[1])) == (True, True)
    assert run(repo, *words.split(), ROLLBACK_HOOKS_DAEMON="0") == (False, output)


def test_a_failure_and_another_time_zone_are_left_to_the_command(repo, agent):
    assert [run(repo, *words)[0] for words in (["diff", "no-such-id"], ["turns", "--no-such-option"])] == [False] * 2
    assert run(repo, "turns", TZ="Asia/Tokyo")[0] is False


def test_a_terminal_gets_its_colours_and_its_patch(repo, agent):
    served = on_a_terminal(repo, "diff")
    client.stop(repo.root)
    assert (served, "\x1b[31m-print" in served[1]) == (on_a_terminal(repo, "diff"), True)


def test_the_service_runs_no_command_that_writes(repo, agent):
    request = {"arguments": ["undo", "--yes"], "cwd": str(repo.root), "variables": [], "terminals": [False] * 2}
    assert client.ask(repo.root, {"do": "command"}, json.dumps(request).encode()) is None


def test_an_undo_s_safety_checkpoint_has_what_changed_since_the_last_hook(repo, agent):
    repo.write({"mine": "new"})
    result = repo.json("undo", "--turn", "--yes")
    assert (result["changed"], "mine" in repo.files(result["safety_checkpoint"])) == (["app.py"], True)


def test_an_undo_sees_an_edit_that_the_watcher_cannot(repo, agent, tmp_path):
    time.sleep(0.1)
    repo.run("undo", "--turn", "--dry-run")
    repo.sh(f"ln app.py {tmp_path}/link; echo mine > {tmp_path}/link; rm {tmp_path}/link")
    assert "Conflict in app.py" in repo.run("undo", "--turn", "--yes", code=4).stderr


def test_a_reader_s_scan_keeps_no_hook_waiting(repo):
    Agent(repo).begin("Bash", {"command": "make"})
    was_free = []

    def try_the_lock(*_):
        def lock():
            with locked(repo.store.path):
                was_free.append(True)

        (thread := threading.Thread(target=lock, daemon=True)).start()
        thread.join(5)
        assert not thread.is_alive()

    with repo.internals(progress=try_the_lock) as workspace:
        workspace.look()
    assert was_free


def test_another_repository_is_watched_once_a_call_has_reached_it(repo, agent, tmp_path):
    with make_repository(tmp_path / "other") as other:
        agent.bash(f"cd {other.root} && touch made")
        with agent.calling("Bash", {"command": f"cd {other.root} && make"}):
            other.write({"half": "done"})
            wait_for(lambda: other.store.get_checkpoint("latest").phase == "during")
        repo.run("undo", "--turn", "--yes")
        assert [(other / name).exists() for name in ("made", "half")] == [False, False]


def test_merged_streams_keep_their_order_and_a_closed_pipe_is_no_error(repo, agent):
    agent.bash("seq 100000 > long")
    assert repo.sh(f"{COMMAND} diff --patch 2>&1 | head -1").startswith("The turn")
    assert "Error" not in repo.sh(f"({COMMAND} diff --patch | true) 2>&1")
