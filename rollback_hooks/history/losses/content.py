"""Compare versions of a file by their words, since a formatter changes every line and loses nothing."""

import re

from rollback_hooks.base.secrets import is_named_like_a_secret

LARGEST_TEXT = 1 << 20
FEW_WORDS = 12
"""Fewer words than this, such as a stub or a typo, are not worth an alarm."""
_WORD = re.compile(r"\w+")


def words_of(path: str, content: bytes) -> set[str]:
    """Return the words at the start of a file.

    In a file of secrets each line counts as one word, since a key's name is worth nothing without its value.
    """
    text = content[:LARGEST_TEXT].decode(errors="replace")
    if not is_named_like_a_secret(path):
        return set(_WORD.findall(text))
    return {" ".join(_WORD.findall(line)) for line in text.splitlines() if not line.lstrip().startswith("#")} - {""}


def keeps_most_of(old: set[str], new: set[str]) -> bool:
    """Return whether more than half of the old words remain."""
    return 2 * len(old & new) > len(old)


def has_conflict_markers(content: bytes) -> bool:
    text = b"\n" + content[:LARGEST_TEXT]
    return all(mark in text for mark in (b"\n<<<<<<< ", b"\n=======", b"\n>>>>>>> "))
