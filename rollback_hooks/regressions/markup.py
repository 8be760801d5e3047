"""An answer as one line of Markdown that stays plain text, and back."""

import re

_ENTITIES = {"<": "&lt;", "→": "&rarr;", "&": "&amp;"}
_CHARACTERS = {entity: character for character, entity in _ENTITIES.items()}
_PUNCTUATION = r"[!-/:-@\[-`{-~]"
# As little as will do, since people also read the raw file: C:\new and snake_case stay as they are.
_ACTIVE = re.compile(rf"[<→*`\[]|&(?=#?\w+;)|~(?=~)|\\(?={_PUNCTUATION}|→|$)|(?<![^\W_])_|_(?![^\W_])")
_ESCAPED = re.compile(rf"\\({_PUNCTUATION})|&(?:lt|rarr|amp);")
_SPACE = re.compile("[\\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")


def one_line(text: str) -> str:
    return _SPACE.sub(" ", text.encode(errors="backslashreplace").decode()).strip()


def escape(text: str) -> str:
    return _ACTIVE.sub(lambda found: _ENTITIES.get(found[0], f"\\{found[0]}"), one_line(text))


def unescape(text: str) -> str:
    return _ESCAPED.sub(lambda found: found[1] or _CHARACTERS[found[0]], text)
