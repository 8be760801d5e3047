"""Compare names as a disk does that ignores case and Unicode form."""

from unicodedata import normalize


def fold(name: str) -> str:
    """Return the form that all spellings of a name or path have in common."""
    return name.lower() if name.isascii() else normalize("NFD", normalize("NFD", name).casefold())
