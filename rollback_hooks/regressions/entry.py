"""One entry of the log: its line, and the indented lines of evidence under it."""

import hashlib
import re
from dataclasses import dataclass, field

from rollback_hooks.regressions.markup import code, escape, uncode, unescape

UNEXPLAINED = "not yet explained"
MOST_PATHS = 20

START = re.compile(r"[ \xa0]{0,3}(\d{1,9})[.)]\s+(🟢|🔴)\ufe0f?\s*")
_TITLE = re.compile(r"\*\*(.*?)\*\*\s*\((\d{4}-\d\d-\d\d)\)\s*[\u2014\u2013-]*\s*")
_OUTCOME = re.compile(r" → (?=Rolled back|Rollback to|Took back|No rollback)")
_PRINCIPLE = re.compile(r"\s*Tests [\"“]")
_EVIDENCE = re.compile(r"\s+[-*]\s+(Reason|Agent|Tool|Paths|Retired|Key):\s(.*)")
_LOST = re.compile(r"((?:`[^`]*`|[^`])*?)Lost:(.*)")


@dataclass(frozen=True, slots=True)
class Regression:
    """An entry of the regression log. `prompted` is 🔴, a person caught it; otherwise it is 🟢."""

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
    """Follows the entry through edits and renumbering."""
    archived: bool = False
    lost: tuple[str, ...] = ()
    """What the mistake destroyed that git could not give back: files, folders with a final slash, and REF@COMMIT."""
    reason: str | None = None
    """What the person said who rolled back without the three answers."""

    def __post_init__(self) -> None:
        # Derived from the text, so that answers typed into the file count as given.
        object.__setattr__(self, "pending", self.why == UNEXPLAINED)


def principle_key(entry: Regression) -> str:
    """The same for two wordings that differ only in case and punctuation."""
    return " ".join(re.findall(r"\w+", entry.principle.casefold())) or entry.principle


def head_line(entry: Regression) -> str:
    what, flag = escape(entry.what), "🔴" if entry.prompted else "🟢"
    story = f'{what} → {escape(entry.why)} → {escape(entry.outcome)} Tests "{escape(entry.principle)}".'
    return f"{entry.number}. {flag} **{what}** ({entry.date}) — {story}"


def _evidence(entry: Regression) -> dict[str, str]:
    """Git's union merge keeps two entries apart only while no more than three lines in a row are the same in both.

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
    """An entry's lines. Given its present `lines`, only those whose meaning changed are written anew."""
    old = parse(lines) if lines else None
    result = list(lines or [""])
    if old is None or head_line(old) != head_line(entry):
        result[0] = head_line(entry)
    before = _evidence(old) if old else {}
    for name, value in _evidence(entry).items():
        if value != before.get(name, ""):
            result = [line for line in result if not ((found := _EVIDENCE.match(line)) and found[1] == name)]
            if value:
                result.append(f"{' ' * (len(str(entry.number)) + 2)}- {name}: {value}")
    return result


def renumbered(lines: list[str], number: int) -> list[str]:
    return [re.sub(r"\d+", str(number), lines[0], count=1), *lines[1:]]


def parse(lines: list[str]) -> Regression:
    """Read an entry, however people have edited it. Its first line must match START."""
    start = START.match(lines[0])
    assert start is not None
    evidence = {found[1]: found[2].strip() for line in lines[1:] if (found := _EVIDENCE.match(line))}
    text = lines[0][start.end() :].strip()
    # An editor may have wrapped the line, which then goes on until the principle has closed it.
    for line in lines[1:]:
        if re.search(r"[\"”]\.?$", text) or re.match(r"\s*[-*]\s", line):
            break
        text = f"{text} {line.strip()}"
    # Text that is pasted from a web page has non-breaking spaces.
    text = re.sub("[\xa0\u2007\u202f]", " ", text)
    title = _TITLE.match(text)
    what, why, outcome, principle = map(
        unescape, _story(title[1] if title else "", text[title.end() if title else 0 :])
    )
    date = title[2] if title else ""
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


def _story(title: str, text: str) -> tuple[str, str, str, str]:
    """Split `WHAT → WHY → OUTCOME Tests "PRINCIPLE".` In older logs, any answer may hold an arrow."""
    if title and text.startswith(f"{title} → "):
        what, rest = title, text[len(title) + 3 :]
    else:
        what, _, rest = text.partition(" → ")
    outcome_at = _OUTCOME.search(rest)
    tests = _PRINCIPLE.search(rest, outcome_at.end() if outcome_at else 0)
    principle = re.sub(r"[\"”][^\"”]*$", "", rest[tests.end() :]) if tests else ""
    rest = rest[: tests.start()] if tests else rest
    if outcome_at:
        return title or what, rest[: outcome_at.start()], rest[outcome_at.end() :], principle
    why, arrow, outcome = rest.rpartition(" → ")
    return title or what, why if arrow else outcome, outcome if arrow else "", principle
