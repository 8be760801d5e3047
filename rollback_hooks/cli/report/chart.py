"""The entries over time, by day, week, month or year, whichever suits their span."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

from rollback_hooks.workspace.log.entry import Regression

_MOST_COLUMNS = 18
_PERIODS: dict[str, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: f"week of {day - timedelta(day.weekday())}",
    "month": lambda day: f"{day:%Y-%m}",
    "year": lambda day: f"{day:%Y}",
}


@dataclass(frozen=True, slots=True)
class Column:
    period: str
    self_caught: int
    prompted: int


def columns_over_time(entries: list[Regression]) -> tuple[str, list[Column]]:
    """Return the unit, and a column for each period from the first entry to the last, empty ones included."""
    dated = []
    for entry in entries:
        with suppress(ValueError):
            dated.append((date.fromisoformat(entry.date), entry.prompted))
    if not dated:
        return "day", []
    first, last = min(dated)[0], max(dated)[0]
    days = [first + timedelta(offset) for offset in range((last - first).days + 1)]
    unit = next((unit for unit, name in _PERIODS.items() if len(set(map(name, days))) <= _MOST_COLUMNS), "year")
    name = _PERIODS[unit]
    counts = Counter((name(day), prompted) for day, prompted in dated)
    return unit, [
        Column(period, counts[period, False], counts[period, True]) for period in dict.fromkeys(map(name, days))
    ]
