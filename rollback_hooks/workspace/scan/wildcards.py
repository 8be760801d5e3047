"""One gitignore pattern as a regular expression.

Git compares bytes, so `?` matches one byte of a name and not one character. Patterns and paths are therefore both
given as text with one character for each byte.
"""

import re
import string

_CLASSES = {
    "alnum": string.ascii_letters + string.digits,
    "alpha": string.ascii_letters,
    "blank": " \t",
    "cntrl": "".join(map(chr, [*range(32), 127])),
    "digit": string.digits,
    "graph": string.ascii_letters + string.digits + string.punctuation,
    "lower": string.ascii_lowercase,
    "print": string.ascii_letters + string.digits + string.punctuation + " ",
    "punct": string.punctuation,
    "space": " \t\n\r",
    "upper": string.ascii_uppercase,
    "xdigit": string.hexdigits,
}
_NAMED_CLASS = re.compile(r"\[:([^\]]*):\]")
_LOWER_CASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_STAR = "[^/]*"
_ANY_FOLDERS = "(?:[^/]+/)*"


class MalformedPatternError(Exception):
    """Git lets such a pattern match nothing."""


def fold_case(text: str) -> str:
    """Git folds only ASCII."""
    return text.translate(_LOWER_CASE)


def to_regex(pattern: str, *, ignore_case: bool) -> str:
    """For `fullmatch`. With `ignore_case`, the path has to go through `fold_case` first."""
    pieces: list[str] = []
    at = 0
    while at < len(pattern):
        character = pattern[at]
        if character == "*":
            piece, at = _stars(pattern, at)
        elif character == "[":
            piece, at = _bracket(pattern, at + 1, ignore_case)
        elif character == "?":
            piece, at = "[^/]", at + 1
        elif character == "\\":
            piece, at = re.escape(_character_at(pattern, at + 1)), at + 2
        else:
            piece, at = re.escape(fold_case(character) if ignore_case else character), at + 1
        if piece != _ANY_FOLDERS or pieces[-1:] != [_ANY_FOLDERS]:
            pieces.append(piece)
    return _without_backtracking(pieces)


def _character_at(pattern: str, at: int) -> str:
    if at >= len(pattern):
        raise MalformedPatternError
    return pattern[at]


def _stars(pattern: str, start: int) -> tuple[str, int]:
    """Two or more stars cross folders, but only where they are a whole part of the path."""
    rest = pattern[start:].lstrip("*")
    end = len(pattern) - len(rest)
    if end - start > 1 and (start == 0 or pattern[start - 1] == "/"):
        if rest.startswith("/"):
            return _ANY_FOLDERS, end + 1
        if not rest or rest.startswith("\\/"):
            return ".*", end
    return _STAR, end


def _bracket(pattern: str, at: int, ignore_case: bool) -> tuple[str, int]:
    """`at` is just behind the opening bracket."""
    negated = _character_at(pattern, at) in "!^"
    if negated:
        at += 1
    members: set[str] = set()
    first, previous = at, None
    while at == first or _character_at(pattern, at) != "]":
        if named := _NAMED_CLASS.match(pattern, at):
            if named[1] not in _CLASSES:
                raise MalformedPatternError
            span, previous, at = _CLASSES[named[1]], None, named.end()
        elif _character_at(pattern, at) == "-" and previous and _character_at(pattern, at + 1) != "]":
            last, at = _member(pattern, at + 1)
            span, previous = "".join(map(chr, range(ord(previous), ord(last) + 1))), None
        else:
            # Git folds the case of ranges and classes, but not of a single member.
            previous, at = _member(pattern, at)
            members.add(previous)
            continue
        members.update(span, fold_case(span) if ignore_case else "")
    listed = "".join(f"\\x{ord(member):02x}" for member in sorted(members - {"/"}))
    if negated:
        return f"[^/{listed}]", at + 1
    return f"[{listed}]" if listed else "(?!)", at + 1


def _member(pattern: str, at: int) -> tuple[str, int]:
    if _character_at(pattern, at) == "\\":
        return _character_at(pattern, at + 1), at + 2
    return pattern[at], at + 1


def _without_backtracking(pieces: list[str]) -> str:
    """What stands between two stars of one name may as well match at its first place, or `*a*a*a*a*b` would hang."""
    regex, open_star = "", None
    for piece in pieces:
        if piece == _STAR and open_star is not None:
            regex = f"{regex[:open_star]}(?>{_STAR}?{regex[open_star + len(_STAR) :]})"
        if piece == _STAR:
            open_star = len(regex)
        elif piece == "/":
            open_star = None
        regex += piece
    return regex
