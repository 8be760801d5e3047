"""The installed hook. It runs twice for each tool call, so it imports next to nothing."""

import posix
import sys


def main() -> None:
    posix.execv(sys.executable, [sys.executable, "-EPm", "rollback_hooks", "hook", *sys.argv[1:]])
