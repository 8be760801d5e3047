"""/undo and /redo."""

from dataclasses import replace
from functools import partial

from rollback_hooks.base.errors import NotFoundError
from rollback_hooks.base.strings import shorten
from rollback_hooks.history.changes.work_across_roots import with_enclosing
from rollback_hooks.history.lessons import pending
from rollback_hooks.library import entries
from rollback_hooks.library.chat.messages import ChatReply, ChatRequest, Question
from rollback_hooks.library.chat.questions import MISTAKE_OR_NOT, Restore, ask, open_questions, plan_for
from rollback_hooks.library.text.layout import paragraphs
from rollback_hooks.library.text.restores import format_revert_result, subject_of
from rollback_hooks.restore import journal
from rollback_hooks.restore.advice import ends_with_a_command
from rollback_hooks.restore.goals.parts import parts_of_redo, restore_to_redo
from rollback_hooks.restore.records import RestoreOptions
from rollback_hooks.restore.results import NothingComesBack, RestoreResult
from rollback_hooks.restore.run import restore
from rollback_hooks.restore.undo_work import undo_work
from rollback_hooks.workspace.store.turns import SessionKey
from rollback_hooks.workspace.workspace import Workspace

_OF_ANOTHER_CHAT = Question(
    "The last restore did not take back a turn of this chat. Reverse it?", {"Reverse it": "--yes"}
)


def undo(here: Workspace, request: ChatRequest) -> ChatReply:
    if "--withdraw" in request.answers:
        return _withdraw(here, request)
    return take_back(here, request, partial(undo_work, here, "turn", None))


def take_back(here: Workspace, request: ChatRequest, run: Restore) -> ChatReply:
    """Return the next question about taking back some work, or once all are answered, the result."""
    plan, options = plan_for(request, run)
    # Without a dialog, a reason is the answer that it was a mistake.
    last = MISTAKE_OR_NOT if request.can_ask or (request.can_answer and not request.reason) else None
    if questions := open_questions(request, plan, last):
        return ask(request, plan, questions)
    if options.keeps_uncertain and isinstance(plan._refusal, NothingComesBack):
        return ChatReply("Nothing was taken back, since you chose to keep all that changed.")
    result = run(options)
    if result.op_id is None:
        return ChatReply(format_revert_result(result))
    # The dialog has just shown the plan's notes, but it is gone before a command in them can be run.
    shown = [warning for warning in plan.warnings if request.can_ask and not ends_with_a_command(warning)]
    news = [warning for warning in result.warnings if warning not in shown]
    said = format_revert_result(replace(result, warnings=news), way_back="/redo reverses this.")
    for_the_cause = ""
    if (entry := result.regression) and entry.pending:
        for_the_cause = pending.request_for_the_cause(here, request.session, entry, here.shell_command)
        if request.can_answer and not request.can_ask:
            said += "\nIf you only changed your mind, `/undo --withdraw` removes that entry."
    return ChatReply(
        said,
        op_id=result.op_id,
        prompt=result.prompt,
        call_ids=[call.call_id for call in result.calls],
        note=_note_for_the_model(result, options),
        request_for_the_cause=for_the_cause,
    )


def _note_for_the_model(result: RestoreResult, options: RestoreOptions) -> str:
    reason = f' They said: "{shorten(options.reason, 300)}".' if isinstance(options.reason, str) else ""
    verdict = "They only changed their mind." if options.no_fault else f"They count it as a mistake.{reason}"
    return paragraphs(
        f"The user typed /undo, which took back a turn and removed it from this conversation. {verdict} They read:",
        format_revert_result(replace(result, regression=None), way_back=""),
    )


def _withdraw(here: Workspace, request: ChatRequest) -> ChatReply:
    """Remove the pending entry that the person names by its number, or else this chat's newest."""
    found = [(root, entry) for root in with_enclosing(here) for entry in root.log.entries() if entry.pending]
    if request.reason:
        found = [(root, entry) for root, entry in found if str(entry.number) == request.reason]
    else:
        found = [pair for pair in found if any(pending.is_due(pair[0].store, pair[1], key) for key in request.sessions)]
    if not found:
        raise NotFoundError("No such entry is pending. `/undo --withdraw N` takes the number of any pending entry.")
    root, entry = found[-1]
    entries.withdraw(root, entry.key)
    root.store.mail.send(request.session, [f"The user withdrew entry {entry.number} of the log: nothing went wrong."])
    return ChatReply(f"Withdrew entry {entry.number} ({shorten(entry.what, 80)}). The files stay as they are.")


def redo(here: Workspace, request: ChatRequest) -> ChatReply:
    def run(options: RestoreOptions) -> RestoreResult:
        return restore(here, "before a restore", parts_of_redo(here, force=options.force), options)

    root, last = restore_to_redo(here)
    subject = f"the undo of {subject_of(journal.result_of(root.store, last)) or 'some files'}"
    origin = last.details.origin
    is_of_this_chat = origin and SessionKey(origin["agent"], origin["session_id"]) in request.sessions
    plan, options = plan_for(request, run)
    if questions := open_questions(request, plan, None if is_of_this_chat else _OF_ANOTHER_CHAT):
        return ask(request, replace(plan, subject=subject), questions)
    return ChatReply(format_revert_result(replace(run(options), subject=subject)), op_id=last.op_id)
