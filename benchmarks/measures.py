"""The measurements. Tools take turns within each round, so that all meet the same machine."""

import json
import os
import random
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks import trees
from benchmarks.tools import COMMAND, Jujutsu, Ours, ShadowGit, cost_of_command, disk_use, run
from rollback_hooks import Store
from rollback_hooks.base.model.own_files import LOG
from rollback_hooks.hooks.service import client
from rollback_hooks.hosts.settings.command_line import for_a_shell

ROUNDS = 40
SLOW_ROUNDS = 7
MB = 1e6
EMPTY_INTERPRETER = for_a_shell([sys.executable, "-I", "-S", "-c", "pass"])
"""Started through a shell, as a host starts the hook."""


class Timings:
    def __init__(self) -> None:
        self._seconds: defaultdict[str, list[float]] = defaultdict(list)

    def take(self, name: str, action: Callable[[], object]) -> None:
        time.sleep(0.05)  # Lets the watchers of all tools fall quiet.
        started = time.perf_counter()
        action()
        self._seconds[name].append(time.perf_counter() - started)

    def __getitem__(self, name: str) -> float:
        return statistics.median(self._seconds[name])

    def all(self, name: str) -> list[float]:
        return self._seconds[name]

    def print(self) -> None:
        for name, seconds in self._seconds.items():
            p95 = statistics.quantiles(seconds, n=20, method="inclusive")[-1] if seconds[1:] else seconds[0]
            print(f"  {name:<44} median {self[name] * 1e3:>9.1f} ms   p95 {p95 * 1e3:>9.1f} ms   n={len(seconds)}")


def judge(what: str, value: float, unit: str, *, most: float | None = None, least: float | None = None) -> None:
    met = (most is None or value <= most) and (least is None or value >= least)
    target = f"at most {most}" if least is None else f"at least {least}"
    print(f"  {'met   ' if met else 'MISSED'} {what}: {value:.2f}{unit} ({target})")


class Editor:
    """Appends a line to a source file chosen at random."""

    def __init__(self, root: Path) -> None:
        listed = (
            run("git", "ls-files", "-z", "*.c", "*.h", "*.py", "*.txt", ":!moving-*", cwd=root)
            .decode()
            .split("\0")[:-1]
        )
        self._paths = [path for path in listed if not (root / path).is_symlink()]
        self._chance = random.Random(0)

    def choose(self) -> str:
        return self._chance.choice(self._paths)

    def edit(self, *roots: Path) -> None:
        path = self.choose()
        for root in roots:
            with open(root / path, "a") as file:
                file.write(f"# {self._chance.random()}\n")


def one_tree(name: str, scratch: Path) -> None:
    root, linux, t = trees.copy(name, scratch / name), name == "linux", Timings()
    ours, git, editor = Ours(root), ShadowGit(root, scratch / f"{name}.git"), Editor(root)
    for _ in range(3):
        for label, tool, first in (("ours", ours, lambda: ours.cli("checkpoint")), ("shadow git", git, git.checkpoint)):
            tool.reset()
            os.sync()
            t.take(f"first checkpoint, {label}", first)
        ours.reset()
        os.sync()
        with Store(root) as store:
            t.take("first checkpoint, ours, no process started", store.create_checkpoint)
    space = disk_use(ours.folder), disk_use(git.folder)
    _without_the_service(ours, git, editor, t)
    with closing(Jujutsu(trees.copy(name, scratch / f"{name}-jj", with_git=False))) as jujutsu:
        growth = _with_the_service(ours, git, jujutsu, editor, t)

    print(f"\n{name}: first checkpoint {space[0] / MB:.0f} MB, shadow git {space[1] / MB:.0f} MB")
    t.print()
    judge("hook / bare Python", t["hook"] / t["python -I -S -c pass"], "x", most=1.5)
    judge("shadow git / hook", t["shadow git"] / t["hook"], "x", least=20 if linux else 1)
    judge("Jujutsu / hook", t["Jujutsu with watchman"] / t["hook"], "x", least=3 if linux else 1)
    for ours_first in ("ours", "ours, no process started"):
        ratio = t["first checkpoint, shadow git"] / t[f"first checkpoint, {ours_first}"]
        judge(f"first checkpoint, shadow git / {ours_first}", ratio, "x", least=3)
    judge("first checkpoint's space / shadow git's", space[0] / space[1], "x", most=0.8)
    if linux:
        judge("service off / shadow git", t["hook, service off"] / t["shadow git, beside those"], "x", most=3)
        judge("revert / shadow git", t["revert of ten files"] / t["shadow git, beside those"], "x", most=4)
        judge("growth per edit", growth / 1e3, " kB", most=16)
        _resources(ours)
    client.stop(root)


def _without_the_service(ours: Ours, git: ShadowGit, editor: Editor, t: Timings) -> None:
    for _ in range(SLOW_ROUNDS):
        ours.hook("PreToolUse", ROLLBACK_HOOKS_DAEMON="0")
        editor.edit(ours.root)
        t.take("hook, service off", lambda: ours.hook(ROLLBACK_HOOKS_DAEMON="0"))
        t.take("shadow git, beside those", git.checkpoint)
        for _ in range(10):
            editor.edit(ours.root)
        t.take("revert of ten files", lambda: ours.cli("rollback", "latest", "what", "why", "principle"))


def _with_the_service(ours: Ours, git: ShadowGit, jujutsu: Jujutsu, editor: Editor, t: Timings) -> float:
    """Returns the store's growth for each edit."""
    ours.cli("checkpoint")
    size, count = ours.settled_size(), _count(ours)
    ours.hook("UserPromptSubmit")
    for _ in range(ROUNDS):
        ours.over_the_socket("PreToolUse")
        editor.edit(ours.root, jujutsu.root)
        t.take("hook", ours.hook)
        t.take("python -I -S -c pass", lambda: run("/bin/sh", "-c", EMPTY_INTERPRETER, cwd=ours.root))
        t.take("Jujutsu with watchman", jujutsu.checkpoint)
        t.take("shadow git", git.checkpoint)
    client.stop(ours.root)
    assert _count(ours) == count + ROUNDS, "an edit was missed"
    return (ours.settled_size() - size) / ROUNDS


def _count(ours: Ours) -> int:
    with Store(ours.root) as store:
        return len(store.list_checkpoints())


def _resources(ours: Ours) -> None:
    ours.reset()
    ours.cli("daemon", "start", ROLLBACK_HOOKS_DAEMON="1")
    while not _count(ours):
        time.sleep(1)
    ours.over_the_socket("UserPromptSubmit")
    ours.over_the_socket("PreToolUse")
    peak, resident = ours.service_status("VmHWM"), ours.service_status("VmRSS")
    judge("service memory, peak with a first checkpoint", peak / MB, " MB", most=150)
    Path(f"/proc/{client.pid_of(ours.root)}/clear_refs").write_text("5")
    with open(ours.root / "large.data", "wb") as file:
        file.writelines(os.urandom(1_000_000) for _ in range(400))
    ours.over_the_socket()
    judge("a 400 MB file adds", (ours.service_status("VmHWM") - resident) / MB, " MB", most=64)
    time.sleep(10)
    used = ours.service_cpu()
    time.sleep(10)
    judge("CPU in ten idle seconds", (ours.service_cpu() - used) * 1e3, " ms", most=10)


def _write_log(root: Path, count: int) -> None:
    summary = 'broke → a cause → Rolled back to abc. Tests "rule'
    entries = (
        f'{n}. 🟢 **broke** (2026-01-01) — {summary} {n % 50}".\n   - Paths: `gone/{n}.py`. Lost: `gone/{n}.py`\n'
        for n in range(count)
    )
    (root / LOG).parent.mkdir(parents=True)
    (root / LOG).write_text("".join(entries))


def long_history(scratch: Path) -> None:
    t, tools = Timings(), {}
    for count in (1_000, 10_000):
        ours = Ours(trees.copy("django", scratch / f"history-{count}"))
        tools[count] = ours, Editor(ours.root)
        _write_log(ours.root, 1000)
        ours.hook("UserPromptSubmit")
        for _ in range(count):
            ours.over_the_socket("PreToolUse")
            tools[count][1].edit(ours.root)
            ours.over_the_socket()
    for _ in range(ROUNDS):
        t.take("python -I -S -c pass", lambda: run("/bin/sh", "-c", EMPTY_INTERPRETER, cwd=scratch))
        for count, (ours, editor) in tools.items():
            t.take(f"hook before a tool, {count} checkpoints", lambda ours=ours: ours.hook("PreToolUse"))
            editor.edit(ours.root)
            t.take(f"hook, {count} checkpoints", ours.hook)
            t.take(f"list, {count} checkpoints", lambda ours=ours: ours.cli("list"))
    print("\nhistory, on the Django tree, with 1,000 entries in the regression log")
    t.print()
    for what in ("hook", "hook before a tool"):
        judge(f"{what} / bare Python", t[f"{what}, 1000 checkpoints"] / t["python -I -S -c pass"], "x", most=1.5)
    for what in ("hook", "list"):
        ratio = t[f"{what}, 10000 checkpoints"] / t[f"{what}, 1000 checkpoints"]
        judge(f"{what}, 10,000 checkpoints / 1,000", ratio, "x", most=1.5)


def scaling(scratch: Path) -> None:
    """Ten times the input should cost at most ten times the time and the memory."""

    def files(root: Path, count: int) -> tuple[list[str], bytes]:
        for number in range(count):
            (folder := root / str(number // 50)).mkdir(exist_ok=True)
            (folder / str(number)).write_text(f"{number}\n" * 200)
        return ["checkpoint"], b""

    def one_file(root: Path, size: int) -> tuple[list[str], bytes]:
        with open(root / "file", "wb") as file:
            file.writelines(os.urandom(1_000_000) for _ in range(size))
        return ["checkpoint"], b""

    def payload(root: Path, size: int) -> tuple[list[str], bytes]:
        event = {"event": "before_tool", "paths": ["a"], "content": "x" * size * 1_000_000}
        return ["hook", "generic"], json.dumps(event).encode()

    def entries(root: Path, count: int) -> tuple[list[str], bytes]:
        _write_log(root, count)
        return ["report"], b""

    def undo(root: Path, script: str) -> tuple[list[str], bytes]:
        for event in ("before_tool", "after_tool"):
            call = json.dumps({"event": event, "command": "sh generate.sh"}).encode()
            run(COMMAND, "hook", "generic", cwd=root, given=call, ROLLBACK_HOOKS_DAEMON="0")
            if event == "before_tool":
                run(sys.executable, "-c", f"import os\n{script}", cwd=root)
        return ["undo", "--turn", "--yes"], b""

    def flat(root: Path, count: int) -> tuple[list[str], bytes]:
        return undo(root, f"os.mkdir('new')\nfor n in range({count}): open(f'new/{{n}}', 'w').write(str(n))")

    def nested(root: Path, count: int) -> tuple[list[str], bytes]:
        return undo(root, f"for n in range({count}): os.mkdir('d'); os.chdir('d'); open('f', 'w').write(str(n))")

    print("\nscaling")
    for what, make, usual in (
        ("files in a first checkpoint", files, 10_000),
        ("MB in one file", one_file, 50),
        ("MB in a hook's payload", payload, 6),
        ("entries in a report", entries, 1_000),
        ("new files in one folder, undone", flat, 3_000),
        ("nested folders, undone", nested, 110),
    ):
        costs = []
        for amount in (usual, usual * 10):
            (root := scratch / f"{make.__name__}-{amount}").mkdir()
            costs.append(cost_of_command(root, *make(root, amount)))
        for unit, small, large in zip(("time", "peak memory"), *costs, strict=True):
            judge(f"{unit}, {usual * 10:,} / {usual:,} {what}", large / small, "x", most=12 if "undone" in what else 10)
