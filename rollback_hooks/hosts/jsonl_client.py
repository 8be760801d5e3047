"""Put questions to a host's program that speaks JSON lines."""

import json
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

_TIMEOUT = 20


def exchange(
    command: list[str],
    folder: Path,
    questions: list[dict[str, Any]],
    is_an_answer: Callable[[dict[str, Any]], bool],
    variables: Mapping[str, str] | None = None,
) -> list[dict[str, Any]] | None:
    """Return one answer for each question, or None if the program is not on the PATH or does not give them."""
    pipe, answers = subprocess.PIPE, []
    with (
        suppress(OSError, ValueError, StopIteration),
        subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | dict(variables or {}),
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
        ) as process,
    ):
        assert process.stdout is not None
        timer = threading.Timer(_TIMEOUT, _end, [process])
        timer.start()
        try:
            for question in questions:
                print(json.dumps(question), file=process.stdin, flush=True)
                answers.append(next(filter(is_an_answer, map(json.loads, process.stdout))))
        finally:
            # The program is left to end by itself, since it may be writing its own settings.
            with suppress(OSError, ValueError):
                process.communicate()
            timer.cancel()
    return answers if len(answers) == len(questions) else None


def _end(process: subprocess.Popen[str]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
