"""The log's entries, each with what the store knows of its rollbacks."""

from collections import Counter
from dataclasses import dataclass

from rollback_hooks.base.system.paths import parents
from rollback_hooks.cli.report.blame import RevertedCall
from rollback_hooks.cli.report.rollbacks import Rollback
from rollback_hooks.history.lessons.stats import Count
from rollback_hooks.workspace.log.entry import Regression

_MOST_LEADING_CALLS = 5


@dataclass(frozen=True, slots=True)
class EntryCard:
    entry: Regression
    rollbacks: list[Rollback]
    paths: list[str]
    """The paths of the entry and of its rollbacks, since the log names only some of them."""
    leading_calls: list[RevertedCall]
    """The blamed calls, or the first few if none is blamed."""
    other_calls: list[RevertedCall]
    redone: str | None


def card_of(entry: Regression, all_rollbacks: list[Rollback]) -> EntryCard:
    rollbacks = [rollback for rollback in all_rollbacks if rollback.entry_key == entry.key]
    paths = [*entry.paths, *(file.path for rollback in rollbacks for file in rollback.files)]
    by_anchor: dict[str, RevertedCall] = {}
    every_call = (call for rollback in rollbacks for call in rollback.calls)
    for call in sorted(every_call, key=lambda call: (call.rank, call.step.at)):
        by_anchor.setdefault(call.step.anchor, call)
    calls = list(by_anchor.values())
    leading = ([call for call in calls if call.blame] or calls)[:_MOST_LEADING_CALLS]
    redone = [rollback.redone for rollback in rollbacks]
    return EntryCard(
        entry=entry,
        rollbacks=rollbacks,
        paths=list(dict.fromkeys(path.removeprefix("./").rstrip("/") or path for path in paths)),
        leading_calls=leading,
        other_calls=calls[len(leading) :],
        redone=None if not any(redone) else "redone" if all(redone) else "partly redone",
    )


def hot_paths(cards: list[EntryCard]) -> list[Count]:
    """Return each path with the number of entries that the file filter finds for it, the highest first."""
    counts = Counter(name for card in cards for name in set(card.paths).union(*map(parents, card.paths)))
    named = dict.fromkeys(path for card in cards for path in card.paths)
    return sorted((Count(path, counts[path]) for path in named), key=lambda row: -row.count)
