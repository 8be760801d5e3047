"""What we assume of the system on which this runs. `make test-macos` tries it on a real Mac."""

import ast
import os
import socket
import subprocess
import sys
import threading

import psutil
import pytest

from rollback_hooks.base.system import sqlite_files
from rollback_hooks.base.system.files import sync_path
from rollback_hooks.base.system.mounts import is_on_local_disks
from rollback_hooks.base.system.open_files import OpenFiles
from rollback_hooks.base.system.platforms import platform
from rollback_hooks.base.system.spelling import as_on_disk, ignores_case, real_path
from tests.support import CHECKOUT, live_database

only_on_a_mac = pytest.mark.skipif(platform.NAME != "macos", reason="needs macOS")


def test_nothing_outside_the_seam_asks_which_system_this_is():
    def asks(node):
        is_sys_platform = isinstance(node, ast.Attribute) and ast.unparse(node) in ("sys.platform", "os.uname")
        return is_sys_platform or (isinstance(node, ast.Constant) and str(node.value).startswith("/proc/"))

    package = CHECKOUT / "rollback_hooks"
    asking = [path for path in package.rglob("*.py") if any(map(asks, ast.walk(ast.parse(path.read_text()))))]
    seam = (package / "base/system/platforms", package / "base/system/windows.py")
    assert [path for path in asking if not any(map(path.is_relative_to, seam))] == []


def test_a_path_gets_the_disk_s_spelling(caseless):
    (caseless / "App/cafe\u0301").mkdir(parents=True)
    (caseless / "App/Link").symlink_to("CAF\u00c9")
    top = os.path.realpath(caseless)
    assert as_on_disk(f"{top}/app/CAF\u00c9/New.txt") == f"{top}/App/cafe\u0301/New.txt"
    assert (as_on_disk(f"{top}/app/link"), real_path(f"{top}/app/link")) == (f"{top}/App/Link", f"{top}/App/cafe\u0301")
    assert (ignores_case(caseless), ignores_case(caseless / "gone/long/ago")) == (True, True)


def test_the_usual_disk_is_local_and_can_be_synced(tmp_path):
    (tmp_path / "file").write_text("x")
    sync_path(tmp_path / "file")
    assert (is_on_local_disks(tmp_path), platform.is_only_in_the_cloud(os.stat(tmp_path / "file"))) == (True, False)


def test_a_writer_is_told_from_a_reader(tmp_path):
    for name in ("read", "written"):
        (tmp_path / name).write_text("x")
    script = "exec 3< read 4>> written; echo; exec cat"
    with subprocess.Popen(["sh", "-c", script], cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        files = platform.files_written_by(psutil.Process(child.pid))
        writers = [OpenFiles(tmp_path).writer_of(str(tmp_path / name)) for name in ("read", "written")]
    assert [os.path.basename(file) for file in files if file.startswith(real_path(tmp_path))] == ["written"]
    assert (writers[0], f"(pid {child.pid})" in writers[1].program) == (None, True)


def test_the_shared_lock_of_an_open_database_is_seen(tmp_path):
    with live_database(tmp_path / "dev.db"):
        assert sqlite_files.is_locked(tmp_path / "dev.db")
    assert not sqlite_files.is_locked(tmp_path / "dev.db")


def test_the_peer_of_a_socket_is_known_and_its_exit_is_noticed():
    script = "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect('socket'); sys.stdin.read()"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
        listener.listen()
        with (
            subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as child,
            listener.accept()[0] as end,
        ):
            assert platform.pid_of_peer(end) == child.pid
            (waiting := threading.Thread(target=platform.waiter_for_exit(child.pid), daemon=True)).start()
            waiting.join(0.1)
            assert waiting.is_alive()
            child.kill()
            waiting.join(30)
            assert not waiting.is_alive()


def test_a_replaced_file_keeps_its_extended_attributes(project):
    def tag(*value):
        if platform.NAME == "macos":
            return project.sh(f"xattr {'-w' if value else '-p'} user.tag {' '.join(value)} file")
        file = project / "file"
        return os.setxattr(file, "user.tag", value[0].encode()) if value else os.getxattr(file, "user.tag").decode()

    project.write({"file": "good"})
    saved = project.save()
    project.write({"file": "bad"})
    tag("red")
    project.revert(saved)
    assert (project.read("file"), tag()) == ("good", "red")


@only_on_a_mac
def test_a_file_that_is_only_in_icloud_is_known_without_a_read():
    path = os.environ.get("EVICTED") or pytest.skip("set EVICTED to a file on which you chose Remove Download")
    assert platform.is_only_in_the_cloud(os.lstat(path))
