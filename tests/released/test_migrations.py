"""A store of an earlier format is migrated whole or not at all, and older code then cannot write to it."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from rollback_hooks import StoreError
from rollback_hooks.base.model.effects import Touch
from rollback_hooks.history.changes.authorship import Claim, Claims
from rollback_hooks.history.sessions.last_event import last_arrival
from rollback_hooks.hooks.service import address
from rollback_hooks.workspace.store.migrations import FORMAT
from rollback_hooks.workspace.store.trees import Delta
from tests import faults
from tests.support import CHECKOUT, Project, wait_for

RELEASED_COMMIT = "5ef077b"
of_format_1 = pytest.mark.parametrize("release", [CHECKOUT / "tests/released/0.1.0"], ids=["0.1.0"])


def schema(project):
    with project.database() as database:
        return sorted(database.execute("SELECT name, sql FROM sqlite_master WHERE type != 'trigger'"))


def rows(project):
    with project.database() as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {table: database.execute(f"SELECT * FROM {table}").fetchall() for table in tables}


def test_a_migrated_store_has_the_tables_of_a_new_one(frozen, tmp_path):
    frozen.store.list_checkpoints()
    with Project(tmp_path / "new") as new:
        new.save()
        assert schema(frozen) == schema(new)


@of_format_1
def test_an_edit_of_format_1_still_claims_the_paths_that_it_named(frozen):
    paths = ["app.py", 'a "quoted", name', "café/\udcff"]
    with closing(sqlite3.connect(frozen.store_folder / "store.sqlite", isolation_level=None)) as old:
        old.execute(
            "UPDATE calls SET tool_name = 'Edit', command = NULL, paths = ? WHERE seq = (SELECT max(seq) FROM calls)",
            [json.dumps(paths)],
        )
    with frozen.internals() as workspace:
        edit, *commands = workspace.store.calls.newest(10)
    assert edit.touches == [Touch(f"/{path}", "edit") for path in paths]
    assert [Claims(edit).on(Delta(path, None, None)) for path in paths] == [Claim.NAMED] * 3
    assert Claims(edit).on(Delta("other", None, None)) == Claim.NONE
    assert [command.touches for command in commands] == [[], [], []]


@of_format_1
def test_the_last_call_of_format_1_counts_as_its_agent_s_last_event(frozen):
    with frozen.internals() as workspace:
        (call,) = workspace.store.calls.newest(1)
        assert last_arrival(workspace.store, "claude-code") == call.started
        assert last_arrival(workspace.store, "codex") is None


@of_format_1
@pytest.mark.parametrize("fault", ["kill", "full"])
def test_the_store_opens_whole_after_a_fault_at_each_step_of_its_migration(frozen, fault):
    scene, old = faults.Scene(frozen), rows(frozen)
    frozen.store.list_checkpoints()
    migrated = rows(frozen)
    assert migrated != old
    for _ in scene.each_fault(lambda store: store.list_checkpoints(), fault):
        assert rows(frozen) in (old, migrated)
        assert frozen.store.verify().ok
        assert rows(frozen) == migrated
    frozen.assert_answers_are_as_recorded()


@of_format_1
def test_a_connection_of_format_1_cannot_write_to_any_table_after_the_migration(frozen):
    with closing(sqlite3.connect(frozen.store_folder / "store.sqlite", isolation_level=None)) as old:
        tables = [name for (name,) in old.execute("SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE TABLE%'")]
        frozen.store.list_checkpoints()
        for table in set(tables) - {"sqlite_sequence"}:
            column = old.execute(f"SELECT * FROM {table}").description[0][0]
            for write in (
                f"INSERT OR REPLACE INTO {table} SELECT * FROM {table}",
                f"UPDATE {table} SET {column} = {column}",
                f"DELETE FROM {table}",
            ):
                with pytest.raises(sqlite3.OperationalError, match="upgrade_rollback_hooks"):
                    old.execute(write)


def test_the_released_service_writes_nothing_once_the_store_is_migrated(repo, service, tmp_path):
    (old_code := tmp_path / "released").mkdir()
    archive = subprocess.run(
        ["git", "-c", "safe.directory=*", "archive", RELEASED_COMMIT], cwd=CHECKOUT, capture_output=True
    )
    if archive.returncode:
        pytest.skip("needs the project's git history")
    subprocess.run(["tar", "-x", "-C", old_code], input=archive.stdout, check=True)

    def run_released(*arguments, event=""):
        command, variables = (
            [sys.executable, "-m", "rollback_hooks", *arguments],
            os.environ | {"PYTHONPATH": str(old_code)},
        )
        return subprocess.run(command, input=event, cwd=repo.root, env=variables, capture_output=True, text=True).stdout

    # That release passes over what is written before it watches. Its first checkpoint shows that it does watch.
    run_released("daemon", "start")
    wait_for(lambda: rows(repo)["checkpoints"])
    run_released("hook", "generic", event='{"event": "before_tool", "command": "build"}')
    repo.write({"during": ""})
    wait_for(lambda: len(rows(repo)["checkpoints"]) == 2)
    assert repo.json("info")["format"] == FORMAT
    migrated, log = rows(repo), address.pointer(repo.root).with_suffix(".log")
    repo.write({"later": ""})
    wait_for(lambda: "upgrade_rollback_hooks" in log.read_text())
    assert rows(repo) == migrated


def test_an_open_store_is_not_written_once_a_later_release_has_migrated_it(repo):
    repo.save()
    with repo.database() as database:
        database.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = rows(repo)
    repo.write({"new": ""})
    with pytest.raises(StoreError, match="Upgrade"):
        repo.save()
    assert rows(repo) == before
