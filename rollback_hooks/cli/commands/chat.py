"""The commands that a host runs for its chat. A host drops the output of one that fails, so both always exit 0."""

import json
import sys
from typing import Annotated

import typer

from rollback_hooks.base.errors import (
    ConfigError,
    ConflictError,
    NotFoundError,
    RollbackError,
    WorkspaceError,
    describe,
)
from rollback_hooks.base.model.serialize import to_json
from rollback_hooks.base.strings import printable
from rollback_hooks.cli.context import Shell
from rollback_hooks.cli.declaration import Group
from rollback_hooks.library.chat.messages import ChatReply, ChatRequest
from rollback_hooks.library.text.layout import paragraphs
from rollback_hooks.library.text.restores import format_conflicts

group = Group("Going back")


def _as_reply(error: Exception) -> ChatReply:
    conflicts = format_conflicts(error.conflicts) if isinstance(error, ConflictError) else ""
    nothing = "Nothing was undone." if isinstance(error, ConfigError) else ""
    return ChatReply(paragraphs(nothing, conflicts, printable(describe(error))))


@group.typer.command("chat", hidden=True, epilog="Example: rollback-hooks chat < request.json")
def chat(context: typer.Context) -> None:
    """Answer the request of a host's plugin, which comes as JSON on standard input."""
    shell: Shell = context.obj
    request = ChatRequest(**json.load(sys.stdin))
    try:
        reply = shell.any_store.answer_chat(request)
    except (RollbackError, OSError) as error:
        reply = _as_reply(error)
        if request.command not in ("undo", "redo") and not request.words:
            # The person has only rewound. They need to hear of a failure, but not that there is no history here.
            failure = f"rollback-hooks cannot tell what the rewind leaves in place. {reply.text}"
            reply = ChatReply() if isinstance(error, NotFoundError | WorkspaceError) else ChatReply(failure)
    print(to_json(reply))


@group.typer.command("undo-from-chat", hidden=True, epilog="Example: rollback-hooks undo-from-chat claude-code")
def undo_from_chat(context: typer.Context, agent: str, redo: Annotated[bool, typer.Option("--redo")] = False) -> None:
    """Answer the /undo or /redo that was just typed, in a host that can only run a fixed command for it."""
    shell: Shell = context.obj
    try:
        reply = shell.any_store.answer_chat(shell.any_store.typed_in_chat(agent, "redo" if redo else "undo"))
    except (RollbackError, OSError) as error:
        reply = _as_reply(error)
    print(reply.text)
