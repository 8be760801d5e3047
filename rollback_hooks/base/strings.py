"""Make untrusted text safe for a terminal or the database, and parse and format sizes, durations and times."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from rollback_hooks.base.errors import UsageError

# This matches controls, line separators, direction overrides, and the surrogates that stand for non-UTF-8 bytes.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_BYTES = {"b": 1} | {
    prefix + ending: base**power
    for power, prefix in enumerate("kmgtpe", 1)
    for ending, base in (("", 1000), ("b", 1000), ("ib", 1024))
}


def printable(text: str, keep: str = "") -> str:
    """Return the text, escaped so that it cannot control a terminal or start a line. Characters in `keep` stay."""
    return _UNPRINTABLE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def storable(text: str | None) -> str | None:
    """Return the text with lone surrogates escaped. SQLite refuses them, and payloads and arguments can hold them."""
    return text and text.encode(errors="backslashreplace").decode()


def shorten(text: str, width: int) -> str:
    line = printable(" ".join(text[: width * 8].split()))
    return line if len(line) <= width else f"{line[: width - 1]}…"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def summarize_names(names: list[str], most: int = 5) -> str:
    """Return the first few names of a list, and how many more there are."""
    shown = ", ".join(map(printable, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def size_text(size: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if size < 1024:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1024
    return f"{size:.1f} GiB"


def parse_duration(text: str) -> timedelta:
    """Return the duration in a text such as "45s", "30m", "12h", "7d" or "2w"."""
    if re.fullmatch(r"[\d.\s]+M\s*", text):
        raise UsageError(f"{text!r} could be minutes or months. Write m for minutes, or give the days, as in 90d.")
    with suppress(OverflowError):
        return timedelta(seconds=_parse_amount(text, "duration", _SECONDS, '"7d", "12h", "30m" or "20s"'))
    raise UsageError(f"{text!r} is too long a duration. Write a shorter one.")


def parse_size(text: str) -> int:
    """Return the bytes in a size such as "512 MiB" or "2.5 GB"."""
    return round(_parse_amount(text, "size", _BYTES, '"512 MiB", "2.5 GB" or "100 B"'))


def _parse_amount(text: str, kind: str, units: dict[str, int], examples: str) -> float:
    found = re.fullmatch(r"([\d.,]{1,30})\s*([a-z]*)", text.strip().lower())
    number, unit = found.groups() if found else ("", "")
    # Both signs separate thousands in some countries and decimals in others.
    if "," in number or re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+", number):
        raise UsageError(
            f"{text!r} is ambiguous. Write no separator for thousands, and a point before at most two decimals."
        )
    if not re.fullmatch(r"\d*\.?\d+", number) or (unit and unit not in units):
        raise UsageError(f"{text!r} is not a {kind}. Write a number and a unit, as in {examples}.")
    if not unit:
        raise UsageError(f"{text!r} has no unit. Write one, as in {examples}.")
    return float(number) * units[unit]


def datetime_from_ns(nanoseconds: int) -> datetime:
    return datetime.fromtimestamp(nanoseconds / 1e9, UTC)


def parse_moment(text: str) -> datetime:
    """Return the moment that a text gives, either as a local date or time or as a duration before now."""
    with suppress(ValueError):
        return datetime.fromisoformat(text).astimezone()
    with suppress(UsageError, OverflowError):
        return datetime.now(UTC) - parse_duration(text)
    raise UsageError(f"{text!r} is not a time. Write how long ago, as in 30m or 7d, or a date, as in 2026-06-13.")
