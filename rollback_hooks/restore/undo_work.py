"""`undo --call`, `--turn`, `--session` and `--since`: choose the work, and take it back in every root."""

import shlex
from dataclasses import replace

from rollback_hooks.base.errors import NotFoundError, RefusedError, UsageError
from rollback_hooks.base.strings import datetime_from_ns
from rollback_hooks.base.system.locations import LOOSE
from rollback_hooks.base.system.paths import abbreviate_home, inside
from rollback_hooks.history.changes.authorship import own_edits
from rollback_hooks.history.changes.turn_choice import LastWorkChooser
from rollback_hooks.history.changes.turn_ranges import calls_of_turns, turns_since
from rollback_hooks.history.changes.work import name_of
from rollback_hooks.history.changes.work_across_roots import (
    RootCalls,
    ShortIdError,
    TurnStart,
    calls_in_all_roots,
    find_root_calls,
    record_missed_events_around,
)
from rollback_hooks.history.home.recording import record_without_an_event
from rollback_hooks.history.recording import end_calls_in_a_removed_root
from rollback_hooks.restore.advice import join_with_commands_last, our_command
from rollback_hooks.restore.goals.agent_work import idle_goal
from rollback_hooks.restore.goals.parts import parts_of_work
from rollback_hooks.restore.records import WORK_KINDS, Goal, GoalFinder, RestoreOptions
from rollback_hooks.restore.results import NothingComesBack, RestoreResult, name_work
from rollback_hooks.restore.run import restore
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store.calls import Unit
from rollback_hooks.workspace.workspace import Workspace

_MOST_STEPS_LISTED = 5


def undo_work(here: Workspace, unit: Unit, name: str | RootCalls | None, options: RestoreOptions) -> RestoreResult:
    chooser = _prepare(here, unit, options)
    found = _find_named(here, chooser, unit, name) if isinstance(name, str) else name or chooser.last()
    if found is None and options.chat:
        raise NotFoundError(
            "There is nothing to undo in this chat. `rollback-hooks turns` lists the others' turns too."
        )
    if found is None:
        nothing = Goal(WORK_KINDS[unit], [], None, calls=[])
        return restore(here, "", parts_of_work(here, [], options, "", nothing), options)
    per_root = calls_in_all_roots(here, found)
    passed_over = chooser.note_on_later_turns(per_root) if name is None else []
    return _take_back(here, chooser, found, per_root, _command_for(here, found), passed_over, options)


def undo_since(here: Workspace, first: str | list[TurnStart], options: RestoreOptions) -> RestoreResult:
    """Take back several turns in one restore. They are given, or named by the first one's id or by a time."""
    chooser = _prepare(here, "turn", options)
    turns = turns_since(here, first) if isinstance(first, str) else first
    if not (per_root := calls_of_turns(here, turns)):
        raise NotFoundError("No agent has made a call since then. `rollback-hooks turns` lists the turns.")
    oldest = min(per_root, key=lambda root_calls: root_calls.work.calls[-1].started)
    is_one_session = len({turn.session for turn in turns}) == 1
    # A time such as 10m would mean other turns by the time that the command is run again.
    start = name_of(turns[-1].root.store, oldest.work) if is_one_session else None
    start = start or datetime_from_ns(turns[-1].started - 10**6).astimezone().isoformat(timespec="milliseconds")
    command = shlex.join([*our_command(here), "undo", "--since", start])
    return _take_back(here, chooser, oldest, per_root, command, [], options)


def _prepare(here: Workspace, unit: Unit, options: RestoreOptions) -> LastWorkChooser:
    """Bring the history up to date, and return the chooser of work in it."""
    if options.only and options.git:
        raise UsageError("--only takes back some files, and --git all of the work's git changes. Give one of them.")
    record_missed_events_around(here)
    record_without_an_event(here, end_calls_in_a_removed_root(here))
    return LastWorkChooser(here, unit, git=options.git, databases=options.databases is True, chat=options.chat)


def _take_back(
    here: Workspace,
    chooser: LastWorkChooser,
    found: RootCalls,
    per_root: list[RootCalls],
    command: str,
    passed_over: list[str],
    options: RestoreOptions,
) -> RestoreResult:
    _refuse_unchanged_paths(here, per_root, options)
    parts = parts_of_work(here, per_root, options, command, idle_goal(found.work))
    unseen = [] if options.only else chooser.notes_on_unseen_effects(per_root)
    programs = [] if options.only else chooser.notes_on_programs(per_root)
    parts[0] = replace(parts[0], find_goal=_with_notes(parts[0].find_goal, passed_over, unseen, programs))
    try:
        result = restore(here, f"before a {found.work.unit}", parts, options)
    except NothingComesBack as refusal:
        earlier = chooser.last_with_changes(before=found.work)
        opening = f"Nothing was changed, since nothing of {_title(found)} can come back this way."
        advice = [_advice_on_earlier_work(here, earlier, options)] if earlier else []
        # The command that discards a database's later writes must not be the one that is easiest to copy.
        costly = [reason for reason in refusal.reasons if reason.endswith("--databases")]
        others = [reason for reason in refusal.reasons if reason not in costly]
        refusal.args = (join_with_commands_last([opening, *costly, *advice, *others]),)
        raise
    except RefusedError as refusal:
        if options.chat:
            # In a chat, a person can give no option.
            refusal.args = (f"{refusal} Add such an option, in a shell, to: {command}",)
        raise
    if options.dry_run and unseen and not (result.changes or result.git or result.databases or result.conflicts):
        earlier = chooser.last_with_changes(before=found.work)
        result.warnings[:] = [warning for warning in result.warnings if warning not in programs]
        result.warnings += [*unseen, *([_advice_on_earlier_work(here, earlier, options)] if earlier else [])]
    return result


def _find_named(here: Workspace, chooser: LastWorkChooser, unit: Unit, name: str) -> RootCalls:
    """Return the work of this name. For a small number, raise an error that gives the commands for a count."""
    try:
        return find_root_calls(here, unit, name)
    except ShortIdError:
        if not name.isdecimal() or not int(name):
            raise
    count, last = int(name), shlex.join([*our_command(here), "undo", f"--{unit}"])
    message = f"--{unit} takes an id, not a count."
    if count == 1:
        raise UsageError(f"{message} To take back the last {unit}, run: {last}")
    steps, found = list[str](), chooser.last()
    while found and len(steps) < min(count, _MOST_STEPS_LISTED):
        steps.append(f"`{_command_for(here, found)}` for {_title(found)}")
        found = chooser.last(before=found.work)
    if steps:
        message += f" Take them back one by one, newest first: {'; '.join(steps)}."
    raise UsageError(f"{message} `rollback-hooks turns` lists them all.")


def _advice_on_earlier_work(here: Workspace, earlier: RootCalls, options: RestoreOptions) -> str:
    command = _command_for(here, earlier, *(["--git"] if options.git else []))
    return f"The last changes before it were made by {_title(earlier)}. To take those back, run: {command}"


def _refuse_unchanged_paths(here: Workspace, per_root: list[RootCalls], options: RestoreOptions) -> None:
    """Raise if --only names a path that the work did not change. Otherwise a typo would look like success."""
    calls = (
        [(root_calls.workspace, call) for root_calls in per_root for call in root_calls.work.calls]
        if options.only
        else []
    )
    changed = [workspace.root / edit.path for workspace, call in calls for edit in own_edits(workspace.store, call)]
    changed += [workspace.root / uncaptured.path for workspace, call in calls for uncaptured in call.uncaptured]
    changed += [
        workspace.root / row.name for workspace, call in calls for row in workspace.store.databases.of_call(call.seq)
    ]
    for given in () if any(call.status == "open" or call.task for _, call in calls) else options.only:
        wanted = LOOSE / inside(LOOSE, here.root / given)
        if not any(path.is_relative_to(wanted) for path in changed):
            raise NotFoundError(
                f"That {per_root[0].work.unit} did not change {abbreviate_home(wanted)}. --dry-run lists all."
            )


def _with_notes(find_goal: GoalFinder, passed_over: list[str], unseen: list[str], programs: list[str]) -> GoalFinder:
    def find(state: State) -> Goal:
        goal = find_goal(state)
        goal.unjournaled_warnings, goal.work.unseen_effects, goal.work.programs = [*passed_over], unseen, programs
        return goal

    return find


def _title(root_calls: RootCalls) -> str:
    work, first = root_calls.work, root_calls.work.calls[-1]
    prompt = root_calls.workspace.store.turns.prompt(work.session, first.turn_id)
    return name_work(
        "since" if work.with_later_turns else work.unit, prompt, work.session.agent, datetime_from_ns(first.started)
    )


def _command_for(here: Workspace, root_calls: RootCalls, *options: str) -> str:
    store = here.store if here.has_store and root_calls.work.unit != "call" else root_calls.workspace.store
    name = name_of(store, root_calls.work)
    return shlex.join([*our_command(here), "undo", f"--{root_calls.work.unit}", *([name] if name else []), *options])
