"""`python -m rollback_hooks.ops.batch ROOT NAME STORE LOCK`: the detached runner. `Batch` starts it, with the lock."""

import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rollback_hooks.base.errors import RollbackError, describe
from rollback_hooks.base.system import git, gitdir
from rollback_hooks.base.system.files import stamp, try_lock
from rollback_hooks.base.system.ownership import hand_over_at_exit, make_folders
from rollback_hooks.base.system.processes import detach, wait_until
from rollback_hooks.library.store import Store
from rollback_hooks.ops.batch.control import Batch


class BatchRunner:
    def __init__(self, batch: Batch, store: Path, lock: int) -> None:
        self._batch = batch
        self._store = store
        self._lock = lock
        self._pid_lock = self._write_pid_file()
        self._job, self._rows = batch.read()
        self._written = stamp(batch.manifest)
        self._stopping = False
        self._saved_at = time.monotonic()
        self._unsaved = 0

    def _write_pid_file(self) -> int:
        hand_over_at_exit(self._batch.folder)
        self._batch.log("runner")
        self._batch.pid_file.unlink(missing_ok=True)  # What an earlier item left running may still hold the old one.
        descriptor = os.open(self._batch.pid_file, os.O_WRONLY | os.O_CREAT, 0o600)
        os.write(descriptor, b"%d\n" % os.getpid())
        wait_until(lambda: try_lock(descriptor), 5)
        return descriptor

    def _recreate_missing_files(self) -> None:
        """Recreate the folder, the lock, the pid file and the manifest if they are gone, as after `git clean`."""
        batch = self._batch
        make_folders(batch.folder)
        if not os.path.samestat(os.fstat(self._lock), batch.folder.stat()):
            self._lock = os.open(batch.folder, os.O_RDONLY)
            if not wait_until(lambda: try_lock(self._lock), 1):
                logging.error("Another runner has taken over")
                os.killpg(0, signal.SIGKILL)
        if not batch.pid_file.exists():
            self._pid_lock = self._write_pid_file()
        if not batch.manifest.exists():
            batch.write(self._job, self._rows)

    def stop(self, *_: object) -> None:
        """Stop after the running item. The signal goes to the whole process group, so that item has it too."""
        self._stopping = True

    def run(self) -> None:
        self._rows = [row if row.status == "done" else replace(row, status="pending") for row in self._rows]
        self._save()
        for at in [at for at, row in enumerate(self._rows) if row.status != "done"]:
            if self._stopping:
                break
            self._set(at, "running", None)
            code = self._run_item(at)
            self._set(at, "done" if code == 0 else "pending" if self._stopping else "failed", code)
            self._unsaved += 1
            if self._unsaved >= self._job.every or self._is_late():
                self._save()
        if self._unsaved:
            self._save()

    def _set(self, at: int, status: str, code: int | None) -> None:
        self._recreate_missing_files()
        self._adopt_reopened_items()
        self._rows[at] = replace(self._rows[at], status=status, exit_code=code)
        self._batch.write(self._job, self._rows)
        self._written = stamp(self._batch.manifest)

    def _adopt_reopened_items(self) -> None:
        """Keep the items that a person has set back to pending in the manifest. The next resume runs them."""
        if stamp(self._batch.manifest) != self._written:
            with suppress(RollbackError):
                pending = {(row.number, row.item): row for row in self._batch.read()[1] if row.status == "pending"}
                self._rows = [pending.get((row.number, row.item), row) for row in self._rows]

    def _is_late(self) -> bool:
        return time.monotonic() - self._saved_at >= self._job.interval

    def _run_item(self, at: int) -> int:
        row, words = self._rows[at], self._job.command
        # Only a whole argument is replaced: inside `sh -c "... {}"` the item would become code.
        command = [row.item if word == "{}" else word for word in words] if "{}" in words else [*words, row.item]
        with open(self._batch.log(f"{row.number:04}"), "ab") as log:
            try:
                folder = self._batch.root / self._job.folder
                process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, pass_fds=[self._pid_lock])
            except (OSError, ValueError) as error:
                log.write(os.fsencode(f"{describe(error)}\n"))
                return 127
        while True:
            with suppress(subprocess.TimeoutExpired):
                return process.wait(1)
            self._recreate_missing_files()
            if self._stopping:
                process.terminate()
            elif self._is_late():
                self._save()

    def _save(self) -> None:
        """Take a checkpoint, and commit the manifest if asked to.

        A failure is only logged, so that the batch goes on.
        """
        batch, done = self._batch, sum(row.status == "done" for row in self._rows)
        label, self._saved_at, self._unsaved = (
            f"batch {batch.name}: {done} of {len(self._rows)} done",
            time.monotonic(),
            0,
        )
        for step in (self._checkpoint, self._commit):
            try:
                step(label)
            except (OSError, RollbackError) as error:
                logging.error("%s: %s", label, describe(error))

    def _checkpoint(self, label: str) -> None:
        with Store(self._batch.root, self._store) as store:
            logging.info("%s: %s", label, store.create_checkpoint(label).id)

    def _commit(self, label: str) -> None:
        root = self._batch.root
        if self._job.commit and gitdir.find(root):
            git.commit_only(root, label, str(self._batch.manifest.relative_to(root)))


def main() -> None:
    ready, batch = detach(), Batch(Path(sys.argv[1]), sys.argv[2])
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    runner = BatchRunner(batch, Path(sys.argv[3]), int(sys.argv[4]))
    signal.signal(signal.SIGTERM, runner.stop)
    os.close(ready)
    runner.run()


main()
