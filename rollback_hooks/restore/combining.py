"""The results of several roots as one, with the paths as the person who asked sees them."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from rollback_hooks.base.system.locations import LOOSE, path_as_seen_from
from rollback_hooks.restore.results import RestorePlan, RestoreResult


def combine(
    here: Path, results: list[tuple[Path, RestoreResult]], name: Callable[[Path, Path, str], str] = path_as_seen_from
) -> RestoreResult:
    """The first result is the lead's."""
    lead, parts = results[0][1], [_renamed(result, partial(name, here, root)) for root, result in results]
    first = min((each for each in parts if each.started_at), key=lambda each: each.started_at or 0, default=lead)
    changing = [each for each in parts if each.changes or each.git]
    calls = {
        (call.agent, call.session_id, call.turn_id, call.call_id): call for each in parts[::-1] for call in each.calls
    }
    return replace(
        lead,
        target=next((each.target for each in (*changing, *parts) if each.target), ""),
        subject=next((each.subject for each in parts if each.subject), None),
        changed=[path for each in parts for path in each.changed],
        changes=[change for each in parts for change in each.changes],
        kept=[path for each in parts for path in each.kept],
        skipped=list(dict.fromkeys(skipped for each in parts for skipped in each.skipped)),
        conflicts=[conflict for each in parts for conflict in each.conflicts],
        warnings=list(dict.fromkeys(warning for each in parts for warning in each.warnings)),
        lost=[lost for each in parts for lost in each.lost],
        _is_a_part=any(each._is_a_part for each in parts),
        prompt=first.prompt,
        agent=first.agent,
        started_at=first.started_at,
        git=[change for each in parts for change in each.git],
        calls=sorted(calls.values(), key=lambda call: call.started_at, reverse=True) if parts[1:] else lead.calls,
        roots=[root for root, each in results if (each.changes or each.git) and root not in (here, LOOSE)],
    )


def _renamed(result: RestoreResult, name: Callable[[str], str]) -> RestoreResult:
    return replace(
        result,
        changed=list(map(name, result.changed)),
        changes=[replace(each, path=name(each.path)) for each in result.changes],
        kept=list(map(name, result.kept)),
        skipped=[replace(each, path=name(each.path)) for each in result.skipped],
        conflicts=[replace(each, path=name(each.path)) for each in result.conflicts],
        lost=[replace(each, path=name(each.path)) for each in result.lost],
        git=[replace(each, repository=name(each.repository)) for each in result.git],
    )


def as_plan(result: RestoreResult, requested_by: str | None) -> RestorePlan:
    shared = {each.name: getattr(result, each.name) for each in fields(RestorePlan) if each.name != "requested_by"}
    return RestorePlan(**shared, requested_by=requested_by)
