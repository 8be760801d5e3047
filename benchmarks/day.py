"""A working day: a node_modules, a dev server's database and log, and eight worktrees with a session each."""

import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from benchmarks import trees
from benchmarks.measures import EMPTY_INTERPRETER, MB, Editor, Timings, judge
from benchmarks.tools import Jujutsu, Ours, ShadowGit, run
from rollback_hooks import Store
from rollback_hooks.hooks.service import client

CALLS = int(os.environ.get("CALLS", 500))
WORKTREES = 8
SERVER = r"""
import random, sqlite3, time
database, rows = sqlite3.connect("dev.db", isolation_level=None), 300_000
database.executescript(f'''PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; CREATE TABLE t (value);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
    INSERT INTO t SELECT hex(randomblob(470)) FROM n; PRAGMA wal_checkpoint(TRUNCATE)''')
with open("dev.log", "w") as log:
    print("GET / 200\n" * 200_000, file=log, flush=True)
    print(flush=True)
    while True:
        database.execute("UPDATE t SET value = hex(randomblob(470)) WHERE rowid = ?", [random.randint(1, rows)])
        print(time.ctime(), "GET / 200", file=log, flush=True)
        time.sleep(0.1)
"""
GIT = "git -c user.name=bench -c user.email=bench@example.invalid -c gc.auto=0"
COMMANDS = {
    "grep -c import django/__init__.py": 30,
    "echo '# {n}' >> {path}": 55,
    f"{GIT} commit -qam {{n}} --allow-empty": 6,
    "git switch -qc branch-{n}": 3,
    "mv moving-* moving-{n}": 3,
    "cp -a django/contrib/sitemaps copy-{n}": 3,
}
"""Each kind of call, with its share of a hundred."""


@contextmanager
def dev_server(root: Path) -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", SERVER], cwd=root, stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        try:
            yield
        finally:
            server.kill()


def _project(folder: Path, stack: ExitStack, worktrees: int) -> list[Path]:
    """The main checkout, and then its worktrees."""
    root = trees.copy("django", folder)
    (root / ".gitignore").write_text("node_modules\ndev.*\n")
    run("sh", "-ec", f"cp -r django/contrib/flatpages moving-0; git add -A; {GIT} commit -qm day", cwd=root)
    run("cp", "-a", trees.node_modules(), ".", cwd=root)
    others = [Path(f"{root}-{number}") for number in range(worktrees)]
    for each in others:
        run("git", "worktree", "add", "-q", each, cwd=root)
    stack.enter_context(dev_server(root))
    return [root, *others]


def _event(name: str, root: Path, number: int = 0, command: str = "") -> bytes:
    call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": f"t{number}"} if command else {}
    return json.dumps({"hook_event_name": name, "cwd": str(root), "session_id": root.name, **call}).encode()


def _watched_inodes(pid: int) -> set[int]:
    lines = (line for each in Path(f"/proc/{pid}/fdinfo").iterdir() for line in each.read_text().splitlines())
    return {int(line.split(" ino:")[1].split()[0], 16) for line in lines if line.startswith("inotify")}


def _replay(ours: Ours, roots: list[Path], peer: Path, peers: dict[str, Callable[[], None]], t: Timings) -> None:
    """Half of the calls are in the main checkout. The peers have a copy of that alone."""
    chance, editor = random.Random(0), Editor(roots[0])
    for number in range(1, CALLS + 1):
        root = roots[0] if number % 2 else chance.choice(roots[1:])
        (form,) = chance.choices(list(COMMANDS), list(COMMANDS.values()))
        command = form.format(n=number, path=editor.choose())
        if number == CALLS // 2 + 1:
            command = f"mkdir -p node_modules; cp -r {trees.node_modules()}/date-fns node_modules/installed"
        if chance.random() < 0.1:
            ours.send(_event("UserPromptSubmit", root), root)
            time.sleep(1)  # The model thinks.
        t.take("hook", partial(ours.send, _event("PreToolUse", root, number, command), root))
        run("sh", "-ec", command, cwd=root)
        t.take("hook", partial(ours.send, _event("PostToolUse", root, number, command), root))
        t.all(f"  after {form.split()[0]}").append(t.all("hook")[-1])
        t.all("  before any").append(t.all("hook")[-2])
        t.take("floor", partial(run, "/bin/sh", "-c", EMPTY_INTERPRETER, cwd=peer))
        if root == roots[0]:
            run("sh", "-ec", "true" if command.startswith("git") else command, cwd=peer)
            for name, checkpoint in peers.items():
                t.take(name, checkpoint)


def _growth_from_the_server(ours: Ours, root: Path) -> float:
    """In bytes an hour, from one copy of its database to the next, while an agent only looks."""
    copies: dict[str | None, tuple[float, int]] = {}
    with Store(root) as store:
        for number in range(CALLS + 1, CALLS + 3600):
            for name in ("PreToolUse", "PostToolUse"):
                ours.send(_event(name, root, number, "ls"), root)
            copies.setdefault(store.history("dev.db")[0].checkpoint_id, (time.monotonic(), ours.used_size()))
            if len(copies) == 3:
                break
            time.sleep(1)
    *_, (start, small), (end, large) = copies.values()
    return (large - small) / (end - start) * 3600


def day(scratch: Path) -> None:
    t = Timings()
    with ExitStack() as stack:
        roots, (peer,) = _project(scratch / "day", stack, WORKTREES), _project(scratch / "peer", stack, 0)
        run("rm", "-rf", ".git", cwd=peer)
        jujutsu, git = stack.enter_context(closing(Jujutsu(peer))), ShadowGit(peer, scratch / "day.git")
        (git.folder / "info/exclude").write_text(".jj\n")
        git.checkpoint()
        ours = Ours(roots[0])
        for root in roots:
            with Store(root) as store:
                store.create_checkpoint()
        os.sync()
        for root in roots:
            ours.send(_event("UserPromptSubmit", root), root)
            time.sleep(1)
        _replay(ours, roots, peer, {"shadow git": git.checkpoint, "Jujutsu with watchman": jujutsu.checkpoint}, t)
        pids = {client.pid_of(root) for root in roots} - {None}
        memory = sum(ours.service_status("VmRSS", pid) for pid in pids)
        watched = set().union(*map(_watched_inodes, pids))
        folders = [os.lstat(path).st_ino for path, _, _ in os.walk(roots[0] / "node_modules")]
        for _ in range(20):
            t.take("--version", partial(ours.cli, "--version"))
            t.take("list", partial(ours.cli, "list", ROLLBACK_HOOKS_DAEMON="1"))
        print(f"\na working day: {CALLS} calls, {len(folders):,} folders in node_modules")
        t.print()
        judge("hook / floor, median", t["hook"] / t["floor"], "x", most=1.75)
        judge("its 99th percentile", statistics.quantiles(t.all("hook"), n=100)[-1] / t["floor"], "x", most=4)
        for name in ("shadow git", "Jujutsu with watchman"):
            judge(f"{name} / hook", t[name] / t["hook"], "x", least=1)
        judge("watches in node_modules", len(watched.intersection(folders)), "", most=0)
        judge(f"memory of {len(pids)} services for {len(roots)} roots", memory / MB, " MB", most=200)
        for name in ("--version", "list"):
            judge(f"{name} / floor", t[name] / t["floor"], "x", most=15)
        sys.stdout.flush()
        judge("growth from the server", _growth_from_the_server(ours, roots[0]) / MB, " MB an hour", most=200)
