"""A hook on 40,000 files with each source of file events: inotify, watchdog's observer as on macOS, and none."""

from functools import partial
from pathlib import Path

from benchmarks.measures import EMPTY_INTERPRETER, ROUNDS, Editor, Timings, judge
from benchmarks.tools import Ours, run
from rollback_hooks.hooks.service import client

FILES = 40_000
SOURCES = {"inotify": "auto", "the observer": "observer", "no events": "full"}


def _project(root: Path, scan: str) -> Ours:
    for number in range(FILES):
        (folder := root / f"part{number // 2000}/module{number // 20}").mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.py").write_text(f"number = {number}\n")
    (root / ".rollback").mkdir()
    (root / ".rollback/hooks.toml").write_text(f'[watch]\nscan = "{scan}"\n')
    commit = "git -c user.name=bench -c user.email=bench@example.invalid -c gc.auto=0 commit -qm all"
    run("sh", "-ec", f"git init -q; git add -A; {commit}; git gc -q", cwd=root)
    ours = Ours(root)
    ours.cli("checkpoint")
    ours.hook("SessionStart")
    ours.hook("UserPromptSubmit")
    return ours


def observer(scratch: Path) -> None:
    t, projects = Timings(), {name: _project(scratch / f"events-{scan}", scan) for name, scan in SOURCES.items()}
    editor = Editor(projects["inotify"].root)
    for number in range(ROUNDS + 1):
        timings = t if number else Timings()
        for name, ours in projects.items():
            timings.take(f"before a call, {name}", partial(ours.hook, "PreToolUse"))
            editor.edit(ours.root)
            timings.take(f"after it, {name}", ours.hook)
        timings.take("python -I -S -c pass", partial(run, "/bin/sh", "-c", EMPTY_INTERPRETER, cwd=scratch))
    assert client.status(projects["the observer"].root)["full_scans"] is None
    for ours in projects.values():
        client.stop(ours.root)
    print(f"\nobserver, on {FILES:,} files")
    t.print()
    for when in ("before a call", "after it"):
        judge(f"{when}, the observer / inotify", t[f"{when}, the observer"] / t[f"{when}, inotify"], "x", most=2)
