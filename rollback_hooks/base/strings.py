"""Other people's text, made safe for a terminal or the database; amounts, as people write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from rollback_hooks.base.errors import UsageError

# Controls, line separators, direction overrides, and the surrogates that stand for bytes that are not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def printable(text: str, keep: str = "") -> str:
    """Text that cannot drive a terminal or start a new line. Characters in `keep` pass."""
    return _UNPRINTABLE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def storable(text: str | None) -> str | None:
    """SQLite refuses lone surrogates, which JSON payloads and arguments can both hold."""
    return text and text.encode(errors="backslashreplace").decode()


def shorten(text: str, width: int) -> str:
    line = printable(" ".join(text[: width * 8].split()))
    return line if len(line) <= width else f"{line[: width - 1]}…"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def summarize_names(names: list[str], most: int = 5) -> str:
    """The first few of a list, and how many more there are."""
    shown = ", ".join(map(printable, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def size_text(size: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if size < 1024:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1024
    return f"{size:.1f} GiB"


def parse_duration(text: str) -> timedelta:
    """Read a duration such as "7d", "12h" or "30m"; also "45s" and "2w"."""
    found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhdw])", text.strip().lower())
    if not found:
        raise UsageError(f"{text!r} is not a duration. Write a number and a unit, as in 7d, 12h or 30m.")
    return timedelta(seconds=float(found[1]) * _SECONDS[found[2]])


def datetime_from_ns(nanoseconds: int) -> datetime:
    return datetime.fromtimestamp(nanoseconds / 1e9, UTC)


def parse_moment(text: str) -> datetime:
    """A local date or time, or how long ago."""
    with suppress(ValueError):
        return datetime.fromisoformat(text).astimezone()
    with suppress(UsageError, OverflowError):
        return datetime.now(UTC) - parse_duration(text)
    raise UsageError(f"{text!r} is not a time. Write how long ago, as in 30m or 7d, or a date, as in 2026-06-13.")
