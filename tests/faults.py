"""Run something in a child process, and kill it or fail it at its Nth write."""

import errno
import itertools
import os
import random
import shutil
import signal
import sqlite3
import time
import traceback

from rollback_hooks import RollbackError, Store
from rollback_hooks.workspace.store.database import Database

WRITES = ("rename", "replace", "unlink", "mkdir", "rmdir", "chmod", "fchmod", "symlink", "link", "fsync", "write")
READS = (
    "SELECT",
    "PRAGMA user_version",
    "PRAGMA data_version",
    "PRAGMA page_",
    "PRAGMA freelist",
    "PRAGMA synchronous",
    "PRAGMA fullfsync",
)
NEVER_REACHED, STRUCK, BUG = 10, 11, 12
SAMPLE_ONE_IN = 4


def watch_writes(before_each):
    """`before_each` gets the name of a system call, or an SQL statement."""

    def counted(name, original):
        def call(*arguments, **options):
            before_each(name)
            return original(*arguments, **options)

        return call

    class Connection:
        def __init__(self, real):
            self._real = real

        def __getattr__(self, name):
            found = getattr(self._real, name)
            if not name.startswith("execute"):
                return found
            return lambda sql, *rest: (found if sql.startswith(READS) else counted(sql, found))(sql, *rest)

    for name in WRITES:
        setattr(os, name, counted(name, getattr(os, name)))
    connect = Database._connect
    Database._connect = lambda self, address: Connection(connect(self, address))


def in_a_child(action, kill_after=None):
    """Returns its exit code."""
    if pid := os.fork():
        if kill_after is not None:
            time.sleep(kill_after)
            os.kill(pid, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    try:
        os._exit(action() or 0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(BUG)


def strike(action, step, fault):
    """Whether `action` got as far as that write. A full disk stays full; an I/O error happens once."""

    def run():
        count = 0

        def before_each(what):
            nonlocal count
            count += 1
            if count == step and fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            if count == step or (count > step and fault == "full" and what not in ("unlink", "rmdir")):
                number = errno.ENOSPC if fault == "full" else errno.EIO
                raise OSError(number, os.strerror(number)) if what in WRITES else sqlite3.OperationalError(fault)

        watch_writes(before_each)
        try:
            action()
        except (OSError, RollbackError):
            assert count >= step
        return STRUCK if count >= step else NEVER_REACHED

    code = in_a_child(run)
    assert code != BUG, f"{fault} at write {step} raised something that the user would see as a bug"
    return code != NEVER_REACHED


class Scene:
    """A workspace and its store, which can be put back as they were."""

    def __init__(self, project, folders=None):
        self.project = project
        self._folders = folders or [project.root, project.store.path]
        project.reopen()
        for folder in self._folders:
            shutil.copytree(folder, f"{folder}.kept", symlinks=True)

    def reset(self):
        self.project.reopen()
        for folder in self._folders:
            shutil.rmtree(folder)
            shutil.copytree(f"{folder}.kept", folder, symlinks=True)

    def act(self, action):
        with Store(self.project.root) as store:
            action(store)

    def each_fault(self, action, fault, every=1):
        """Yield after a fault at each write in turn. Outside `make soak` only a seeded sample of them is tried."""
        every = 1 if os.environ.get("EVERY_WRITE") else every * SAMPLE_ONE_IN
        first = random.Random(os.environ["PYTEST_CURRENT_TEST"]).randint(1, min(every, SAMPLE_ONE_IN))
        for step in itertools.count(first, every):
            self.reset()
            if not strike(lambda: self.act(action), step, fault):
                assert step > 5
                return
            yield step
