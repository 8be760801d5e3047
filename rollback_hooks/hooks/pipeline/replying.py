"""Turn an outcome into the bytes that a hook prints."""

import json
from typing import Any

from rollback_hooks.base.model.config import Config
from rollback_hooks.base.model.events import Event, EventKind, Outcome
from rollback_hooks.base.model.host import Host
from rollback_hooks.base.strings import printable, summarize_names
from rollback_hooks.history.sessions.index import SessionIndex


def apply_error_policy(kind: EventKind, outcome: Outcome, config: Config) -> Outcome:
    """Return the outcome with each fault as a warning or a denial. No other code makes that choice."""
    denials, warnings = list(outcome.denials), list(outcome.warnings)
    for fault in dict.fromkeys(outcome.faults):
        if kind != "before_tool" or outcome.denials:
            warnings.append(fault)
        elif config.on_error == "block":
            denials.append(f'rollback-hooks cannot protect this call, and on_error is "block": {fault}')
            warnings.append(f"A tool call was blocked: {fault}")
        else:
            warnings.append(f"This tool call is not protected: {fault}")
    warnings = [f"rollback-hooks: {printable(warning)}" for warning in warnings]
    questions = [] if denials else [f"rollback-hooks: {printable(question)}" for question in outcome.questions]
    return Outcome(list(outcome.context), denials, warnings, list(outcome.faults), questions)


def encode_reply(host: Host, kind: EventKind, payload: dict[str, Any], outcome: Outcome) -> bytes:
    reply = host.reply(kind, payload, outcome)
    return b"" if reply is None else json.dumps(reply).encode() + b"\n"


def reaches_the_model(event: Event, outcome: Outcome) -> bool:
    """Return whether the reply to this event reaches the model.

    No host passes on context from every event. A denial's reason always arrives, and takes it along.
    """
    is_denied = bool(outcome.denials) and event.kind in ("before_tool", "turn_ended")
    has_no_reader = event.kind in ("permission_requested", "turn_ended", "session_ended")
    return is_denied or (event.carries_context and not has_no_reader)


def leave_warnings_to_the_model(outcome: Outcome, event: Event, index: SessionIndex) -> None:
    """Keep warnings until a reply can carry them to the model.

    They wait in the index and not in the store, since a warning may say that the store has failed.

    If some are still undelivered when the turn ends, its end is denied once, so that the model gets them.
    """
    if event.subagent:
        # A subagent need not pass anything on, so its parent hears them too.
        index.keep_warnings(outcome.warnings)
        return
    may_hold = event.kind == "turn_ended" and event.reason is None
    waiting = index.take_warnings() if may_hold or reaches_the_model(event, outcome) else []
    outcome.warnings = list(dict.fromkeys(waiting + outcome.warnings))
    if may_hold and waiting and not outcome.denials and index.first_time(f"held for {waiting}"):
        outcome.denials.append("The user has not been told the following yet.")
    if not reaches_the_model(event, outcome):
        index.keep_warnings(outcome.warnings)
        outcome.warnings = []


def settle_questions(outcome: Outcome, threats: list[str], event: Event, index: SessionIndex, config: Config) -> None:
    """Turn what the call would destroy into a question, and each question into what this host can do with it."""
    if threats:
        said = f"This call would destroy what has not been saved: {summarize_names(threats, 3)}."
        asks = config.on_unprotected == "ask" and event.chosen_by_model
        (outcome.questions if asks else outcome.warnings).append(said)
    if event.kind != "before_tool":
        outcome.warnings += outcome.questions
    elif event.can_ask and not outcome.denials:
        return
    elif outcome.questions and not outcome.denials:
        outcome.warnings += outcome.questions
        if index.first_time(f"ask {event.fingerprint} {outcome.questions}"):
            advice = "Ask the user first. If they agree, make the same call again, and it will run."
            outcome.denials.append(" ".join([*outcome.questions, advice]))
    outcome.questions = []
