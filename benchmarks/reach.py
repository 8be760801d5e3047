"""What it costs to follow an agent into a worktree, another repository and a dotfile."""

import json
from functools import partial
from pathlib import Path

from benchmarks import trees
from benchmarks.measures import EMPTY_INTERPRETER, ROUNDS, Timings, judge
from benchmarks.tools import Ours, run
from rollback_hooks.hooks.service import client


def reach(scratch: Path) -> None:
    root, t = trees.copy("django", scratch / "reach"), Timings()
    ours, worktree = Ours(root), scratch / "reach-worktree"
    ours.cli("checkpoint")
    first = ours.settled_size()
    run("git", "worktree", "add", worktree, cwd=root)
    ours.cli("--cwd", str(worktree), "checkpoint")
    further = ours.settled_size() - first
    sibling = trees.copy("django", scratch / "reach-sibling")
    calls = {
        "in its own root": (root, root / "notes"),
        "in a worktree": (worktree, worktree / "notes"),
        "with a loose file": (root, Path.home() / ".profile"),
        "with another repository": (root, sibling / "notes"),
    }
    ours.hook("UserPromptSubmit")
    for number in range(ROUNDS + 1):
        timings = t if number else Timings()
        for name, (folder, path) in calls.items():
            call = {"tool_name": "Bash", "tool_input": {"command": f"echo {number} >> {path}"}}
            call |= {"tool_use_id": f"{name} {number}", "cwd": str(folder), "session_id": "bench"}
            for label, event in (("before", "PreToolUse"), ("after", "PostToolUse")):
                given = json.dumps(call | {"hook_event_name": event}).encode()
                timings.take(f"{label} a call {name}", partial(ours.send, given, folder))
                if label == "before":
                    path.write_text(str(number))
        timings.take("python -I -S -c pass", partial(run, "/bin/sh", "-c", EMPTY_INTERPRETER, cwd=root))
    client.stop(root)
    print("\nreach, on the Django tree")
    t.print()
    for label in ("before", "after"):
        for name in ("in its own root", "in a worktree"):
            judge(
                f"{label} a call {name} / bare Python",
                t[f"{label} a call {name}"] / t["python -I -S -c pass"],
                "x",
                most=1.5,
            )
        ratio = t[f"{label} a call with a loose file"] / t[f"{label} a call in its own root"]
        judge(f"{label} a call, with a loose file / without", ratio, "x", most=2)
        ratio = t[f"{label} a call with another repository"] / t[f"{label} a call in its own root"]
        judge(f"{label} a call, with another repository / without", ratio, "x", most=2)
    judge("a further worktree's space / the first one's", further / first, "x", most=0.1)
