"""The macOS side against stand-ins for Apple's libraries, which answer in the layouts of Apple's headers."""

import ctypes
import errno
import importlib
import os
import queue
import stat
import struct
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from watchdog.events import EventsLostEvent
from watchdog.observers.api import ObservedWatch

from rollback_hooks.base.system import open_files
from rollback_hooks.base.system.platforms import macos, platform
from tests.support import Agent, live_database, question, rows_in

pytestmark = pytest.mark.skipif(platform.NAME == "macos", reason="the real system is tried instead")


class System:
    """libSystem, with what /proc knows."""

    def getattrlist(self, path, wanted, answer, size, options):
        folder, name = os.path.split(path)
        found = next((other for other in os.listdir(folder) if other.lower() == name.lower()), None)
        if found is None or struct.unpack("HH5I", wanted) != (5, 0, 1, 0, 0, 0, 0):
            return -1
        answer.raw = struct.pack("IiI", 12 + len(found) + 1, 8, len(found) + 1) + found + b"\0"
        return 0

    def proc_pidinfo(self, pid, flavor, argument, table, size):
        try:
            rows = b"".join(struct.pack("iI", int(number), 1) for number in os.listdir(f"/proc/{pid}/fd"))
        except OSError as error:
            ctypes.set_errno(error.errno)
            return 0
        if table is not None:
            table.raw = rows[:size]
        return len(rows) + 80 if table is None else min(len(rows), size)

    def proc_pidfdinfo(self, pid, descriptor, flavor, answer, size):
        try:
            link = f"/proc/{pid}/fd/{descriptor}"
            flags, path = 3 if os.lstat(link).st_mode & stat.S_IWUSR else 1, os.fsencode(os.readlink(link))
        except OSError:
            return 0
        answer.raw = struct.pack("I", flags).ljust(176, b"\0") + path.ljust(1024, b"\0")
        return 1200


@pytest.fixture
def mac(monkeypatch):
    monkeypatch.setattr(macos, "_system", System)
    for name in ("has_a_writer", "files_written_by", "are_all_processes"):
        monkeypatch.setattr(platform, name, getattr(macos, name))


@pytest.fixture
def agent(repo):
    agent = Agent(repo)
    agent.prompt()
    return agent


def test_the_disk_is_asked_for_a_name_s_spelling(mac, tmp_path):
    (tmp_path / "App").mkdir()
    assert [macos.name_on_disk(str(tmp_path), name) for name in ("aPP", "New")] == ["App", "New"]


@pytest.mark.parametrize(("redirection", "skipped"), [("<", []), (">>", ["app.py"])])
def test_a_reader_stops_nothing_and_a_writer_does(mac, repo, agent, redirection, skipped):
    agent.bash("echo bad > app.py")
    command = ["sh", "-c", f"exec 3{redirection} app.py; echo; exec cat"]
    with subprocess.Popen(command, cwd=repo.root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        assert [each.path for each in repo.store.undo_turn().skipped] == skipped


def forbid(*_):
    raise PermissionError(errno.EPERM, "Operation not permitted")


def test_an_undo_goes_ahead_where_processes_may_not_be_listed(mac, repo, agent, monkeypatch):
    with live_database(repo / "data/app.db", "DELETE"):
        saved = repo.save()
    with live_database(repo / "data/app.db", "DELETE"):
        agent.bash("echo bad > app.py")
    monkeypatch.setattr(psutil, "process_iter", forbid)
    result = repo.revert(saved)
    assert (result.changed, [each.path for each in result.skipped]) == (["app.py"], ["data"])
    assert (repo.revert(saved, force=True).skipped, rows_in(repo / "data/app.db")) == ([], 100)


@pytest.mark.parametrize("error", [SystemError, RuntimeError])
def test_one_odd_process_fails_nothing(mac, repo, agent, monkeypatch, error):
    def name(process):
        raise error

    agent.bash("echo bad > app.py")
    monkeypatch.setattr(psutil.Process, "name", name)
    assert repo.store.undo_turn().changed == ["app.py"]


def test_no_hook_walks_all_processes(mac, repo, agent, monkeypatch):
    walks = []
    monkeypatch.setattr(open_files, "all_processes", lambda: walks.append(1) or [])
    repo.write({"data/large.log": "x\n" * 500_000, ".env": "A=1\n"})
    with live_database(repo / "data/dev.db", keeps_writing=True):
        for command in ("make", "echo more >> data/large.log; make", ": > data/large.log; : > .env; make"):
            agent.bash(command)
    assert ("systemMessage" in agent.said_after, walks) == (True, [])


@pytest.fixture
def evict(monkeypatch):
    """Marks a path as only in iCloud, which changes its ctime."""
    inodes = set()
    monkeypatch.setattr(platform, "is_only_in_the_cloud", lambda status: status.st_ino in inodes)

    def mark(path):
        inodes.add(path.stat().st_ino)
        path.chmod(path.stat().st_mode)

    return mark


def test_the_flag_for_icloud_is_read_from_the_status():
    flags = (0x40000020, 0x20)
    assert [macos.is_only_in_the_cloud(SimpleNamespace(st_flags=each)) for each in flags] == [True, False]


def test_what_is_only_in_icloud_is_named_and_never_deleted(repo, agent, evict):
    first = repo.save()
    repo.write({"film.mov": "far away", "album/a.jpg": "far away"})
    for name in ("film.mov", "album", "app.py"):
        evict(repo / name)
    saved = repo.store.create_checkpoint()
    assert [(each.path, each.reason) for each in saved.skipped] == [("album", "in-cloud"), ("film.mov", "in-cloud")]
    assert "app.py" in repo.files(saved.id)
    repo.revert(first)
    assert ((repo / "film.mov").exists(), (repo / "album/a.jpg").exists()) == (True, True)
    agent.begin("Bash", {"command": "rm film.mov"})
    assert "only in iCloud" in question(agent.said)


def test_the_build_folders_of_xcode_and_cocoapods_are_left_out(repo):
    repo.write({".gitignore": "Pods\nDerivedData\n.build\n", "Pods/a": "", "DerivedData/b": "", ".build/c": ""})
    assert repo.files(repo.save()) == {".gitignore", "app.py", "src/lib.py"}


def test_dropped_events_are_told_and_others_passed_on(monkeypatch):
    monkeypatch.setitem(sys.modules, "_watchdog_fsevents", SimpleNamespace(Stream=lambda *_, **__: None))
    fsevents = importlib.import_module("rollback_hooks.base.system.platforms.fsevents")
    emitter = fsevents._Emitter(events := queue.SimpleQueue(), ObservedWatch(Path("/app"), recursive=True), latency=0)
    modified, kernel_dropped = 0x11000, 0x5
    flags = (modified, kernel_dropped)
    emitter.queue_events(0, [SimpleNamespace(flags=each, path="/app/a", is_directory=False) for each in flags])
    (first, _), (second, _) = events.get_nowait(), events.get_nowait()
    assert (first.src_path, type(second)) == ("/app/a", EventsLostEvent)
