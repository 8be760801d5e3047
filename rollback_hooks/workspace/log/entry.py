"""One entry of the log: its line, and the indented lines of evidence under it."""

import hashlib
import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

_ENTITIES = {"<": "&lt;", "→": "&rarr;", "&": "&amp;"}
_CHARACTERS = {entity: character for character, entity in _ENTITIES.items()}
_PUNCTUATION = r"[!-/:-@\[-`{-~]"
# Escape as little as possible, since people also read the raw file: C:\new and snake_case stay as they are.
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
    """Return a path or the like as a code span, from which `uncode` gets every byte back."""
    return f"`{_NOT_IN_CODE.sub(lambda found: quote(found[0], errors='surrogateescape'), text)}`"


def uncode(text: str) -> str:
    return unquote(text, errors="surrogateescape")


UNEXPLAINED = "not yet explained"
MOST_PATHS = 20

START = re.compile(r"[ \xa0]{0,3}(\d{1,9})[.)]\s+(🟢|🔴)\ufe0f?\s*")
_DATED_TITLE = re.compile(r"(?:(\*\*|__)(.*?)\1|([^→>]*?))\s*[(\[](\d{4}-\d\d-\d\d)[)\]]\s*(?::|[\u2014\u2013-]*>?)\s*")
_BOLD_TITLE = re.compile(r"(\*\*|__)(.+?)\1()(?:\s*\([^()]*\d[^()]*\))?()(?:\s*[:\u2014\u2013-]+\s+|\.?$)")
_TYPED_ARROW = r"(?:[→⇒⟶➔➜➡]\ufe0f?|[=\u2014\u2013-]{1,3}(?:\\?>|&gt;))"
# An answer may hold "->" as well, so a looser spelling counts only in a line that lacks the stricter one.
ARROWS = (" → ", rf"\s+{_TYPED_ARROW}\s+", rf"\s*{_TYPED_ARROW}\s*")
_OUTCOME = r"(?=Rolled back|Rollback to|Took back|No rollback)"
_PRINCIPLE = re.compile(r"\s*Tests [\"“](.*?)(?:[\"”][^\"”]*)?$")
_TYPED_PRINCIPLE = re.compile(
    r"""(?ix) \s* [*_]* \b (?: tests | tested | principle(?:\ tested)? | lesson ) [*_]*
    (?: :[*_]*\s* | \s+(?=["“„'\u2018«`*]) ) ["“„'\u2018«`*\s]* (.*?) ["”“'\u2019»`*.\s]* $"""
)
_EVIDENCE = re.compile(r"\s+[-*]\s+(Reason|Agent|Tool|Paths|Retired|Key):\s(.*)")
_ANSWER = re.compile(r"(?i)\s+[-*]\s+[*_]*(?:(why|cause)|principle|lesson)[*_]*:[*_]*\s+[\"“]?(.*?)(?:[\"”]\.?)?\s*$")
_LOST = re.compile(r"((?:`[^`]*`|[^`])*?)Lost:(.*)")


@dataclass(frozen=True, slots=True)
class Regression:
    """An entry of the regression log. It is `prompted` (🔴) if a person caught the mistake, and otherwise 🟢."""

    number: int
    date: str
    what: str
    why: str
    principle: str
    outcome: str
    prompted: bool
    pending: bool = field(init=False)
    retired: str | None = None
    """The day on which its lesson was ended."""
    agent: str | None = None
    tool: str | None = None
    paths: tuple[str, ...] = ()
    key: str = ""
    """An id that stays the same through edits and renumbering."""
    archived: bool = False
    lost: tuple[str, ...] = ()
    """What the mistake destroyed that git could not give back: files, folders with a final slash, and REF@COMMIT."""
    reason: str | None = None
    """The reason that a person gave for a rollback without the three answers."""

    def __post_init__(self) -> None:
        # Derived from the text, so that answers typed into the file count as given.
        object.__setattr__(self, "pending", self.why == UNEXPLAINED)


def principle_key(entry: Regression) -> str:
    """Return a key that is the same for two wordings that differ only in case and punctuation."""
    return " ".join(re.findall(r"\w+", entry.principle.casefold())) or entry.principle


def missing_answers(entry: Regression) -> list[str]:
    """Return what an entry lacks in order to teach, as when it was typed in a form that is not understood."""
    answers = {"cause": entry.why, "principle": entry.principle}
    missing = [name for name, answer in answers.items() if answer in ("", UNEXPLAINED)]
    return [] if entry.pending or entry.retired else missing


def head_line(entry: Regression) -> str:
    what, flag = escape(entry.what), "🔴" if entry.prompted else "🟢"
    summary = f'{what} → {escape(entry.why)} → {escape(entry.outcome)} Tests "{escape(entry.principle)}".'
    return f"{entry.number}. {flag} **{what}** ({entry.date}) — {summary}"


def _evidence(entry: Regression) -> dict[str, str]:
    """Return the lines of evidence by their names.

    Git's union merge keeps two entries apart only while no more than three lines in a row are the same in both.
    That is why what was lost has no line of its own.
    """
    paths = ", ".join(map(code, entry.paths))
    lost = f"Lost: {', '.join(map(code, entry.lost))}" if entry.lost else ""
    return {
        "Reason": escape(entry.reason or ""),
        "Agent": escape(entry.agent or ""),
        "Tool": escape(entry.tool or ""),
        "Paths": ". ".join(filter(None, (paths, lost))),
        "Retired": escape(entry.retired or ""),
        "Key": entry.key,
    }


def render(entry: Regression, lines: list[str] | None = None) -> list[str]:
    """Return an entry's lines. Given its present `lines`, only those whose meaning changed are written anew."""
    old = parse(lines) if lines else None
    result = list(lines or [""])
    if old is None or head_line(old) != head_line(entry):
        result[: _length_of_head(result)] = [head_line(entry)]
    before = _evidence(old) if old else {}
    for name, value in _evidence(entry).items():
        if value != before.get(name, ""):
            result = [line for line in result if not ((found := _EVIDENCE.match(line)) and found[1] == name)]
            if value:
                result.append(f"{' ' * (len(str(entry.number)) + 2)}- {name}: {value}")
    return result


def renumbered(lines: list[str], number: int) -> list[str]:
    return [re.sub(r"\d+", str(number), lines[0], count=1), *lines[1:]]


def continues_head(previous: str, line: str) -> bool:
    """Return whether an editor wrapped an entry's first line here. It goes on until the principle has closed it."""
    is_closed = re.search(r"[\"”]\.?\s*$", previous)
    return not is_closed and not re.match(r"\s*(?:$|[-*+#]+\s|---|\*\*Policy|[>|]|```|~~~|\d+[.)]\s)", line)


def _length_of_head(lines: list[str]) -> int:
    return next((at for at in range(1, len(lines)) if not continues_head(lines[at - 1], lines[at])), len(lines))


def parse(lines: list[str]) -> Regression:
    """Read an entry, however people have edited it. Its first line must match START."""
    start = START.match(lines[0])
    assert start is not None
    evidence = {found[1]: found[2].strip() for line in lines[1:] if (found := _EVIDENCE.match(line))}
    text = " ".join(line.strip() for line in [lines[0][start.end() :], *lines[1 : _length_of_head(lines)]])
    # Text that is pasted from a web page has non-breaking spaces.
    text = re.sub("[\xa0\u2007\u202f]", " ", text)
    title = _DATED_TITLE.match(text) or _BOLD_TITLE.match(text)
    heading, date, summary = (title[2] or title[3] or "", title[4], text[title.end() :]) if title else ("", "", text)
    what, why, outcome, principle = map(unescape, _summary(heading, summary))
    for answer in filter(None, map(_ANSWER.match, lines[1:])):
        if answer[1] and why in ("", UNEXPLAINED):
            why = unescape(answer[2])
        elif not answer[1] and principle in ("", UNEXPLAINED):
            principle = unescape(answer[2])
    content = "\0".join((date, what, why, outcome)).encode(errors="backslashreplace")
    key = re.fullmatch(r"[\w-]+", evidence.get("Key", ""), re.ASCII)
    both = _LOST.match(evidence.get("Paths", ""))
    paths, lost = both.groups() if both else (evidence.get("Paths", ""), "")
    return Regression(
        int(start[1]),
        date,
        what,
        why,
        principle,
        outcome,
        prompted=start[2] == "🔴",
        retired=unescape(evidence.get("Retired", "")) or None,
        agent=unescape(evidence.get("Agent", "")) or None,
        tool=unescape(evidence.get("Tool", "")) or None,
        paths=_code_spans(paths),
        lost=_code_spans(lost),
        reason=unescape(evidence.get("Reason", "")) or None,
        key=key[0] if key else hashlib.sha256(content).hexdigest()[:12],
    )


def _code_spans(text: str) -> tuple[str, ...]:
    return tuple(map(uncode, re.findall("`([^`]+)`", text)))


def _summary(title: str, text: str) -> tuple[str, str, str, str]:
    """Return the parts of `WHAT → WHY → OUTCOME Tests "PRINCIPLE".` In older logs, any answer may hold an arrow."""
    arrow = max(ARROWS, key=lambda spelling: min(len(re.findall(spelling, text)), 2))
    repeated_title = re.match(re.escape(title) + arrow, text) if title else None
    text = text[repeated_title.end() :] if repeated_title else text
    outcome_at = re.search(arrow + _OUTCOME, text)
    start = outcome_at.end() if outcome_at else 0
    tests = _PRINCIPLE.search(text, start) or _TYPED_PRINCIPLE.search(text, start)
    text, principle = (text[: tests.start()], tests[1]) if tests else (text, "")
    # The pieces are the answers with the arrows between them, so that an answer can be joined as it was typed.
    pieces = re.split(f"({arrow})", text[: outcome_at.start()] if outcome_at else text)
    outcome = text[outcome_at.end() :] if outcome_at else ""
    what = title
    if not repeated_title and (pieces[1:] or not title):
        what, pieces = title or pieces[0], pieces[2:]
    if pieces[1:] and not outcome_at:
        outcome, pieces = pieces[-1], pieces[:-2]
    return what, "".join(pieces) if outcome else "".join(pieces).removesuffix("."), outcome, principle
