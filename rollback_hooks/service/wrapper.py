"""Run any command as one tool call, with checkpoints before, during and after it."""

import os
import secrets
import shlex
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.errors import RefusedError, describe
from rollback_hooks.events import Event, EventKind
from rollback_hooks.pipeline import handling as dispatch
from rollback_hooks.service.worker import Worker
from rollback_hooks.workspace import Workspace

_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_THE_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)

Warn = Callable[[str], object]


def run_protected(workspace: Workspace, command: list[str], cwd: Path, agent: str, warn: Warn) -> int:
    """It watches by itself, so it needs no service. Returns as `run_plainly` does."""
    worker, session = Worker(workspace.root, workspace.folder), f"run-{secrets.token_hex(4)}"
    call = {"call_id": session, "tool_name": "run", "command": shlex.join(command), "chosen_by_model": False}

    said: set[str] = set()

    def send(kind: EventKind) -> None:
        fields = {"kind": kind, "agent": agent, "cwd": str(cwd), "session_id": session}
        event = Event.model_validate(fields | call)
        outcome = worker.submit(lambda: dispatch.handle(worker.store.core, event)).result()
        stops = outcome.denials + outcome.faults * (workspace.config.on_error == "block")
        if stops and kind == "before_tool":
            raise RefusedError(f"The command was not run: {' '.join(stops)}")
        faults = [f"This command is not protected: {fault}" for fault in outcome.faults]
        for warning in outcome.warnings + outcome.denials + faults:
            if warning not in said:
                said.add(warning)
                warn(warning)

    worker.start()
    try:
        send("turn_started")
        send("before_tool")
        code = run_plainly(command, cwd, warn)
        send("tool_failed" if code else "after_tool")
        return code
    finally:
        send("turn_ended")
        worker.stop()


def run_plainly(command: list[str], cwd: Path, warn: Warn) -> int:
    """The exit code, or minus the signal that ended it. The command shares our terminal and gets our signals."""
    try:
        child = subprocess.Popen(command, cwd=cwd, close_fds=False)
    except OSError as error:
        warn(describe(error))
        return 127 if isinstance(error, FileNotFoundError) else 126

    def pass_on(number: int, _: object) -> None:
        # The terminal sends a key's signal to both of us, and a second Ctrl-C means "quit" to most agents.
        if number not in _FROM_THE_KEYBOARD or not _has_the_terminal():
            child.send_signal(number)

    for number in _PASSED_ON:
        signal.signal(number, pass_on)
    return child.wait()


def _has_the_terminal() -> bool:
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
