"""Run any command as one tool call, with checkpoints before, during and after it."""

import json
import os
import secrets
import shlex
import signal
import subprocess
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.errors import RefusedError, describe
from rollback_hooks.base.model.events import Event, EventKind, Outcome
from rollback_hooks.base.system.locations import Root
from rollback_hooks.hooks.pipeline.handling import Pipeline, Request
from rollback_hooks.hooks.pipeline.runners import ThreadRunner
from rollback_hooks.hooks.service.workers import Worker
from rollback_hooks.library.internal import InternalStore
from rollback_hooks.library.registry import Registry
from rollback_hooks.workspace.background import wait_for_copies
from rollback_hooks.workspace.workspace import Workspace

_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_THE_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)

Warn = Callable[[str], object]


class _WrapperRunner(ThreadRunner):
    def __init__(self, registry: Registry, worker: Worker) -> None:
        super().__init__(registry, worker.store.path)
        self._worker = worker

    def open_store(self, root: Root) -> InternalStore:
        return self._worker.store if root == self._worker.store.core.address else super().open_store(root)

    def start(self, root: Root, work: Callable[[], None]) -> Future[None]:
        return self._worker.submit(work) if root == self._worker.store.core.address else super().start(root, work)

    def agent_pid(self, event: Event, program: str | None) -> int | None:
        return os.getpid()

    def finish(self, event: Event, outcome: Outcome, *, has_failed: bool) -> None:
        self.close()


def run_protected(workspace: Workspace, command: list[str], cwd: Path, agent: str, warn: Warn) -> int:
    """Run the command with checkpoints, and return what `run_plainly` does.

    This watches the files itself, so it needs no service.
    """
    pipeline = Pipeline(workspace.config)
    if workspace.config.leaves_alone(workspace.root):
        # Asking for this command to be protected outranks that setting.
        pipeline = Pipeline(workspace.config.model_copy(update={"leave_alone": ()}))
    worker, session = Worker(workspace.root, workspace.folder, pipeline.registry), f"run-{secrets.token_hex(4)}"
    fields = {
        "agent": agent,
        "cwd": str(cwd),
        "launched_in": str(workspace.root),
        "session_id": session,
        "call_id": session,
    }
    call = {"tool_name": "run", "command": shlex.join(command), "chosen_by_model": False}
    already_said = set(workspace.lasting_warnings())  # The command line reports these itself.

    def send(kind: EventKind) -> None:
        request = Request("generic", json.dumps({"event": kind} | fields | call).encode(), {})
        outcome = pipeline.handle(request, _WrapperRunner(pipeline.registry, worker)).outcome
        reasons_to_stop = outcome.denials + (outcome.faults if workspace.config.on_error == "block" else [])
        if reasons_to_stop and kind == "before_tool":
            raise RefusedError(f"The command was not run: {' '.join(dict.fromkeys(reasons_to_stop))}")
        faults = [f"This command is not protected: {fault}" for fault in outcome.faults]
        for warning in outcome.warnings + outcome.denials + faults:
            if warning not in already_said:
                already_said.add(warning)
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
        worker.stop(workspace.config.deadline)
        wait_for_copies(workspace.folder)


def run_plainly(command: list[str], cwd: Path, warn: Warn) -> int:
    """Run the command, and return its exit code, or minus the signal that ended it.

    The command shares our terminal and gets our signals.
    """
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
