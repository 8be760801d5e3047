"""The address of a workspace's service, and the format of its requests. The shims in adapters/ mirror this."""

import os
from collections.abc import Mapping
from pathlib import Path

from rollback_hooks.base.system import locations
from rollback_hooks.base.system.files import read_if_present

WORKING, REPLY, PASS = b".", b"R", b"P"
"""A service sends WORKING now and then, and ends with REPLY and its bytes, or PASS: "this is not for me"."""
SILENCE = 1.5
"""The seconds of silence after which a service is taken to hang."""


def is_enabled() -> bool:
    return os.environ.get("ROLLBACK_HOOKS_DAEMON") != "0"


def pointer(root: Path) -> Path:
    """Return the link to the socket of the root's service.

    A repository and its linked worktrees have one service.
    """
    return pointer_at(locations.store_owner_for(root))


def pointer_at(folder: Path) -> Path:
    """Return the folder's link to a socket, whose own path has to be short.

    The shim can compute this hash without an import.
    """
    return locations.data_home() / "run" / f"{int.from_bytes(os.fsencode(folder)) % (2**64 - 59):x}"


def lock_file(root: Path) -> Path:
    """Return the file that the service keeps locked while it lives. It holds the pid and the workspace's path."""
    return pointer(root).with_suffix(".lock")


def is_taken_over(root: Path) -> bool:
    """Return whether a process other than this service has its address, as after the removal of the data folder."""
    return (read_if_present(lock_file(root)) or b"").partition(b"\n")[0] not in (b"", b"%d" % os.getpid())


def encode(fields: Mapping[str, str], body: bytes = b"") -> bytes:
    return os.fsencode("\0".join(f"{name}={value}" for name, value in fields.items())) + b"\0\0" + body


def decode(request: bytes) -> tuple[dict[str, str], bytes]:
    head, _, body = request.partition(b"\0\0")
    return dict(field.partition("=")[::2] for field in os.fsdecode(head).split("\0")), body
