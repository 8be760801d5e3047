"""The three answers in a command that is given to an agent, and the texts that are no answers."""

import re

from rollback_hooks.base.errors import RefusedError

FLAGS_TO_FILL_IN = '--what "what broke" --why "the cause" --principle "the rule it tested"'

_PLACEHOLDER = re.compile(
    r"""(?i: what\ broke | what\ went\ wrong | the\ cause | why\ it\ broke
    | the\ (rule|principle)(\ (that\ )?it\ tested)?
    | (what\ )?principle\ (it\ )?(tests|tested) | todo | tbd | n/?a | none | unknown | placeholder | x{3,}
    | asdf\w* | qwerty | foo | bar | baz | idk )
    | WHAT | WHY | PRINCIPLE""",
    re.VERBOSE,
)


def refuse_placeholders(**answers: str) -> None:
    if names := [name for name, answer in answers.items() if _is_a_placeholder(answer)]:
        raise RefusedError(
            f"A placeholder teaches nothing. Say in your own words: {', '.join(names)}. "
            "If you do not know, ask the user."
        )


def _is_a_placeholder(answer: str) -> bool:
    text = " ".join(answer.split()).strip(".…?!-_\"' ")
    return (
        not text
        or _PLACEHOLDER.fullmatch(text.strip("<>[]{}")) is not None
        or text in ("<what>", "<why>", "<principle>")
    )
