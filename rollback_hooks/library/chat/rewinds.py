"""Follow a host's own rewind: offer to take back what it leaves, mark its turns, and tell the model what differs."""

import shlex
from functools import partial

from rollback_hooks.base.errors import NotFoundError
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.history.changes.work_across_roots import TurnStart, turns_around
from rollback_hooks.history.summaries.reader import HistoryReader
from rollback_hooks.library.chat.commands import take_back
from rollback_hooks.library.chat.messages import ChatReply, ChatRequest
from rollback_hooks.library.chat.questions import plan_for
from rollback_hooks.library.text.layout import paragraphs
from rollback_hooks.library.text.restores import format_plan
from rollback_hooks.restore.advice import our_command
from rollback_hooks.restore.undo_work import undo_since
from rollback_hooks.workspace.workspace import Workspace

_MOST_NAMES = 20


def _kept_and_dropped(here: Workspace, request: ChatRequest) -> tuple[list[TurnStart], list[TurnStart]]:
    """Return the session's turns that stay in the conversation, and those that it loses. Each has the newest first."""
    turns = [turn for turn in turns_around(here) if turn.session == request.session]
    prompts, call_ids, count = [*request.prompts], set(request.call_ids), 0
    for number, turn in enumerate(turns, 1):
        store = turn.root.store
        # A subagent's calls are not in the conversation, so a turn that has no others is known only by its prompt.
        is_its_prompt = prompts[-1:] == [store.turns.prompt(*turn.key)] and not store.turns.is_rewound(*turn.key)
        prompts = prompts[:-1] if is_its_prompt else prompts
        has_its_call = any(call.call_id in call_ids for call in store.calls.of_turn(*turn.key))
        if is_its_prompt or has_its_call or (request.turn_id and turn.turn_id == request.turn_id):
            count = number
    return turns[count:], turns[:count]


def offer(here: Workspace, request: ChatRequest) -> ChatReply:
    """Return the offer to take back the dropped turns, or an empty reply if the host can do that by itself."""
    _, dropped = _kept_and_dropped(here, request)
    run = partial(undo_since, here, dropped)
    try:
        plan, options = plan_for(request, run)
    except NotFoundError:
        return ChatReply()
    is_only_edits = all(call.paths and not call.subagent for call in plan.calls)
    has_later_writes = any(skipped.reason == "later-writes" for skipped in plan.skipped)
    if not (plan.changes or plan.git or plan.databases or plan.conflicts or has_later_writes):
        return ChatReply()
    if request.can_ask:
        # A dialog comes before the host restores the files of its edit tools, and the person has just chosen that.
        return ChatReply() if is_only_edits and not request.answers else take_back(here, request, run)
    with_git = ["--git"] if plan.git and options.git else []
    words = [*our_command(here), "undo", "--since", dropped[-1].turn_id or "", *with_git]
    return ChatReply(paragraphs("The revert left some work in place.", format_plan(plan), f"Run: {shlex.join(words)}"))


def record(here: Workspace, request: ChatRequest) -> ChatReply:
    """Mark the dropped turns, and leave the model a message about the files that its conversation has wrong."""
    kept, dropped = _kept_and_dropped(here, request)
    if not dropped:
        return ChatReply()
    for turn in dropped:
        with turn.root.store.transaction():
            turn.root.store.turns.mark_as_rewound(*turn.key, is_rewound=request.command == "rewound")
    if request.command == "rewound" and (names := _misremembered(here, kept, dropped)):
        news = "The conversation was rewound, and these may not be as you remember them, so read them again"
        dropped[0].root.store.mail.send(request.session, [f"{news}: {summarize_names(names, _MOST_NAMES)}."])
    return ChatReply()


def _misremembered(here: Workspace, kept: list[TurnStart], dropped: list[TurnStart]) -> list[str]:
    """Return what the dropped turns have left changed, and what rollbacks changed that only those turns heard of."""
    reader, names = HistoryReader(here), list[str]()
    for summary in map(reader.summary_of_turn, dropped):
        if summary.undone != "undone":
            names += [*(file.path for file in summary.files), *(database.name for database in summary.databases)]
    for root in reader.roots if kept else ():
        for restore in root.store.restores.between(kept[0].started, None):
            calls = root.store.calls.among(restore.details.calls)
            is_of_dropped_turns = calls and all(call.started >= dropped[-1].started for call in calls)
            if not (restore.redone or restore.kind == "redo" or is_of_dropped_turns):
                paths = [change["path"] for change in restore.details.changes]
                names += paths if root is here else [str(root.root / path) for path in paths]
    return list(dict.fromkeys(map(abbreviate_home, names)))
