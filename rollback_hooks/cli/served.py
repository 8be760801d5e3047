"""Run a reading command inside the service, which has already imported all that it needs."""

import io
import json
import os
from pathlib import Path

import typer

from rollback_hooks.base.system import locations
from rollback_hooks.cli.app import assemble
from rollback_hooks.cli.context import Shell
from rollback_hooks.cli.from_the_service import COMMANDS, VARIABLES


class _Capture(io.TextIOWrapper):
    def __init__(self, *, is_a_terminal: bool) -> None:
        self._bytes = io.BytesIO()
        super().__init__(self._bytes, encoding="utf-8", errors="backslashreplace", write_through=True)
        self._is_a_terminal = is_a_terminal

    def isatty(self) -> bool:
        return self._is_a_terminal

    def text(self) -> str:
        return self._bytes.getvalue().decode(errors="surrogateescape")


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
    out, err = (_Capture(is_a_terminal=is_a_terminal) for is_a_terminal in request["terminals"])
    paged: list[str] = []
    shell = Shell(cwd, out=out, err=err, wants_colour=request["wants_colour"], page=paged.append)
    shell.disable_progress_bar()
    try:
        with shell.cleanup:
            code = typer.main.get_command(assemble(arguments[0])).main(arguments, obj=shell, standalone_mode=False)
    except Exception:
        return None
    return None if code else json.dumps({"out": out.text(), "err": err.text(), "paged": "".join(paged)}).encode()
