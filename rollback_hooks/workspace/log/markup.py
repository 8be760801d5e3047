"""An answer as one line of Markdown that stays plain text, and back."""

import re
from urllib.parse import quote, unquote

_ENTITIES = {"<": "&lt;", "→": "&rarr;", "&": "&amp;"}
_CHARACTERS = {entity: character for character, entity in _ENTITIES.items()}
_PUNCTUATION = r"[!-/:-@\[-`{-~]"
# As little as will do, since people also read the raw file: C:\new and snake_case stay as they are.
_ACTIVE = re.compile(rf"[<→*`\[]|&(?=#?\w+;)|~(?=~)|\\(?={_PUNCTUATION}|→|$)|(?<![^\W_])_|_(?![^\W_])")
_ESCAPED = re.compile(rf"\\({_PUNCTUATION})|&(?:lt|rarr|amp);")
_NOT_IN_CODE = re.compile("[`\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]|%(?=[0-9a-fA-F]{2})")
_SPACE = re.compile("[\\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")


def one_line(text: str) -> str:
    return _SPACE.sub(" ", text.encode(errors="backslashreplace").decode()).strip()


def escape(text: str) -> str:
    return _ACTIVE.sub(lambda found: _ENTITIES.get(found[0], f"\\{found[0]}"), one_line(text))


def unescape(text: str) -> str:
    return _ESCAPED.sub(lambda found: found[1] or _CHARACTERS[found[0]], text)


def code(text: str) -> str:
    """A path or the like as a code span, from which `uncode` gets every byte back."""
    return f"`{_NOT_IN_CODE.sub(lambda found: quote(found[0], errors='surrogateescape'), text)}`"


def uncode(text: str) -> str:
    return unquote(text, errors="surrogateescape")
