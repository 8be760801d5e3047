"""Ask a host's program for its version."""

import re
import subprocess

Version = tuple[int, ...]

_TIMEOUT = 20


def installed_version(program: str) -> Version | None:
    """Return the program's version, or None if it is not on the PATH or does not tell."""
    try:
        done = subprocess.run([program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT)
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rb"(\d+)\.(\d+)\.(\d+)", done.stdout)
    return tuple(map(int, found.groups())) if found and done.returncode == 0 else None


def parse_version(text: str) -> Version:
    return tuple(map(int, re.findall(r"\d+", text)))


def format_version(version: Version) -> str:
    return ".".join(map(str, version))
