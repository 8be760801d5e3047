"""Print a patch: exact bytes for a pipe, and coloured, paged and without control characters for a terminal."""

import os
import shutil
import subprocess
import sys

from rollback_hooks.base.strings import printable
from rollback_hooks.cli.context import Shell, paint_for

_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold", "P": "yellow"}


def print_patch(shell: Shell, patch: str, heading: str = "") -> None:
    """Print the patch. `heading` is printed only on a terminal."""
    shell.tell(lambda _: "")
    if not sys.stdout.isatty():
        sys.stdout.flush()
        sys.stdout.buffer.write(patch.encode(errors="surrogateescape"))
        return
    paint, lines = paint_for(sys.stdout), [*heading.split("\n"), ""] if heading else []
    for line in patch.split("\n")[:-1]:
        safe = printable(line.removesuffix("\r"), keep="\t")
        lines.append(paint(safe, _STYLES[line[0]]) if line[:1] in _STYLES else safe)
    _page("".join(f"{line}\n" for line in lines))


def _page(text: str) -> None:
    pager = os.environ.get("PAGER", shutil.which("less") and "less")
    if not pager or not sys.stdin.isatty() or text.count("\n") < shutil.get_terminal_size().lines:
        print(text, end="")
        return
    sys.stdout.flush()
    # As for git, PAGER is a line for a shell, and less is told to pass colours on.
    environment = {"LESS": "FRX"} | dict(os.environ)
    subprocess.run(pager, shell=True, input=text.encode(errors="backslashreplace"), env=environment, check=False)
