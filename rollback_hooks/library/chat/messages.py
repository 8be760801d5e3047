"""What a chat sends and what it gets back. The adapters exchange both as JSON."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, get_args

from rollback_hooks.base.errors import UsageError
from rollback_hooks.workspace.store.turns import SessionKey

Answer = Literal[
    "--mistake",
    "--no-fault",
    "--take-uncertain",
    "--keep-uncertain",
    "--force",
    "--skip-conflicts",
    "--databases",
    "--keep-databases",
    "--yes",
    "--withdraw",
]

# A phone turns two hyphens into a dash.
_OPTION = re.compile(r"\s*(?:--|[\N{EM DASH}\N{EN DASH}])([a-z][a-z-]*)(?:\s+|$)")


@dataclass
class ChatRequest:
    command: Literal["undo", "redo", "rewind", "rewound", "unrewound"]
    """`rewind` offers to take back what a host's rewind leaves. `rewound` and `unrewound` report what the host did."""
    agent: str
    session_id: str
    words: str = ""
    """What the person typed after the command: any answers, and then the reason."""
    can_ask: bool = False
    """Whether the host has a dialog. If not, the reply's text says which words go on."""
    can_answer: bool = True
    """Whether the words after a command reach us at all. If not, only a plan without doubts is carried out."""
    earlier_session_ids: list[str] = field(default_factory=list)
    """The sessions that this chat has left, each when /undo took back its only turn."""
    turn_id: str | None = None
    """For a rewind, the first turn that the conversation loses. A host that does not know it gives the next two."""
    prompts: list[str] = field(default_factory=list)
    call_ids: list[str] = field(default_factory=list)

    @property
    def session(self) -> SessionKey:
        return SessionKey(self.agent, self.session_id)

    @property
    def sessions(self) -> frozenset[SessionKey]:
        return frozenset(SessionKey(self.agent, name) for name in (self.session_id, *self.earlier_session_ids))

    @cached_property
    def _answers_and_reason(self) -> tuple[list[Answer], str]:
        known: dict[str, Answer] = {answer: answer for answer in get_args(Answer)}
        answers, rest = [], self.words
        while option := _OPTION.match(rest):
            if (name := f"--{option[1]}") not in known:
                raise UsageError(f"Nothing was changed, since /{self.command} does not know {name}. Send it by itself.")
            answers.append(known[name])
            rest = rest[option.end() :]
        return answers, rest.strip()

    @property
    def answers(self) -> list[Answer]:
        return self._answers_and_reason[0]

    @property
    def reason(self) -> str:
        return self._answers_and_reason[1]


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    choices: dict[str, Answer]
    """Each label, with the word that the request is sent again with."""


@dataclass(frozen=True, slots=True)
class ChatReply:
    text: str = ""
    """What the person reads."""
    question: Question | None = None
    op_id: str | None = None
    """For /undo the restore that it made, and for /redo the restore that it reversed. None if nothing changed."""
    prompt: str | None = None
    """The prompt of the turn that went back. With `call_ids`, it lets the host find that turn in the conversation."""
    call_ids: list[str] = field(default_factory=list)
    note: str = ""
    """What the model reads in place of that turn."""
    request_for_the_cause: str = ""
    """What the model also reads if the chat goes on as another session, which the log would never ask."""
