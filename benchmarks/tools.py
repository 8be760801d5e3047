"""The tools under test. Each method takes one checkpoint, as its users would."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from rollback_hooks.base.system import locations
from rollback_hooks.hooks.service import client
from rollback_hooks.workspace.store import StoreTables

COMMAND = str(Path(sys.executable).with_name("rollback-hooks"))


def run(*command: str | Path, cwd: Path, given: bytes = b"", **variables: str) -> bytes:
    environment = os.environ | variables if variables else None
    return subprocess.run(command, cwd=cwd, input=given, env=environment, capture_output=True, check=True).stdout


def cost_of_command(root: Path, arguments: list[str], given: bytes) -> tuple[float, float]:
    """Seconds and peak memory. A small process in between measures it: a child starts with its parent's peak."""
    meter = "import resource as r, subprocess as s, sys; s.check_output(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss)"
    started = time.perf_counter()
    peak = run(sys.executable, "-Ic", meter, COMMAND, *arguments, cwd=root, given=given, ROLLBACK_HOOKS_DAEMON="0")
    return time.perf_counter() - started, int(peak)


def disk_use(folder: Path) -> int:
    return sum(
        path.lstat().st_blocks * 512 for path in folder.rglob("*") if path.lstat().st_nlink == 1 or path.is_dir()
    )


class ShadowGit:
    """What most agents build on: a second git folder for the same files."""

    def __init__(self, root: Path, folder: Path) -> None:
        self.root, self.folder = root, folder
        self._git = ["git", f"--git-dir={folder}", f"--work-tree={root}", "-c", "core.untrackedCache=true"]
        self.reset()

    def reset(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        run(*self._git, "init", cwd=self.root)

    def checkpoint(self) -> None:
        run(*self._git, "add", "-A", cwd=self.root)
        run(*self._git, "write-tree", cwd=self.root)


class Jujutsu:
    """The fastest peer, with watchman to spare it the scan."""

    def __init__(self, root: Path) -> None:
        self.root = root
        # A watchman of the benchmark's own, so that the user's is neither used nor stopped.
        os.environ["WATCHMAN_SOCK"] = socket = f"{root}.sock"
        files = [f"--{kind}={root}.{kind}" for kind in ("statefile", "logfile", "pidfile")]
        self._watchman = subprocess.Popen(["watchman", "--foreground", f"--sockname={socket}", *files])
        while not os.path.exists(socket):
            assert self._watchman.poll() is None, "watchman did not start"
            time.sleep(0.05)
        run("jj", "git", "init", "--no-colocate", cwd=root)
        for setting in (("fsmonitor.backend", "watchman"), ("snapshot.max-new-file-size", "512MiB")):
            run("jj", "config", "set", "--repo", *setting, cwd=root)
        self.checkpoint()
        run("jj", "debug", "watchman", "query-clock", cwd=root)

    def checkpoint(self) -> None:
        run("jj", "debug", "snapshot", cwd=self.root)

    def close(self) -> None:
        self._watchman.terminate()
        self._watchman.wait()


def _check(reply: bytes | None) -> None:
    """A warning means that no checkpoint was taken. A lesson from the benchmark's own rollbacks is fine."""
    assert reply is not None and b"systemMessage" not in reply, reply


class Ours:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = locations.store_for(root)
        self.cli("install", "claude-code")
        entry = json.loads((root / ".claude/settings.local.json").read_text())["hooks"]["PreToolUse"][0]["hooks"][0]
        self._hook = ["/bin/sh", "-c", entry["command"]]
        self._calls = itertools.count(1)
        self._call = 0
        self._session = root.name

    def reset(self) -> None:
        self._session += "-again"
        for folder in (self.folder, locations.data_home() / "histories"):
            shutil.rmtree(folder, ignore_errors=True)

    def settled_size(self) -> int:
        """Once the last connection has closed, which empties the WAL into the database."""
        while (self.folder / "store.sqlite-wal").exists():
            time.sleep(0.1)
            self.cli("list")
        return disk_use(self.folder)

    def used_size(self) -> int:
        with closing(StoreTables(self.folder)) as store:
            return store.database.used_size()

    def cli(self, *arguments: str, **variables: str) -> bytes:
        return run(COMMAND, *arguments, cwd=self.root, **{"ROLLBACK_HOOKS_DAEMON": "0"} | variables)

    def event(self, name: str) -> bytes:
        self._call = next(self._calls) if name == "PreToolUse" else self._call
        call = {"tool_name": "Bash", "tool_input": {"command": f"edit {self._call}"}, "tool_use_id": f"t{self._call}"}
        return json.dumps(
            {"hook_event_name": name, "cwd": str(self.root), "session_id": self._session, **call}
        ).encode()

    def hook(self, name: str = "PostToolUse", **variables: str) -> None:
        _check(run(*self._hook, cwd=self.root, given=self.event(name), **variables))

    def send(self, event: bytes, folder: Path) -> None:
        _check(run(*self._hook, cwd=folder, given=event))

    def over_the_socket(self, name: str = "PostToolUse") -> None:
        _check(client.ask(self.root, {"do": "hook", "host": "claude-code"}, self.event(name)))

    def service_status(self, field: str, pid: int | None = None) -> int:
        """A figure of /proc/PID/status, in bytes."""
        lines = Path(f"/proc/{pid or client.pid_of(self.root)}/status").read_text().splitlines()
        return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(f"{field}:"))

    def service_cpu(self) -> float:
        tasks = Path(f"/proc/{client.pid_of(self.root)}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9
