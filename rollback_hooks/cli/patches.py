"""Print a patch: exact bytes for a pipe, and coloured, paged and without control characters for a terminal."""

from rollback_hooks.base.strings import printable
from rollback_hooks.cli.context import Shell

_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold", "P": "yellow"}


def print_patch(shell: Shell, patch: str, heading: str = "") -> None:
    """Print the patch. `heading` is printed only on a terminal."""
    shell.tell(lambda _: "")
    if not shell.out.isatty():
        shell.out.flush()
        shell.out.buffer.write(patch.encode(errors="surrogateescape"))
        return
    paint, lines = shell.paint_for(shell.out), [*heading.split("\n"), ""] if heading else []
    for line in patch.split("\n")[:-1]:
        safe = printable(line.removesuffix("\r"), keep="\t")
        lines.append(paint(safe, _STYLES[line[0]]) if line[:1] in _STYLES else safe)
    shell.page("".join(f"{line}\n" for line in lines))
