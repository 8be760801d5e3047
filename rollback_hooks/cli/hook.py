"""`hook HOST`: one event on standard input, the host's reply on standard output."""

import argparse
import os
import sys
from pathlib import Path
from typing import NoReturn

from rollback_hooks.base.errors import UsageError, describe
from rollback_hooks.base.strings import printable
from rollback_hooks.base.system.ownership import hand_over_pending
from rollback_hooks.hooks.pipeline.handling import Pipeline, Request
from rollback_hooks.hooks.service import client
from rollback_hooks.hooks.service.local import handle_locally


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. Usage: rollback-hooks hook HOST < EVENT")


def main(arguments: list[str], start: bytes) -> None:
    """Handle one event and exit. `start` is the part of the event that has been read already."""
    parser = _Parser(add_help=False)
    parser.add_argument("host")
    parser.add_argument("--cwd", type=Path)
    parser.add_argument("--store", type=Path)
    parser.add_argument("--stalled", action="store_true")
    try:
        options, _ = parser.parse_known_args(arguments)
    except UsageError as error:
        _exit_with(1, describe(error))
    run(options.host, options.cwd, options.store, options.stalled, start)


def run(name: str, cwd: Path | None, store: Path | None, stalled: bool = False, start: bytes = b"") -> NoReturn:
    # While a plugin runs, `sys.stdout` leads to standard error, and a plugin that hangs leaves it so.
    output = sys.stdout.buffer
    try:
        pipeline = Pipeline()
        pipeline.registry.host(name)  # A wrong name is refused before we wait for input.
        content = start + sys.stdin.buffer.read(pipeline.config.max_payload + 1)
        request = Request(name, content, client.surroundings(), cwd)
        reply = handle_locally(pipeline, request, store.absolute() if store else None, service_hangs=stalled)
        output.write(reply.content)
        output.flush()
    except Exception as error:
        # Every host takes exit code 1 as a warning, and lets the tool run.
        _exit_with(1, describe(error))
    _exit_with(0, reply.outcome.faults[0] if reply.is_about_an_unreadable_event else None)


def _exit_with(code: int, message: str | None) -> NoReturn:
    if message:
        print(f"rollback-hooks: {printable(message)}", file=sys.stderr)
    sys.stderr.flush()
    hand_over_pending()
    # Work that has missed its deadline must not hold up the agent. The store is safe against any exit.
    os._exit(code)
