"""The command line, and the only code that prints."""

import gc
import sys


def main() -> None:
    # Imports and scans make many objects and few cycles; looking for those would take a tenth of the time.
    gc.set_threshold(200_000)
    # A hook must not pay for Typer's import, nor exit with its code for wrong usage, which blocks the tool.
    if sys.argv[1:2] == ["hook"] and "--help" not in sys.argv:
        from rollback_hooks.cli.hook import main as run
    else:
        from rollback_hooks.cli.app import main as run
    try:
        run()
    finally:
        gc.freeze()  # Or the interpreter would search it all once more on its way out.
