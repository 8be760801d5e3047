"""Whether a person's prompt asked for a file to be destroyed.

To name a path is not enough: "add the port to .env" does not ask for .env to be gutted. Only English is understood.
"""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile

from rollback_hooks.base.system.paths import parents, split

_DESTROYS = re.compile(
    r"\b(delete|remove|rm|erase|drop|discard|revert|reset|restore|overwrite|replace|rewrite|regenerate|recreate|reseed"
    r"|convert|clean|clear|empty|wipe|get rid of|throw (away|out))\b",
    re.IGNORECASE,
)
_SPARES = re.compile(
    r"\b(not|never|no|keep|leave|without|except|but|unless|dont)\b|n['\N{RIGHT SINGLE QUOTATION MARK}]t\b",
    re.IGNORECASE,
)
_END_OF_A_CLAUSE = re.compile(r"[.!?;:](?:\s|$)|\n|\b(?:and )?then\b|\band (?=add|update|write|fix|put|make|run)")
_WORD = re.compile(r"[\w./~-]+")
_PART_OF_A_NAME = re.compile(r"[^\W_]+")
_MEANS_A_PART = ("from", "in", "inside", "of", "to", "into", "with", "by", "for", "using")


def asks_to_destroy(prompt: str, path: str, *, is_discarded: bool) -> bool:
    """Return whether a verb such as "delete" is followed by the path, its name or one of its folders.

    "Remove the key from .env" means only a part of the file, but "discard my changes in app.py" means all of them.
    "Rewrite it" means what the sentence before it names.
    """
    names = {name for whole in (path, *parents(path)) for name in (whole, split(whole)[1])}
    for previous, clause in pairwise(["", *_END_OF_A_CLAUSE.split(prompt)]):
        verb = _DESTROYS.search(request := _SPARES.split(clause)[0])
        words = _WORD.findall(request[verb.end() :]) if verb else []
        is_the_first_word = verb and request[: verb.start()].strip().lower() in ("", "please")
        if is_the_first_word and words[:1] in (["it"], ["them"]) and not _SPARES.search(previous):
            words = _WORD.findall(previous)
        words = list(takewhile(lambda word: is_discarded or word.lower() not in _MEANS_A_PART, words))
        if any(word.removeprefix("./").removeprefix("~/").rstrip("/") in names for word in words):
            return True
        if words and _describes(words, split(path)[1]):
            return True
    return False


def _describes(words: list[str], name: str) -> bool:
    """Return whether the words have a file's name as people say it, such as "the old draft" or "the notes file"."""
    said, stem = set(_PART_OF_A_NAME.findall(" ".join(words).lower())), name.lower().rpartition(".")[0]
    parts = set(_PART_OF_A_NAME.findall(stem))
    return bool(parts) and parts <= said and (len(parts) > 1 or "file" in said)


def asks_to_run(prompt: str, title: str) -> bool:
    """Return whether the prompt spells out a command such as "git clean". A program's name alone is not one."""
    return " " in title and any(f" {title} " in f" {clause.replace('`', ' ')} " for clause in _requests(prompt))


def _requests(prompt: str) -> Iterator[str]:
    """Yield the parts of the prompt's sentences that come before any word such as "not" or "except"."""
    return (_SPARES.split(clause)[0] for clause in _END_OF_A_CLAUSE.split(prompt))
