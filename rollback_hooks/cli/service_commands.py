"""Run a reading command inside the service, which has already imported all that it needs."""

import io
import json
import os
from pathlib import Path
from typing import Any

import typer

from rollback_hooks.base.system import locations
from rollback_hooks.cli.app import assemble
from rollback_hooks.cli.context import Shell
from rollback_hooks.cli.service_client import COMMANDS, VARIABLES


class _Capture(io.BytesIO):
    """A stream that adds what is written to `pieces`, so that the order between two streams is kept."""

    def __init__(self, name: str, pieces: list[tuple[str, str]], *, is_a_terminal: bool) -> None:
        super().__init__()
        self._name, self._pieces, self._is_a_terminal = name, pieces, is_a_terminal

    def isatty(self) -> bool:
        return self._is_a_terminal

    def write(self, data: Any) -> int:
        self._pieces.append((self._name, bytes(data).decode(errors="surrogateescape")))
        return len(data)


def answer(body: bytes) -> bytes | None:
    """Return the command's output as JSON, or None if the caller has to run it, as it does to report any failure."""
    request = json.loads(body)
    arguments, cwd = request["arguments"], Path(request["cwd"])
    has_our_variables = request["variables"] == [os.environ.get(name) for name in VARIABLES]
    # In a nested repository, the caller's own variables tell which workspace is meant.
    if (
        arguments[0] not in COMMANDS
        or not has_our_variables
        or any(locations.enclosing_workspaces(locations.find_root(cwd)))
    ):
        return None
    pieces: list[tuple[str, str]] = []
    out, err = (
        io.TextIOWrapper(
            _Capture(name, pieces, is_a_terminal=is_a_terminal), "utf-8", "backslashreplace", write_through=True
        )
        for name, is_a_terminal in zip(("stdout", "stderr"), request["terminals"], strict=True)
    )
    shell = Shell(cwd, out=out, err=err, wants_colour=request["wants_colour"])
    shell.page = lambda text: pieces.append(("pager", text))
    shell.disable_progress_bar()
    try:
        with shell.cleanup:
            code = typer.main.get_command(assemble(arguments[0])).main(arguments, obj=shell, standalone_mode=False)
    except Exception:
        return None
    return None if code else json.dumps(pieces).encode()
