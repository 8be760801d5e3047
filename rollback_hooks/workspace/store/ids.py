"""Ids that a person can read and type."""

import re
import secrets
import time
from collections.abc import Sequence

from rollback_hooks.base.errors import AmbiguousIdError, UsageError
from rollback_hooks.base.strings import summarize_names

_CHECKPOINT_ID = re.compile(r"cp-\d{6}(-[a-z0-9]+)*-[0-9a-f]{4}")


def make_checkpoint_id(label: str | None = None) -> str:
    """Return an id such as `cp-183544-before-refactor-ed96`: the local time, the label and four random digits."""
    slug = re.sub(r"[^a-z0-9]+", "-", (label or "").lower()).strip("-")[:24].strip("-")
    return "-".join(filter(None, ("cp", time.strftime("%H%M%S"), slug, secrets.token_hex(2))))


def validate_checkpoint_id(text: str) -> str:
    """Return `text` if it has the form of a checkpoint id, else raise UsageError."""
    if not _CHECKPOINT_ID.fullmatch(text):
        raise UsageError(f"{text!r} is not a checkpoint id. One looks like cp-183544-before-refactor-ed96.")
    return text


def make_operation_id() -> str:
    return f"op-{time.strftime('%H%M%S')}-{secrets.token_hex(4)}"


def only_match(prefix: str, ids: Sequence[str]) -> str | None:
    """Return the one id that a prefix stands for, given all the ids that start with it."""
    if prefix in ids:
        return prefix
    if len(ids) > 1:
        raise AmbiguousIdError(
            f"{prefix!r} is ambiguous: it fits {summarize_names(list(ids), 3)}. Give more of the id."
        )
    return ids[0] if ids else None
