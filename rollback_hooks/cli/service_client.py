"""Have a running service answer `turns`, `list` or `diff`. Our own imports would take several times as long."""

import json
import os
import sys

from rollback_hooks.base.system.shipped import import_the_shim
from rollback_hooks.cli import terminal

COMMANDS = ("turns", "list", "ls", "diff")
VARIABLES = ("HOME", "TZ", "XDG_CONFIG_HOME", "LANG", "LC_ALL", "LC_CTYPE")
"""These change what a command prints, so the service answers only if it has the same values."""
_NOT_SERVED = ("--cwd", "--store", "--help", "-h")


def print_answer(arguments: list[str]) -> bool:
    """Return whether the service has answered, and its output is printed."""
    if not arguments or arguments[0] not in COMMANDS:
        return False
    if any(argument.partition("=")[0] in _NOT_SERVED for argument in arguments) or sys.stdout.encoding != "utf-8":
        return False
    shim = import_the_shim()
    try:
        if os.environ.get("ROLLBACK_HOOKS_DAEMON") == "0" or (path := shim.find_socket(os.getcwdb())) is None:
            return False
        request = {
            "arguments": arguments,
            "cwd": os.getcwd(),
            "variables": [os.environ.get(name) for name in VARIABLES],
            "terminals": [sys.stdout.isatty(), sys.stderr.isatty()],
            "wants_colour": terminal.wants_colour(),
        }
        reply = shim.exchange(
            path, b"do=command\0python=%b\0\0%b" % (os.fsencode(sys.executable), json.dumps(request).encode())
        )
    except OSError:
        return False
    if not reply.startswith(b"R"):
        return False
    try:
        for destination, text in json.loads(reply[1:]):
            if destination == "pager":
                terminal.page(text)
            else:
                stream = sys.stdout if destination == "stdout" else sys.stderr
                stream.buffer.write(text.encode(errors="surrogateescape"))
                stream.flush()
    except BrokenPipeError:
        # The reader has seen enough, as `head` has. A proper exit would try to flush again, and complain.
        os._exit(1)
    return True
