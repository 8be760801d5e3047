"""The two help screens above the commands' own: a short one for a person in trouble, and the list of all commands."""

import textwrap
from typing import Any

from typer.core import TyperGroup

FIRST_SCREEN = """\
Usage: rollback-hooks [--cwd DIR] [--store DIR] [--json] [--yes] COMMAND ...

The undo button for coding agents, and their memory of what went wrong.

When something broke:
  turns              List what you asked, and what came of it.
  diff               Show what the last turn changed.
  undo --turn        Take back the last turn, and keep your own edits.
  undo --since TURN  Take back that turn and the later ones.
  restore PATH       Bring back one file or folder.
  redo               Reverse the last undo or restore.
  ui                 Browse the turns, and take back as little as one hunk.

To start:
  install            Wire your agent's hooks.
  doctor             Check that this folder is protected.

`rollback-hooks help` lists all commands.
`rollback-hooks COMMAND --help` gives a command's options and an example.
"""

_OTHER_OPTIONS = "--version prints the version, and --install-completion sets up your shell."


class TopGroup(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        formatter.write(FIRST_SCREEN)


def format_all_commands(top: TyperGroup) -> str:
    """Return a line for each command, under the heading of its group."""
    by_heading: dict[str, list[str]] = {}
    for name, command in top.commands.items():
        if not command.hidden:
            lines = by_heading.setdefault(getattr(command, "rich_help_panel", None) or "Help", [])
            summary = command.get_short_help_str(limit=200)
            lines += textwrap.wrap(summary, 79, initial_indent=f"  {name:<14} ", subsequent_indent=" " * 17)
    return "\n\n".join([*("\n".join([f"{heading}:", *lines]) for heading, lines in by_heading.items()), _OTHER_OPTIONS])
