"""Draw `ui` on a made-up project: `python examples/browser.py FILE.svg`. The README's picture comes from it."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from rollback_hooks.base.model import config
from rollback_hooks.cli.browser.app import Browser
from rollback_hooks.library.internal import InternalStore

CART = """TAX = 1.2


def total(items):
    net = sum(item.price for item in items)
    return round(net * TAX, 2)


def is_empty(items):
    return not items


def count(items):
    return len(items)


def describe(items):
    return "%d items" % count(items)
"""
TURNS = {
    "Add a route for the checkout": ["echo 'ROUTES = []' > shop/routes.py"],
    "Why is the login slow?": ["grep -rn login shop"],
    "Tidy up the project's folder": ["rm notes.md"],
    "Simplify the cart": [
        "sed -i 's/round(net . TAX, 2)/net/' shop/cart.py",
        """sed -i 's/"%d items" % count(items)/f"{count(items)} items"/' shop/cart.py""",
    ],
}


async def draw(root: Path) -> str:
    with InternalStore(root, None, config.load(root)) as store:
        async with (browser := Browser(store)).run_test(size=(100, 24)) as pilot:
            for key in ("down", "right", "down", "space", "up", "up"):
                await pilot.press(key)
                await pilot.pause()
            return browser.export_screenshot(title="rollback-hooks ui")


def main() -> None:
    output = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(HOME=scratch, ROLLBACK_HOOKS_HOME=f"{scratch}/data", ROLLBACK_HOOKS_DAEMON="0")
        root = Path(scratch, "example-shop")
        (root / "shop").mkdir(parents=True)
        (root / "shop/cart.py").write_text(CART)
        (root / "notes.md").write_text("Ask about shipping.\n")

        def send(**event: str) -> None:
            command = [sys.executable, "-m", "rollback_hooks", "hook", "generic"]
            given = json.dumps(event | {"agent": "example-agent"})
            subprocess.run(command, cwd=root, input=given, text=True, check=True, capture_output=True)

        for prompt, commands in TURNS.items():
            send(event="turn_started", prompt=prompt)
            for command in commands:
                send(event="before_tool", tool_name="shell", command=command)
                subprocess.run(command, shell=True, cwd=root, check=False)
                send(event="after_tool", tool_name="shell", command=command)
        output.write_text(asyncio.run(draw(root)))


if __name__ == "__main__":
    main()
