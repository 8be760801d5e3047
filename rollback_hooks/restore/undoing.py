"""`undo --call`, `--turn` and `--session`: choose the work, and take it back in every root."""

import shlex
from dataclasses import replace

from rollback_hooks.base.errors import UsageError
from rollback_hooks.base.strings import datetime_from_ns
from rollback_hooks.restore.advice import our_command
from rollback_hooks.restore.choosing import Chooser
from rollback_hooks.restore.life_cycle import restore
from rollback_hooks.restore.parts import parts_of_work
from rollback_hooks.restore.plan import Goal, GoalFinder, RestoreOptions
from rollback_hooks.restore.results import NothingComesBack, RestoreResult, name_work
from rollback_hooks.restore.work_goal import idle_goal
from rollback_hooks.sessions.spanning import Share, all_shares, find_share
from rollback_hooks.sessions.work import name_of
from rollback_hooks.snapshot.scanner import State
from rollback_hooks.store.calls import Unit
from rollback_hooks.workspace import Workspace


def undo_work(here: Workspace, unit: Unit, name: str | None, options: RestoreOptions) -> RestoreResult:
    if options.only and options.git:
        raise UsageError("--only takes back some files, and --git all of the work's git changes. Give one of them.")
    chooser = Chooser(here, unit, git=options.git)
    found = chooser.last() if name is None else find_share(here, unit, name)
    if found is None:
        return restore(
            here, "", parts_of_work(here, [], options, "", Goal(f"undo-{unit}", [], None, calls=[])), options
        )
    shares = all_shares(here, found)
    parts = parts_of_work(here, shares, options, _command_for(here, found, "--git"), idle_goal(found.work))
    if name is None:
        parts[0] = replace(parts[0], find_goal=_with_notes(parts[0].find_goal, chooser.note_on_later_turns(shares)))
    try:
        return restore(here, f"before a {unit}", parts, options)
    except NothingComesBack as refusal:
        earlier = chooser.last(before=found.work)
        further = f" For the one before, {_title(earlier)}, run: {_command_for(here, earlier)}" if earlier else ""
        message = f"Nothing was changed, since nothing of {_title(found)} can come back this way. {refusal}{further}"
        raise NothingComesBack(message, refusal.lost) from None


def _with_notes(find_goal: GoalFinder, notes: list[str]) -> GoalFinder:
    def find(state: State) -> Goal:
        goal = find_goal(state)
        goal.passing_remarks = notes
        return goal

    return find


def _title(share: Share) -> str:
    work, first = share.work, share.work.calls[-1]
    prompt = share.workspace.store.turns.prompt(work.session, first.turn_id)
    return name_work(work.unit, prompt, work.session.agent, datetime_from_ns(first.started))


def _command_for(here: Workspace, share: Share, *options: str) -> str:
    store = here.store if here.has_store and share.work.unit != "call" else share.workspace.store
    name = name_of(store, share.work)
    return shlex.join([*our_command(here), "undo", f"--{share.work.unit}", *([name] if name else []), *options])
