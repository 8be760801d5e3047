"""`hook HOST`: one event on standard input, the host's reply on standard output."""

import argparse
import os
import sys
from pathlib import Path
from typing import NoReturn

from rollback_hooks.base.errors import UsageError, describe
from rollback_hooks.base.strings import printable
from rollback_hooks.service.local import Hook


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. Usage: rollback-hooks hook HOST < EVENT")


def main(arguments: list[str], start: bytes) -> None:
    """`start` is what has been read of the event already."""
    parser = _Parser(add_help=False)
    parser.add_argument("host")
    parser.add_argument("--cwd", type=Path)
    parser.add_argument("--store", type=Path)
    parser.add_argument("--stalled", action="store_true")
    try:
        options, _ = parser.parse_known_args(arguments)
    except UsageError as error:
        _leave(1, describe(error))
    run(options.host, options.cwd, options.store, options.stalled, start)


def run(name: str, cwd: Path | None, store: Path | None, stalled: bool = False, start: bytes = b"") -> NoReturn:
    try:
        hook = Hook(name, cwd, store, stalled)
        answer = hook.answer(start + sys.stdin.buffer.read(hook.settings.max_payload + 1))
        sys.stdout.buffer.write(answer.reply)
    except Exception as error:
        # Every host takes exit code 1 as a warning, and lets the tool run.
        _leave(1, describe(error))
    _leave(0, answer.complaint)


def _leave(code: int, complaint: str | None) -> NoReturn:
    if complaint:
        print(f"rollback-hooks: {printable(complaint)}", file=sys.stderr)
    sys.stdout.flush()
    sys.stderr.flush()
    # Work that has missed its deadline must not hold up the agent. The store is safe against any exit.
    os._exit(code)
