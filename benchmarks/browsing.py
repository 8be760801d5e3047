"""How long `ui` takes to show the last turn's diff, on a short history and a long one."""

import os
import pty
import subprocess
import termios
from functools import partial
from pathlib import Path

from benchmarks import trees
from benchmarks.measures import SLOW_ROUNDS, Editor, Timings, judge
from benchmarks.tools import COMMAND, Ours

_CALLS_IN_A_TURN = 10


def _open_the_browser(root: Path) -> None:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    with subprocess.Popen([COMMAND, "ui"], cwd=root, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        seen = b""
        while b"@@ -" not in seen:
            seen += os.read(ours, 65536)
        process.kill()
    os.close(ours)


def browsing(scratch: Path) -> None:
    t, tools = Timings(), {}
    for count in (10, 10_000):
        ours = tools[count] = Ours(trees.copy("django", scratch / f"browsing-{count}"))
        editor = Editor(ours.root)
        ours.hook("UserPromptSubmit")
        for number in range(count):
            if number % _CALLS_IN_A_TURN == 0:
                ours.over_the_socket("UserPromptSubmit")
            ours.over_the_socket("PreToolUse")
            editor.edit(ours.root)
            ours.over_the_socket()
    for _ in range(SLOW_ROUNDS):
        for count, ours in tools.items():
            t.take(f"ui, {count} calls", partial(_open_the_browser, ours.root))
            t.take(f"turns, {count} calls", partial(ours.cli, "turns"))
    print("\nbrowsing, on the Django tree")
    t.print()
    for what in ("ui", "turns"):
        judge(f"{what}, 10,000 calls / 10", t[f"{what}, 10000 calls"] / t[f"{what}, 10 calls"], "x", most=2)
