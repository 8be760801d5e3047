"""The waits in a large repository: its first call, an undo, and the commands that only read."""

import json
import os
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks import trees
from benchmarks.measures import EMPTY_INTERPRETER, MB, SLOW_ROUNDS, Editor, Timings, judge
from benchmarks.tools import Ours, ShadowGit, run
from rollback_hooks.hooks.service import client
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.upkeep.borrowed_files import has_borrowed

TYPING = 5
"""The seconds from the start of a session to its first prompt, where a person types one."""


def _first_turn(ours: Ours, editor: Editor) -> None:
    ours.hook("UserPromptSubmit")
    ours.hook("PreToolUse")
    editor.edit(ours.root)
    ours.hook()


def _wait_for_the_copy(ours: Ours) -> None:
    with closing(StoreTables(ours.folder)) as store:
        while has_borrowed(store):
            time.sleep(0.1)


def _start_over(ours: Ours) -> None:
    client.stop_and_wait(ours.root)
    time.sleep(3)  # Retention goes on for a moment after the copy.
    ours.reset()
    run("git", "checkout", "-q", ".", cwd=ours.root)
    run("git", "status", cwd=ours.root)
    os.sync()


def _undo(ours: Ours) -> None:
    result = json.loads(ours.cli("undo", "--turn", "--yes", "--no-fault", "--json", ROLLBACK_HOOKS_DAEMON="1"))
    assert len(result["changed"]) == 1, result


def large(scratch: Path) -> None:
    root, t = trees.copy("linux", scratch / "large"), Timings()
    ours, git, editor = Ours(root), ShadowGit(root, scratch / "large.git"), Editor(root)
    t.take("shadow git's first snapshot", git.checkpoint)
    for typing in (0, TYPING, 0, TYPING, 0):
        _start_over(ours)
        if typing:
            ours.hook("SessionStart")
            time.sleep(typing)
        t.take(
            f"first prompt and call, {f'{typing} s into the session' if typing else 'cold'}",
            partial(_first_turn, ours, editor),
        )
        t.take("the copy in the background", partial(_wait_for_the_copy, ours))
        _undo(ours)
    time.sleep(3)
    for _ in range(SLOW_ROUNDS):
        _first_turn(ours, editor)
        time.sleep(2)  # The full scan at the start of a turn.
        t.take("git status", partial(run, "git", "status", cwd=root))
        t.take("python -I -S -c pass", partial(run, "/bin/sh", "-c", EMPTY_INTERPRETER, cwd=root))
        for command in ("turns", "list", "diff"):
            t.take(command, partial(ours.cli, command, ROLLBACK_HOOKS_DAEMON="1"))
            t.take(f"{command}, service off", partial(ours.cli, command))
        t.take("undo --turn", partial(_undo, ours))
    client.stop(root)
    print("\nlarge, on the Linux tree")
    t.print()
    for start in ("cold", f"{TYPING} s into the session"):
        wait = t[f"first prompt and call, {start}"]
        judge(f"first prompt and call, {start} / git status", wait / t["git status"], "x", most=8)
        judge("shadow git's first snapshot / that", t["shadow git's first snapshot"] / wait, "x", least=10)
    judge("undo --turn / git status", t["undo --turn"] / t["git status"], "x", most=4)
    for command in ("turns", "list", "diff"):
        judge(f"{command} / bare Python", t[command] / t["python -I -S -c pass"], "x", most=15)


def larger(scratch: Path) -> None:
    """The first turn in made-up repositories of 25,000 and 250,000 committed files."""
    costs = []
    for count in (25_000, 250_000):
        (root := scratch / f"larger-{count}").mkdir()
        script = f"""import os
for n in range({count}):
    os.makedirs(folder := f'{{n // 2000}}/{{n // 20}}', exist_ok=True)
    open(f'{{folder}}/{{n}}.c', 'w').write(f'int n{{n}};\\n' * 51)"""
        run(sys.executable, "-c", script, cwd=root)
        trees.commit_all(root)
        ours, t = Ours(root), Timings()
        run("git", "status", cwd=root)
        t.take("turn", partial(_first_turn, ours, Editor(root)))
        t.take("copy", partial(_wait_for_the_copy, ours))
        costs.append((t["turn"], t["copy"], ours.service_status("VmHWM") / MB))
        _undo(ours)
        client.stop(root)
        print("\n{:,} files: first turn {:.1f} s, copy {:.1f} s, service {:.0f} MB".format(count, *costs[-1]))
    for what, small, big in zip(
        ("first prompt and call", "the copy", "the service's peak memory"), *costs, strict=True
    ):
        judge(f"{what}, 250,000 / 25,000 files", big / small, "x", most=10)
