"""Kills, full disks and I/O errors at every write; damage; crowds."""

import itertools
import os
import random
import shutil
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rollback_hooks import PreflightError, RollbackError, Store
from rollback_hooks.workspace.scan.read import FileReader
from rollback_hooks.workspace.store.trees import Entry, encode
from tests import faults
from tests.faults import Scene
from tests.support import COMMAND, EXPLAINED, Project, describe, live_database, rows_in

ACTIONS = {
    "checkpoint": lambda store: store.create_checkpoint("new"),
    "restore": lambda store: store.restore_checkpoint("old", explanation=EXPLAINED),
    "gc": lambda store: (store.prune_checkpoints(keep_last=1), store.collect_garbage()),
    "purge": lambda store: store.purge(["secret"]),
    "log": lambda store: store.add_regression(EXPLAINED),
}


@pytest.fixture
def scene(project):
    project.sh("mkdir folder empty; echo 1 > a; echo 1 > folder/b; echo 1 > kind; ln -s a link")
    project.store.pin_checkpoint(project.save("old"))
    old = project.state()
    project.write({"secret": os.urandom(99)})
    project.save()
    project.sh("rm -r folder empty kind link secret; mkdir kind; echo 2 > kind/c; echo 2 > a")
    for _ in range(10):
        project.store.add_regression(EXPLAINED)
    project.save()
    project.write({"a": "never saved"})
    made = Scene(project)
    made.old, made.new = old, project.state()
    return made


def assert_nothing_is_lost(scene, name):
    project = scene.project
    assert project.store.verify().ok
    state, entries = project.state(), project.store.list_regressions()
    assert state in ([scene.old, scene.new] if name == "restore" else [scene.new])
    assert [entry.number for entry in entries[:10]] == list(range(1, 11))
    if state == scene.old:
        assert any(entry.outcome.startswith("Rolled back to") for entry in entries)
        project.store.redo()
        assert project.state() == scene.new
    project.revert("old")
    assert project.state() == scene.old
    assert not list(project.root.rglob(".rollback-hooks-tmp-*"))


@pytest.mark.parametrize("fault", ["kill", "full", "io"])
@pytest.mark.parametrize("name", ACTIONS)
def test_hazard_a_fault_at_every_write(scene, name, fault):
    for _ in scene.each_fault(ACTIONS[name], fault):
        assert_nothing_is_lost(scene, name)


def test_what_a_person_edits_before_the_next_command_is_not_lost(scene):
    for _ in scene.each_fault(ACTIONS["restore"], "kill"):
        scene.project.write({"a": "by hand"})
        scene.project.store.list_checkpoints()
        assert scene.project.read("a") == "by hand"


def test_random_kills(scene):
    """`make soak` asks for a thousand."""
    chance, kills = random.Random(0), 0
    durations = {}
    for name, action in ACTIONS.items():
        scene.reset()
        started = time.monotonic()
        faults.in_a_child(lambda action=action: scene.act(action))
        durations[name] = time.monotonic() - started
    while kills < int(os.environ.get("KILLS", "20")):
        scene.reset()
        name = chance.choice(list(ACTIONS))
        code = faults.in_a_child(lambda name=name: scene.act(ACTIONS[name]), chance.uniform(0, durations[name]))
        assert code in (0, -9)
        kills += code == -9
        assert_nothing_is_lost(scene, name)


def test_a_kill_at_every_write_of_a_database_s_restore(project):
    with live_database(project / "app.db"):
        project.save("old")
    with live_database(project / "app.db"):
        pass
    for _ in Scene(project).each_fault(ACTIONS["restore"], "kill"):
        project.store.list_checkpoints()
        if rows_in(project / "app.db") == 100:
            project.store.redo(force=True)
        assert rows_in(project / "app.db") == 200


def test_a_kill_at_every_write_of_a_repository_s_restore(repo):
    repo.sh("git gc -q; rm -r .git/logs .git/hooks")
    repo.save("old")
    head = repo.sh("git rev-parse HEAD; rm -rf .git app.py")
    for _ in Scene(repo).each_fault(lambda store: store.restore_checkpoint("old", git=True), "kill"):
        repo.store.list_checkpoints()
        assert (repo / ".git").exists() == (repo / "app.py").exists()
        if (repo / ".git").exists():
            assert repo.sh("git fsck; git rev-parse HEAD; git status --porcelain -uno") == head


def test_the_safety_checkpoint_is_synced_before_the_first_write(scene):
    def run():
        seen = []
        faults.watch_writes(lambda what: seen.append((what, describe(scene.project.root) == scene.new)))
        store = Store(scene.project.root)
        database = store._workspace.store.database
        levels = []
        database._connection._real.set_trace_callback(levels.append)
        ACTIONS["restore"](store)
        intent = next(at for at, sql in enumerate(levels) if sql.startswith("INSERT INTO restores"))
        assert [sql for sql in levels[:intent] if "synchronous" in sql][-1] == "PRAGMA synchronous = FULL"
        intent = next(at for at, (what, _) in enumerate(seen) if what.startswith("INSERT INTO restores"))
        assert seen[intent + 1] == ("COMMIT", True)

    assert faults.in_a_child(run) == 0


def test_hazard_a_disk_that_is_really_full(project, tmp_path):
    project.write({"big": os.urandom(3_000_000)})
    (tmp_path / "small").mkdir()
    event = '{"event": "before_tool"}'
    script = f"""mount -t tmpfs -o size=1m none ../small || exit 77; export ROLLBACK_HOOKS_HOME=../small
    echo '{event}' | {COMMAND} hook generic || exit 1; {COMMAND} doctor && exit 1
    rm big; {COMMAND} checkpoint && {COMMAND} verify"""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-Urm", "true"]).returncode:
        pytest.skip("needs a mount namespace")
    done = subprocess.run(["unshare", "-Urm", "sh", "-c", script], cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 0, done
    assert "big is not protected (too large for the space that is left" in done.stdout
    assert "All is whole" in done.stdout


def test_any_flipped_byte_is_harmless_or_found(project):
    project.write({f"f{number}": os.urandom(3000) for number in range(9)})
    before, saved = project.state(), project.save()
    project.sh("rm f*")
    scene, chance, found = Scene(project), random.Random(0), 0
    for _ in range(40):
        scene.reset()
        content = bytearray((path := project.store.path / "store.sqlite").read_bytes())
        content[chance.randrange(len(content))] ^= 0xFF
        path.write_bytes(content)
        code = faults.in_a_child(lambda: restore_or_refuse(project, saved))
        assert project.state() == ({} if code else before)
        assert code in (0, 1)
        found += code
    assert found


def restore_or_refuse(project, saved):
    try:
        project.revert(saved)
    except RollbackError:
        return int(project.state() == {})


@pytest.mark.parametrize("name", ["..", "../escaped", "/tmp/escaped", ".git"])
def test_a_forged_tree_entry_writes_nothing(project, tmp_path, name):
    project.write({"a": "1"})
    saved = project.save()
    with project.internals() as workspace, (store := workspace.store).transaction():
        tree = store.trees.put([encode(name, *Entry(stat.S_IFREG | 0o644, 1, store.objects.put(b"x")))])
        store.database.run("UPDATE checkpoints SET tree = ?", tree)
    with pytest.raises(PreflightError, match="unsafe-path"):
        project.revert(saved)
    with pytest.raises(PreflightError, match="unsafe-path"):
        project.store.export_checkpoint(saved, tmp_path / "copy")
    assert set(project.state()) == {"a"}
    assert not (tmp_path / "escaped").exists()


def test_hazard_eight_processes_take_eight_checkpoints_each(project):
    script = """import sys, pathlib, rollback_hooks
for step in range(8):
    pathlib.Path(sys.argv[1]).write_text(str(step))
    rollback_hooks.Store(".").create_checkpoint(f"{sys.argv[1]}-{step}")"""
    processes = [subprocess.Popen([sys.executable, "-c", script, name], cwd=project.root) for name in "abcdefgh"]
    assert [process.wait() for process in processes] == [0] * 8
    for name, step in itertools.product("abcdefgh", range(8)):
        saved = project.store.show_checkpoint(f"{name}-{step}").files[name]
        assert project.store.read_object(saved.sha256) == b"%d" % step
    assert project.store.verify().ok


def test_checkpoints_restores_and_gc_from_eight_processes(project):
    project.save()
    project.reopen()

    def work(number):
        for round_ in range(3):
            project.write({f"own{number}": f"{number} {round_}"})
            saved = project.json("checkpoint")["id"]
            project.write({f"own{number}": "damage"})
            project.run("gc")
            project.run("revert", saved, f"own{number}", "--yes")
            assert project.read(f"own{number}") == f"{number} {round_}"

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert project.store.verify().ok


@pytest.mark.parametrize(
    "change", ["rm f", "echo more >> f", "rm f; mkdir f; touch f/in", "rm f; ln -s x f", "rm f; mkfifo f"]
)
def test_a_file_that_changes_between_its_listing_and_its_reading(project, monkeypatch, tmp_path, change):
    project.write({"f": "start\n", "other": "x"})
    read, changes = FileReader.read, [change]

    def late(reader, files):
        while changes:
            project.sh(changes.pop())
        return read(reader, files)

    monkeypatch.setattr(FileReader, "read", late)
    assert project.store.create_checkpoint().skipped == []
    project.store.export_checkpoint(project.save(), tmp_path / "copy")
    kept = {path: each for path, each in project.state().items() if not stat.S_ISFIFO(each[0])}
    assert Project(tmp_path / "copy").state() == kept
