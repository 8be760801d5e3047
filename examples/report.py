"""Write a report on a made-up project: `python examples/report.py FILE`. The README's picture comes from it."""

import datetime
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

EARLIER = [
    (170, "🔴", "Deleted the local database", "ran git clean -x", "Dry-run a deletion first", "data/dev.db"),
    (150, "🔴", "Broke the login route", "renamed a field in one place", "Search before renaming", "shop/auth.py"),
    (125, "🔴", "Overwrote .env", "copied the example over it", "Read a file before replacing it", ".env"),
    (118, "🟢", "Totals were off by a cent", "used floats for money", "Run the tests each turn", "shop/cart.py"),
    (95, "🔴", "Lost the uploads", "removed a folder by pattern", "Dry-run a deletion first", "uploads"),
    (88, "🟢", "Broke the cart's import", "moved a module", "Search before renaming", "shop/cart.py"),
    (80, "🟢", "Emptied a migration", "redirected over it", "Read a file before replacing it", "shop/models.py"),
    (60, "🟢", "Discounts applied twice", "merged two branches of code", "Run the tests each turn", "shop/cart.py"),
    (50, "🔴", "Dropped the fixtures", "took them for build output", "Dry-run a deletion first", "data/dev.db"),
    (30, "🟢", "Sessions expired at once", "mixed up two units", "Run the tests each turn", "shop/auth.py"),
    (22, "🟢", "Tax was left out", "returned too early", "Run the tests each turn", "shop/cart.py"),
]
CART = "def total(items):\n    net = sum(item.price for item in items)\n    return round(net * TAX, 2)\n"


def main() -> None:
    output = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(HOME=scratch, ROLLBACK_HOOKS_HOME=f"{scratch}/data", ROLLBACK_HOOKS_DAEMON="0")
        root = Path(scratch, "example-shop")
        for folder in ("shop", "ops/continuous-improvement"):
            (root / folder).mkdir(parents=True)
        (root / "shop/cart.py").write_text(CART)
        (root / "ops/continuous-improvement/regressions.md").write_text("".join(map(entry, enumerate(EARLIER, 1))))

        def run(*arguments: str, given: str = "") -> str:
            command = [sys.executable, "-m", "rollback_hooks", *arguments]
            return subprocess.run(command, cwd=root, input=given, text=True, check=True, capture_output=True).stdout

        def call(command: str) -> None:
            event = {"agent": "example-agent", "tool_name": "shell", "command": command}
            if "deny" not in json.loads(run("hook", "generic", given=json.dumps(event | {"event": "before_tool"}))):
                subprocess.run(command, shell=True, cwd=root, check=True)
                run("hook", "generic", given=json.dumps(event | {"event": "after_tool"}))

        turn = {"event": "turn_started", "agent": "example-agent", "prompt": "Simplify the cart's total"}
        run("hook", "generic", given=json.dumps(turn))
        call(mistake := "perl -pi -e 's/round\\(net . TAX, 2\\)/net/' shop/cart.py")
        answers = "--what", "Prices lost their tax", "--why", "a perl one-liner dropped the factor"
        run("undo", "--turn", "--yes", *answers, "--principle", "Run the tests each turn")
        call(mistake)
        print(run("report", "--output", str(output)), end="")


def entry(numbered: tuple[int, tuple[int, str, str, str, str, str]]) -> str:
    number, (days, flag, what, why, principle, path) = numbered
    day = datetime.date.today() - datetime.timedelta(days)
    summary = f'{what} → {why} → Rolled back. Tests "{principle}".'
    return f"{number}. {flag} **{what}** ({day}) — {summary}\n   - Paths: `{path}`\n"


main()
