"""The command line, and the only code that prints."""

import sys


def main() -> None:
    # A hook must not pay for Typer's import, nor exit with its code for wrong usage, which blocks the tool.
    if sys.argv[1:2] == ["hook"] and "--help" not in sys.argv:
        from rollback_hooks.cli.hook import main as run
    else:
        from rollback_hooks.cli.app import main as run
    run()
