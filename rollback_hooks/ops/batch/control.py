"""Start, look at, resume and stop a batch. Whoever holds the lock on its folder is its one runner."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from rollback_hooks.base.errors import NotFoundError, RefusedError, RollbackError, UsageError
from rollback_hooks.base.model.own_files import BATCHES
from rollback_hooks.base.system.files import read_if_present, read_text, try_lock, write_atomically
from rollback_hooks.base.system.ownership import hand_over_at_exit
from rollback_hooks.base.system.processes import processes_writing, wait_until
from rollback_hooks.restore.plan import batch_manifest
from rollback_hooks.restore.plan.batch_manifest import Job, Row

MOST_ITEMS = 20_000
_LARGEST_LIST = 16 << 20


@dataclass(frozen=True, slots=True)
class BatchStatus:
    name: str
    running: bool
    pid: int | None
    total: int
    done: int
    failed: int
    pending: int
    """The number of items left, including one that is running or was when the runner died."""
    command: list[str]
    manifest: Path
    logs: Path


def read_items(path: Path) -> list[str]:
    """Return the items in a file that has one on each line."""
    if path.stat().st_size > _LARGEST_LIST:
        raise UsageError(f"{path} is larger than 16 MiB. Split it into several batches.")
    items = [item for line in read_text(path).split("\n") if (item := line.strip())]
    if any("\0" in item for item in items):
        raise UsageError(f"{path} holds NUL bytes, so it is not UTF-8 text. Save it as UTF-8, one item on each line.")
    if not 0 < len(items) <= MOST_ITEMS:
        raise UsageError(f"{path} has {len(items):,} items. A batch takes from 1 to {MOST_ITEMS:,}.")
    return items


def names(root: Path) -> list[str]:
    return sorted(path.parent.name for path in root.glob(f"{BATCHES}/*/manifest.md"))


class Batch:
    def __init__(self, root: Path, name: str) -> None:
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise UsageError(f"{name!r} cannot name a batch. Use letters, digits, dots and dashes.")
        self.root, self.name = root, name
        self.folder = root / BATCHES / name
        self.manifest = self.folder / "manifest.md"
        self.logs = self.folder / "logs"
        self.pid_file = self.logs / "runner.pid"
        """The file that the runner locks. Its items inherit the lock, so it is held while either lives."""

    def read(self) -> tuple[Job, list[Row]]:
        if not self.manifest.is_file():
            raise NotFoundError(f"There is no batch {self.name}. `rollback-hooks batch status` shows them all.")
        return batch_manifest.parse(self.name, read_text(self.manifest))

    def write(self, job: Job, rows: list[Row]) -> None:
        write_atomically(self.manifest, batch_manifest.render(self.name, job, rows).encode())

    def log(self, name: str) -> Path:
        """Return the path of a log, and recreate its folder if an item has deleted it."""
        if not (self.logs / ".gitignore").exists():
            write_atomically(self.logs / ".gitignore", b"*\n")
        return self.logs / f"{name}.log"

    @contextmanager
    def _folder(self) -> Iterator[int]:
        descriptor = os.open(self.folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def _is_running(self) -> bool:
        with self._folder() as descriptor:
            return not try_lock(descriptor, shared=True)

    def _pid(self) -> int | None:
        """Return the runner's pid, but only while its lock is held, since a later process may have the same pid."""
        with suppress(OSError, ValueError), open(self.pid_file, "rb") as file:
            return None if try_lock(file.fileno(), shared=True) else int(read_if_present(self.pid_file) or b"")
        return None

    def status(self) -> BatchStatus:
        job, rows = self.read()
        done, failed = (sum(row.status == status for row in rows) for status in ("done", "failed"))
        counts, running = (len(rows), done, failed, len(rows) - done - failed), self._is_running()
        return BatchStatus(
            self.name, running, self._pid() if running else None, *counts, job.command, self.manifest, self.logs
        )

    def start(self, job: Job, items: list[str], store: Path) -> None:
        hand_over_at_exit(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._exclusive_lock() as lock:
            if self.manifest.exists():
                raise RefusedError(f"The batch {self.name} exists. Resume it, or give this one another name.")
            self.write(job, [Row(number, item) for number, item in enumerate(items, 1)])
            self._launch(lock, store)

    def resume(self, store: Path) -> None:
        self.read()
        with self._exclusive_lock() as lock:
            rows = self.read()[1]
            # An item can outlive a runner that was killed, and must not run twice at once.
            if any(row.status == "running" for row in rows):
                self._signal(signal.SIGKILL)
            if any(row.status != "done" for row in rows):
                self._launch(lock, store)

    def stop(self) -> None:
        interrupted = any(row.status == "running" for row in self.read()[1])
        if interrupted or self._is_running():
            self._signal(signal.SIGTERM)
        if not wait_until(lambda: not self._is_running(), 10):
            self._signal(signal.SIGKILL)
        if not wait_until(lambda: not self._is_running(), 5):
            raise RollbackError(f"The runner of {self.name} cannot be stopped from here. End its process yourself.")

    def wait(self) -> None:
        wait_until(lambda: not self._is_running(), float("inf"))

    def _signal(self, number: int) -> None:
        """Send a signal to the runner's process group.

        The runner, or an item that has outlived it, has the pid file open.
        """
        recorded = self._pid()
        if recorded is None:
            return
        pids = list(processes_writing(self.pid_file))
        if not pids and self._pid():
            raise RollbackError(f"The batch {self.name} runs where it cannot be seen from here. Stop it there.")
        for pid in pids:
            with suppress(ProcessLookupError):
                if os.getpgid(pid) == recorded:
                    os.killpg(recorded, number)
                    return

    @contextmanager
    def _exclusive_lock(self) -> Iterator[int]:
        with self._folder() as descriptor:
            # Whoever asks for the status holds the lock too, for an instant.
            if not wait_until(lambda: try_lock(descriptor), 0.3):
                raise RefusedError(
                    f"The batch {self.name} is running. `rollback-hooks batch stop {self.name}` ends it."
                )
            yield descriptor

    def _launch(self, lock: int, store: Path) -> None:
        """Start the runner. It inherits the lock, so there is no moment at which another could take it."""
        command = [sys.executable, "-EPm", "rollback_hooks.ops.batch", str(self.root), self.name, str(store), str(lock)]
        with open(self.log("runner"), "ab") as log:
            code = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=[lock])
        if code:
            raise RollbackError(f"The runner did not start. {self.log('runner')} says why.")
