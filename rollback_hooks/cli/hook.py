"""`hook HOST`: one event on standard input, the host's reply on standard output."""

import argparse
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import NoReturn

from rollback_hooks import config
from rollback_hooks.base.errors import UsageError, WorkspaceError, describe
from rollback_hooks.base.strings import printable
from rollback_hooks.events import Outcome
from rollback_hooks.hosts import dispatch
from rollback_hooks.library.roots import root_of_event
from rollback_hooks.registry import Registry


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. Usage: rollback-hooks hook HOST < EVENT")


def main() -> None:
    parser = _Parser(add_help=False)
    parser.add_argument("host")
    parser.add_argument("--cwd", type=Path)
    parser.add_argument("--store", type=Path)
    try:
        options, _ = parser.parse_known_args(sys.argv[2:])
    except UsageError as error:
        _leave(1, describe(error))
    run(options.host, options.cwd, options.store)


def run(name: str, cwd: Path | None, store: Path | None) -> NoReturn:
    try:
        reply, complaint = _answer(name, cwd, store)
        sys.stdout.buffer.write(reply)
    except Exception as error:
        # Every host takes exit code 1 as a warning, and lets the tool run.
        _leave(1, describe(error))
    _leave(0, complaint)


def _leave(code: int, complaint: str | None) -> NoReturn:
    if complaint:
        print(f"rollback-hooks: {printable(complaint)}", file=sys.stderr)
    sys.stdout.flush()
    sys.stderr.flush()
    # Work that has missed its deadline must not hold up the agent. The store is safe against any exit.
    os._exit(code)


def _answer(name: str, cwd: Path | None, store: Path | None) -> tuple[bytes, str | None]:
    started, settings = time.time(), config.load(None).config
    registry = Registry(settings.plugins.disable)
    host = registry.host(name)
    content = sys.stdin.buffer.read(settings.max_payload + 1)
    try:
        request = dispatch.parse(host, content, os.environ, settings)
        if request is None:
            return b"", None
        event = request.event.model_copy(update={"cwd": str(cwd.absolute())}) if cwd else request.event
        root = root_of_event(event)
    except Exception as error:
        return dispatch.word(host, "before_tool", {}, Outcome(faults=[describe(error)]), settings), describe(error)
    if settings.leaves_alone(root):
        return b"", None
    try:
        workspace, standing = dispatch.open_workspace(root, store, registry)
    except WorkspaceError as error:
        return dispatch.word(host, event.kind, request.payload, dispatch.refusal(error, event), settings), None
    expires = started + workspace.config.deadline
    timed = event.model_copy(update={"expires": expires})
    outcome = _within(expires, lambda: dispatch.handle(workspace, timed, standing))
    return dispatch.word(host, event.kind, request.payload, outcome, workspace.config), None


def _within(expires: float, work: Callable[[], Outcome]) -> Outcome:
    future: Future[Outcome] = Future()
    threading.Thread(target=lambda: future.set_result(work()), daemon=True).start()
    try:
        return future.result(expires - time.time())
    except TimeoutError:
        return Outcome(faults=["The checkpoint was not ready in time. It goes on from there at the next call."])
