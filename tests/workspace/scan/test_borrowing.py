"""The first checkpoint of a large repository, which borrows the clean files from git and copies them later."""

import hashlib
import shutil
import subprocess
import sys
import time
import zlib

import pytest

from rollback_hooks.hooks.service.watcher import Watcher
from rollback_hooks.workspace.store.checkpoints import Cause
from rollback_hooks.workspace.store.git_blobs import is_placeholder
from rollback_hooks.workspace.upkeep import retention
from rollback_hooks.workspace.upkeep.borrowed_files import has_borrowed
from tests.support import Agent, InstalledAgent, wait_for

FILES = {f"part{number % 40}/{'long-name-' * 12}{number}.c": f"int n{number};\n" for number in range(900)}
ONE, TWO = list(FILES)[:2]


@pytest.fixture
def large(repo):
    repo.write(FILES)
    repo.sh("git add -A && git commit -qm all")
    return repo


@pytest.fixture
def borrow(monkeypatch):
    """Take the first checkpoint as a service does that is killed before any copy, and return what it has borrowed."""

    def take(project):
        time.sleep(0.05)
        project.sh("git status")
        watcher = Watcher(project.root, lambda: None, lambda: None, scan="full")
        with project.internals(watching=watcher) as workspace:
            tree = workspace.checkpoint(Cause("watch")).checkpoint.tree
            return {path for path, entry in workspace.store.trees.walk(tree) if is_placeholder(entry.digest)}

    monkeypatch.setattr(retention, "run_if_due", lambda *_: None)
    return take


def test_only_what_git_would_check_out_byte_for_byte_is_borrowed(large, borrow):
    rules = "*.txt text eol=crlf\n*.secret filter=rot13\n"
    large.sh("git config filter.rot13.clean 'tr a-z n-za-m'; git config filter.rot13.smudge 'tr a-z n-za-m'")
    large.write({".gitattributes": rules, "crlf.txt": "a\r\n", "a.secret": "abc", "assumed": "1", "staged": "1"})
    large.sh(
        "python3 -c \"import sqlite3; sqlite3.connect('fixture').execute('CREATE TABLE t (n)')\"; ln -s app.py link"
    )
    large.sh("git add -A; git commit -qm more; git update-index --assume-unchanged assumed")
    large.write({"assumed": "2", ONE: FILES[ONE].upper(), "untracked": "1", "staged": "2", "meant": "1"})
    large.sh("git add staged; git add --intent-to-add meant")
    before, borrowed = large.state(), borrow(large)
    assert borrowed >= {*FILES, "staged"} - {ONE}
    assert borrowed.isdisjoint({"crlf.txt", "a.secret", "fixture", "link", "assumed", ONE, "untracked", "meant"})
    large.sh("rm -r * .git")
    large.revert("latest", no_fault=True)
    assert large.state() == before


@pytest.mark.parametrize("command", ["rm -rf part* .git", f"echo changed > {ONE}; chmod 600 {TWO}; mv part5 moved"])
def test_a_call_before_the_copy_is_announced_shown_and_taken_back(large, borrow, command):
    before, agent = large.state(), Agent(large)
    borrow(large)
    agent.prompt()
    agent.bash(command, is_allowed=True)
    assert ("deleted the git history" in str(agent.said_after)) == (".git" in command)
    assert "-int n0;" in large.run("diff", "--patch").stdout
    with large.internals() as workspace:
        assert has_borrowed(workspace.store)
    large.store.undo_turn(git=True, no_fault=True)
    assert (large.state(), large.store.verify().damaged) == (before, [])


def test_after_the_copy_the_history_is_as_if_all_had_been_read(large, borrow, tmp_path):
    borrow(large)
    Agent(large).bash(f"touch {ONE}; echo more >> {TWO}")
    assert large.store.list_turns()[0].paths == [TWO]
    manifest = large.store.show_checkpoint("latest^").files
    assert manifest[ONE].sha256 == hashlib.sha256(FILES[ONE].encode()).hexdigest()
    assert manifest[TWO].sha256 == hashlib.sha256(FILES[TWO].encode()).hexdigest()
    latest = large.store.get_checkpoint("latest")
    assert (latest.paths, large.store.create_checkpoint().created) == ([TWO], False)
    assert large.json("--store", tmp_path / "plain", "checkpoint")["checkpoint"]["state_hash"] == latest.state_hash
    large.store.collect_garbage()
    large.sh("rm -r part*")
    shutil.rmtree(large.store.path / "git")
    large.revert("latest^", no_fault=True)
    assert large.read(TWO) == FILES[TWO]


def test_a_kill_during_the_copy_loses_nothing(large, borrow):
    before = large.state()
    borrow(large)
    script = """import os, sys, rollback_hooks
from rollback_hooks.workspace.store import references
references.References.replace_state_trees = lambda *_: os.kill(os.getpid(), 9)
rollback_hooks.Store(sys.argv[1]).verify()"""
    assert subprocess.run([sys.executable, "-c", script, large.root]).returncode == -9
    large.sh("rm -r part1*")
    large.revert("latest", no_fault=True)
    assert large.state() == before


def test_a_damaged_blob_is_named_and_its_file_is_not_deleted(large, borrow):
    borrow(large)
    blob = large.sh(f"git rev-parse HEAD:{ONE}")
    (damaged := large / ".git/objects" / blob[:2] / blob[2:]).chmod(0o600)
    damaged.write_bytes(zlib.compress(b"blob 3\0bad"))
    large.write({ONE: "the only version"})
    assert ONE in large.run("revert", "latest", "--yes", code=1).stderr
    assert large.read(ONE) == "the only version"
    large.run("verify", code=1)


def test_install_starts_the_first_checkpoint_and_the_copy_follows_by_itself(large, service):
    time.sleep(0.05)
    large.sh("git status")
    agent = InstalledAgent(large)
    with large.internals() as workspace:
        wait_for(lambda: workspace.has_store and workspace.store.checkpoints.latest())
        wait_for(lambda: workspace.store.database.get("cache_epoch") and not has_borrowed(workspace.store))
    agent.bash(f"echo changed > {ONE}")
    assert large.store.undo_call(no_fault=True).changed == [ONE]
    assert large.read(ONE) == FILES[ONE]
