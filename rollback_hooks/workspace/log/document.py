"""A log file as entries among other people's lines, all of which survive a write."""

import codecs
import re
from dataclasses import dataclass, replace
from pathlib import Path

from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.system.files import read_if_present, write_atomically
from rollback_hooks.workspace.log.entry import ARROWS, START, Regression, continues_head, missing_answers, parse

_FENCE = re.compile(r" {0,3}(```|~~~)")
_FRAME = re.compile(r"$|# |---$|\*\*Policy:|.*what broke → why|(?=.*🟢)(?=.*🔴)")
_LIKE_AN_ENTRY = rf"""(?x) [-*#|>\\\d.):\s]* (?:[🟢🔴]|(?:red|green)_circle:) | \d+[.)]\s+\*\* | .*\bTests\ ["“]
    | (?:[-*+|\#]|\d+[.)]) .* (?: \d{{4}}-\d\d-\d\d | {ARROWS[1]}.*{ARROWS[1]} )"""


@dataclass(frozen=True, slots=True)
class UnreadLine:
    """A line that may be meant as an entry, and from which nothing or too little is learnt."""

    file: str
    line: int
    text: str
    problem: str


@dataclass(eq=False, slots=True)
class Block:
    lines: list[str]
    entry: Regression


def _fenced(lines: list[str]) -> set[int]:
    """Return the indexes of the lines in code blocks, which are examples. An unclosed fence hides nothing."""
    fences = [index for index, line in enumerate(lines) if _FENCE.match(line)]
    return {index for start, end in zip(fences[::2], fences[1::2], strict=False) for index in range(start, end + 1)}


def _belongs_to(entry: list[str], line: str) -> bool:
    if line[:1].isspace():
        return bool(line.strip())
    return not any(previous[:1].isspace() for previous in entry[1:]) and continues_head(entry[-1], line)


class Document:
    def __init__(self, path: Path, template: str, *, archive: bool = False, content: bytes | None = None) -> None:
        """Read the file at `path`, or `content` in its place."""
        self.path = path
        self._archive = archive
        content = (read_if_present(path) or b"") if content is None else content
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise RollbackError(f"{path} is saved as UTF-16. Save it as UTF-8, then try again.")
        text = content.decode("utf-8", "surrogateescape")
        self._bom = "\ufeff" if text.startswith("\ufeff") else ""
        self._newline = max(("\n", "\r\n", "\r"), key=re.findall(r"\r\n?|\n", text).count)
        text = text.removeprefix(self._bom)
        self._parts = self._read(re.split(r"\r\n?|\n", (text if text.strip() else template).rstrip("\r\n")))
        self.changed = False

    def _read(self, lines: list[str]) -> list[str | Block]:
        groups: list[str | list[str]] = []
        fenced = _fenced(lines)
        for index, line in enumerate(lines):
            if START.match(line) and index not in fenced:
                groups.append([line])
            elif groups and isinstance(groups[-1], list) and _belongs_to(groups[-1], line):
                groups[-1].append(line)
            else:
                groups.append(line)
        return [group if isinstance(group, str) else self._block(group) for group in groups]

    def _block(self, lines: list[str]) -> Block:
        return Block(lines, replace(parse(lines), archived=self._archive))

    @property
    def blocks(self) -> list[Block]:
        return [part for part in self._parts if isinstance(part, Block)]

    def _lines(self) -> list[tuple[str, Block | None]]:
        """Return each line of the file, with the entry to which it belongs."""
        groups = (([part], None) if isinstance(part, str) else (part.lines, part) for part in self._parts)
        return [(line, block) for lines, block in groups for line in lines]

    def unread_lines(self) -> list[UnreadLine]:
        """Return the entries that lack an answer, and lines that look like entries. Without entries, all prose does."""
        lines, has_entries, found = self._lines(), bool(self.blocks), []
        fenced = _fenced([line for line, _ in lines])
        for index, (line, block) in enumerate(lines):
            text, problem = line.strip(), None
            if block and line == block.lines[0] and (missing := missing_answers(block.entry)):
                problem = f"entry {block.entry.number} has no {' and no '.join(missing)} that can be read"
            elif not (block or index in fenced or _FRAME.match(text)):
                problem = "this is not an entry" if not has_entries or re.match(_LIKE_AN_ENTRY, text) else None
            if problem:
                found.append(UnreadLine(self.path.name, index + 1, text, problem))
        return found

    def add(self, lines: list[str]) -> Block:
        """Add an entry after the others: before the rule above the policy line, or at the end if there is none."""
        block, at = self._block(lines), self._end_of_entries()
        follows_entry = at > 0 and self._archive and isinstance(self._parts[at - 1], Block)
        blank_before = [""] if at > 0 and self._parts[at - 1] != "" and not follows_entry else []
        blank_after = [""] if at < len(self._parts) else []
        self._parts[at:at] = [*blank_before, block, *blank_after]
        self.changed = True
        return block

    def _end_of_entries(self) -> int:
        parts = self._parts
        policy = next((n for n, p in enumerate(parts) if isinstance(p, str) and p.startswith("**Policy:**")), None)
        if policy is None:
            return len(parts)
        last = max((n for n in range(policy) if isinstance(parts[n], Block)), default=None)
        rules = [n for n in range(last or 0, policy) if isinstance(p := parts[n], str) and p.strip() == "---"]
        # Without entries to go by, an earlier rule may belong to front matter.
        return (rules[-1] if last is None else rules[0]) if rules else policy

    def rewrite(self, block: Block, lines: list[str]) -> None:
        self.changed |= lines != block.lines
        block.lines, block.entry = lines, self._block(lines).entry

    def remove(self, block: Block) -> None:
        at = self._parts.index(block)
        if self._parts[at + 1 : at + 2] == [""] and self._parts[at - 1 : at] == [""]:
            del self._parts[at + 1]
        del self._parts[at]
        self.changed = True

    @property
    def text_lines(self) -> list[str]:
        """The lines that belong to no entry."""
        return [part for part in self._parts if isinstance(part, str)]

    def append_text(self, lines: list[str]) -> None:
        self._parts += ["", *(lines if lines[-1].strip() else lines[:-1])]
        self.changed = True

    def encode(self) -> bytes:
        text = self._bom + "".join(line + self._newline for line, _ in self._lines())
        return text.encode("utf-8", "surrogateescape")

    def save(self) -> None:
        write_atomically(self.path, self.encode())
        self.changed = False
