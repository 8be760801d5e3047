"""What depends on the person's own terminal: colours, and the pager."""

import os
import shutil
import sys


def wants_colour() -> bool:
    return not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def page(text: str) -> None:
    """Print the text, through the pager if it is longer than the screen."""
    pager = os.environ.get("PAGER", shutil.which("less") and "less")
    if not pager or not sys.stdin.isatty() or text.count("\n") < shutil.get_terminal_size().lines:
        print(text, end="")
        return
    import subprocess

    sys.stdout.flush()
    # As for git, PAGER is a line for a shell, and less is told to pass colours on.
    environment = {"LESS": "FRX"} | dict(os.environ)
    subprocess.run(pager, shell=True, input=text.encode(errors="backslashreplace"), env=environment, check=False)
