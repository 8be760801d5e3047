"""The command line, and the only code that prints."""

import gc
import sys

import rollback_hooks
from rollback_hooks.base.system import windows
from rollback_hooks.base.system.shipped import import_the_shim


def main() -> None:
    if windows.IS_NATIVE_WINDOWS:
        sys.exit(windows.USE_WSL)
    # Imports and scans make many objects and few cycles; looking for those would take a tenth of the time.
    gc.set_threshold(200_000)
    if sys.argv[1:] == ["--version"]:
        print(f"rollback-hooks {rollback_hooks.__version__}")
        return
    # A hook must not pay for Typer's import, nor exit with its code for wrong usage, which blocks the tool.
    run = _hook if sys.argv[1:2] == ["hook"] and {"--help", "-h"}.isdisjoint(sys.argv) else _command
    try:
        run()
    finally:
        gc.freeze()  # Otherwise the interpreter would search all objects once more as it exits.


def _command() -> None:
    from rollback_hooks.cli import service_client

    if not service_client.print_answer(sys.argv[1:]):
        from rollback_hooks.cli.app import main

        main()


def _hook() -> None:
    arguments, start = sys.argv[2:], b""
    # The shim asks the service first, which saves a hook that is wired by hand from all our imports.
    if len(arguments) == 1:
        shim = import_the_shim()
        shim.answer_from_the_service(arguments, start := sys.stdin.buffer.read(shim.LARGEST))
    from rollback_hooks.cli.hook import main

    main(arguments, start)
