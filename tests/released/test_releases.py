"""What a release offered keeps working, and what it stored keeps opening. freeze.py has recorded both."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from rollback_hooks.base.system.shipped import shipped
from tests.released.conftest import known_part
from tests.released.interface import describe_interface
from tests.support import ANSWERS, EXPLAINED, NOT_ROOT, Agent, context, denial


def test_no_public_name_flag_or_json_field_is_gone(project):
    interfaces = sorted(Path(__file__).parent.glob("*/interface.txt"))
    released = {line for interface in interfaces for line in interface.read_text().splitlines()}
    assert len(interfaces) >= 3
    assert sorted(released - describe_interface(project.root)) == []


def test_its_data_gives_the_same_answers(frozen):
    frozen.assert_answers_are_as_recorded()
    assert frozen.store.verify().ok


def test_its_store_can_be_read_where_it_cannot_be_written(frozen):
    frozen.sh(f"chmod -R a-w {frozen.store_folder}")
    before = (frozen.store_folder / "store.sqlite").read_bytes()
    frozen.assert_answers_are_as_recorded(lambda *words: frozen.json(*words, prefix=NOT_ROOT))
    assert (frozen.store_folder / "store.sqlite").read_bytes() == before


def test_its_restore_is_reversed_and_its_turn_taken_back(frozen):
    assert frozen.store.redo().changed == ["app.py"]
    assert frozen.read("app.py") == "broken\n"
    assert [entry.pending for entry in frozen.store.list_regressions()] == [False]
    assert frozen.store.undo_turn("turn-2", explanation=EXPLAINED).changed == ["notes.md"]


def test_its_git_history_and_ignored_files_come_back(frozen):
    frozen.sh("rm -rf .git .env link")
    assert frozen.revert("kept", git=True).skipped == []
    assert frozen.sh("git fsck; git log --format=%s side; cat .env link").split() == ["first", "KEY=1", "one"]


def test_its_pending_entry_its_news_and_its_lesson_reach_the_agent(frozen):
    agent = Agent(frozen, session="frozen")
    assert "app.py" in context(agent.prompt())
    agent.begin("Bash", {"command": "make"})
    assert "Entry 2" in denial(agent.said)
    frozen.store.explain_regression(2, EXPLAINED)
    agent.begin("Bash", {"command": "rm .env"})
    assert "look before deleting" in denial(agent.said)


def test_its_log_comes_back_from_its_store(frozen):
    frozen.sh("rm -r ops")
    recorded = frozen.answers["regressions list"]
    assert known_part(frozen.json("regressions", "list"), recorded) == recorded
    frozen.run("rollback", "start", *ANSWERS)
    assert [entry.number for entry in frozen.store.list_regressions()] == [1, 2, 3]


def test_its_ops_state_is_restored(frozen, home, tmp_path):
    guard = home / ".openclaw/ops-state/.git/hooks/pre-commit"
    guard.write_text(guard.read_text().replace(str(Path(frozen.python).parent), str(Path(sys.executable).parent)))
    frozen.run("state", "restore", "latest", "--yes")
    assert (tmp_path / "outside").read_text() == "saved\n"


@pytest.mark.parametrize("with_service", [False, True])
def test_its_installed_hook_takes_checkpoints(frozen, request, with_service):
    if with_service:
        request.getfixturevalue("service")
        frozen.run("daemon", "start")
    entry = json.loads(frozen.read(".claude/settings.local.json"))["hooks"]["PostToolUse"][0]["hooks"][0]
    # An upgrade puts the new code at the paths that the hook names.
    line = shlex.join([entry["command"], *entry["args"]]) if "args" in entry else entry["command"]
    line = re.sub(r"/\S+/adapters\b", shlex.quote(str(shipped("adapters"))), line)
    line = re.sub(r"/\S+/bin/python[\d.]*", shlex.quote(sys.executable), line)
    frozen.write({"new": ""})
    event = Agent(frozen).payload("PostToolUse", tool_name="Bash", tool_input={"command": "touch new"})
    done = subprocess.run(["/bin/sh", "-c", line], input=json.dumps(event), cwd=frozen.root, text=True)
    assert (done.returncode, frozen.store.get_checkpoint("latest").command) == (0, "touch new")
