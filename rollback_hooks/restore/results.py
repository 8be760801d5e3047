"""The public records of a restore, and how the results of several roots are combined into one."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from rollback_hooks.base.errors import Conflict, RefusedError, RollbackError, UsageError
from rollback_hooks.base.model.databases import DatabaseChange, is_on_a_server
from rollback_hooks.base.model.records import Call
from rollback_hooks.base.strings import printable, shorten
from rollback_hooks.base.system.locations import LOOSE, path_as_seen_from
from rollback_hooks.history.git.changes import GitChange
from rollback_hooks.workspace.log.entry import Regression
from rollback_hooks.workspace.scan.changes import Change
from rollback_hooks.workspace.scan.notes import Skipped

LONGEST_ANSWER = 2000


@dataclass(frozen=True, slots=True)
class Explanation:
    """What broke, why, and the principle that it tested. `prompted` says that a person, not the agent, caught it."""

    what: str
    why: str
    principle: str
    prompted: bool = False

    def __post_init__(self) -> None:
        answers = {"what": self.what, "why": self.why, "principle": self.principle}
        if missing := [name for name, answer in answers.items() if not answer.strip()]:
            raise RefusedError(
                f"An explanation needs what broke, why, and the principle it tested. Add: {', '.join(missing)}."
            )
        if long := [name for name, answer in answers.items() if len(answer) > LONGEST_ANSWER]:
            raise UsageError(f"An answer may have {LONGEST_ANSWER:,} characters. Shorten: {', '.join(long)}.")


@dataclass(frozen=True, slots=True)
class RestorePlan:
    """All that a restore will do. The preview and the real run are made from the same one."""

    kind: str
    target: str
    changes: list[Change]
    kept: list[str]
    """New files that stay, because git ignores them or the target passed over them."""
    skipped: list[Skipped]
    conflicts: list[Conflict]
    warnings: list[str]
    calls: list[Call]
    """The tool calls whose work goes back, newest first."""
    explanation: Explanation | None
    requested_by: str | None
    """The agent that runs this restore through its shell; None for a person."""
    subject: str | None = None
    """The call, turn, session, operation or restore that is taken back, if it is not all since `target`."""
    git: list[GitChange] = field(default_factory=list)
    roots: list[Path] = field(default_factory=list)
    """The other workspaces and worktrees in which something changes. Their paths, and loose ones, are absolute."""
    lost: list[Skipped] = field(default_factory=list)
    """What the work removed or overwrote, and no checkpoint holds."""
    prompt: str | None = None
    agent: str | None = None
    started_at: datetime | None = None
    """With `prompt` and `agent`, this names the call, turn or session that is taken back."""
    databases: list[DatabaseChange] = field(default_factory=list)
    """The databases that go back, each with its tables as they are and as they will be."""
    _is_a_part: bool = field(default=False, repr=False)

    @property
    def is_empty(self) -> bool:
        return not (self.changes or self.git or self.databases)


@dataclass(slots=True)
class RestoreResult:
    """What a restore did, or in a dry run would do. It is partial if `skipped` or `lost` is not empty."""

    kind: str
    target: str
    safety_checkpoint: str | None
    op_id: str | None
    changed: list[str]
    changes: list[Change]
    kept: list[str]
    skipped: list[Skipped]
    conflicts: list[Conflict]
    warnings: list[str]
    calls: list[Call] = field(repr=False)
    explanation: Explanation | None = field(repr=False)
    dry_run: bool = False
    subject: str | None = None
    git: list[GitChange] = field(default_factory=list)
    regression: Regression | None = None
    commit: str | None = None
    left_out: list[Skipped] = field(default_factory=list)
    roots: list[Path] = field(default_factory=list)
    lost: list[Skipped] = field(default_factory=list)
    prompt: str | None = None
    agent: str | None = None
    started_at: datetime | None = None
    databases: list[DatabaseChange] = field(default_factory=list)
    _is_a_part: bool = field(default=False, repr=False)
    """Whether only some of that work was asked for. Only the text for people needs this."""
    _refusal: RollbackError | None = field(default=None, repr=False, compare=False)
    """In a dry run, the error with which the real run would stop."""


@dataclass(frozen=True, slots=True)
class RestoreFailure:
    target: str
    error: RollbackError
    explanation: Explanation | None
    plan: RestorePlan | None
    """The plan that failed. It is None if the stored data was too damaged to plan from."""


def name_work(unit: str, prompt: str | None, agent: str, started_at: datetime) -> str:
    """Return a phrase that names a call, turn or session by its prompt, agent and time."""
    local = started_at.astimezone()
    when = local.strftime("%H:%M" if local.date() == datetime.now().date() else "%Y-%m-%d %H:%M")
    link = {
        "call": "a call for",
        "turn": "the turn",
        "session": "the session that began with",
        "since": "the turns from",
    }[unit]
    what = f'{link} "{shorten(prompt, 50)}"' if prompt else "several turns" if unit == "since" else f"a {unit}"
    what += " on" if prompt and unit == "since" else ""
    return f"{what} ({printable(agent)}, {when})"


class NothingComesBack(RefusedError):
    """The refusal of an undo whose work had an effect, none of which can be taken back."""

    code = "nothing-comes-back"

    def __init__(self, reasons: list[str], lost: list[Skipped]) -> None:
        super().__init__(" ".join(reasons))
        self.reasons = reasons
        self.lost = lost


def combine(
    here: Path, results: list[tuple[Path, RestoreResult]], name: Callable[[Path, Path, str], str] = path_as_seen_from
) -> RestoreResult:
    """Return one result for all the roots, with paths as `name` gives them. The lead root's result comes first."""
    lead, parts = results[0][1], [_renamed(result, partial(name, here, root)) for root, result in results]
    first = min((part for part in parts if part.started_at), key=lambda part: part.started_at or 0, default=lead)
    changing = [part for part in parts if part.changes or part.git or part.databases]
    calls = {
        (call.agent, call.session_id, call.turn_id, call.call_id): call for part in parts[::-1] for call in part.calls
    }
    return replace(
        lead,
        target=next((part.target for part in (*changing, *parts) if part.target), ""),
        subject=next((part.subject for part in parts if part.subject), None),
        changed=[path for part in parts for path in part.changed],
        changes=[change for part in parts for change in part.changes],
        kept=[path for part in parts for path in part.kept],
        skipped=list(dict.fromkeys(skipped for part in parts for skipped in part.skipped)),
        conflicts=[conflict for part in parts for conflict in part.conflicts],
        warnings=list(dict.fromkeys(warning for part in parts for warning in part.warnings)),
        lost=[lost for part in parts for lost in part.lost],
        _is_a_part=any(part._is_a_part for part in parts),
        prompt=first.prompt,
        agent=first.agent,
        started_at=first.started_at,
        git=[change for part in parts for change in part.git],
        databases=[database for part in parts for database in part.databases],
        calls=sorted(calls.values(), key=lambda call: call.started_at, reverse=True) if parts[1:] else lead.calls,
        roots=[root for root, result in results if (result.changes or result.git) and root not in (here, LOOSE)],
    )


def _renamed(result: RestoreResult, name_of_path: Callable[[str], str]) -> RestoreResult:
    def name(path: str) -> str:
        return path if is_on_a_server(path) else name_of_path(path)

    return replace(
        result,
        changed=list(map(name, result.changed)),
        changes=[replace(change, path=name(change.path)) for change in result.changes],
        kept=list(map(name, result.kept)),
        databases=[replace(database, name=name(database.name)) for database in result.databases],
        skipped=[replace(skipped, path=name(skipped.path)) for skipped in result.skipped],
        conflicts=[replace(conflict, path=name(conflict.path)) for conflict in result.conflicts],
        lost=[replace(lost, path=name(lost.path)) for lost in result.lost],
        git=[replace(change, repository=name(change.repository)) for change in result.git],
    )


def as_plan(preview: RestoreResult, requested_by: str | None) -> RestorePlan:
    """Return the preview as a plan. The plan gets copies of the lists, since a plugin may change them."""
    names = [plan_field.name for plan_field in fields(RestorePlan) if plan_field.name != "requested_by"]
    return RestorePlan(**{name: copy(getattr(preview, name)) for name in names}, requested_by=requested_by)
