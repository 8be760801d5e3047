"""Differences as a patch that `git apply` takes."""

import difflib
import io
import os
import re
import stat
from collections.abc import Collection, Iterator
from typing import Any

from rollback_hooks.workspace.store.objects import Objects
from rollback_hooks.workspace.store.trees import Delta, Entry

MOST_BYTES = 1 << 20
MOST_LINES = 20_000

_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')


class _BoundedMatcher(difflib.SequenceMatcher[int]):
    """difflib's grouping into hunks, over RapidFuzz's diff: difflib's own takes minutes on repetitive files."""

    def __init__(self, old: list[bytes], new: list[bytes]) -> None:
        from rapidfuzz.distance import Indel

        super().__init__(None, (), ())
        numbers: dict[bytes, int] = {}
        numbered = ([numbers.setdefault(line, len(numbers)) for line in lines] for lines in (old, new))
        self._opcodes: list[Any] = [tuple(opcode) for opcode in Indel.opcodes(*numbered)]

    def get_opcodes(self) -> list[Any]:
        return self._opcodes


def why_not_text(content: bytes) -> str | None:
    if len(content) > MOST_BYTES:
        return "over 1 MiB"
    if b"\0" in content:
        return "binary"
    return "over 20,000 lines" if content.count(b"\n", 0, -1) >= MOST_LINES else None


def texts_of(objects: Objects, old: Entry | None, new: Entry | None) -> tuple[bytes, bytes] | None:
    """Return the content of two versions, or None unless both are text files."""
    if not (old and new and old.is_file and new.is_file) or max(old.size, new.size) > MOST_BYTES:
        return None
    texts = objects.read(old.digest), objects.read(new.digest)
    return None if any(map(why_not_text, texts)) else texts


def hunks(old: bytes, new: bytes, context: int = 3) -> Iterator[bytes]:
    # Only "\n" ends a line for git; `splitlines` would also cut at a lone "\r".
    old_lines, new_lines = io.BytesIO(old).readlines(), io.BytesIO(new).readlines()
    for group in _BoundedMatcher(old_lines, new_lines).get_grouped_opcodes(context):
        yield b"@@ -%b +%b @@\n" % (_span(group[0][1], group[-1][2]), _span(group[0][3], group[-1][4]))
        added: list[bytes] = []
        for tag, old_start, old_end, new_start, new_end in group:
            if tag == "equal":
                yield from _marked(b"+", added)
                yield from _marked(b" ", old_lines[old_start:old_end])
                added = []
            else:
                yield from _marked(b"-", old_lines[old_start:old_end])
                added += new_lines[new_start:new_end]
        yield from _marked(b"+", added)


def separate_hunks(old: bytes, new: bytes) -> list[bytes]:
    found: list[list[bytes]] = []
    for line in hunks(old, new):
        if line.startswith(b"@@"):
            found.append([])
        found[-1].append(line)
    return [b"".join(lines) for lines in found]


def without_hunks(old: bytes, new: bytes, numbers: Collection[int]) -> bytes:
    """Return `new`, with these of its `separate_hunks` as they were in `old`."""
    old_lines, lines = io.BytesIO(old).readlines(), io.BytesIO(new).readlines()
    groups = list(_BoundedMatcher(old_lines, lines).get_grouped_opcodes(3))
    for group in (groups[number] for number in sorted(numbers, reverse=True)):
        lines[group[0][3] : group[-1][4]] = old_lines[group[0][1] : group[-1][2]]
    return b"".join(lines)


def _span(start: int, end: int) -> bytes:
    if end - start == 1:
        return b"%d" % end
    return b"%d,%d" % (start + 1 if end > start else start, end - start)


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield mark + line if line.endswith(b"\n") else mark + line + b"\n\\ No newline at end of file\n"


def quoted(path: str) -> bytes:
    raw = os.fsencode(path)
    escaped = _NEEDS_ESCAPE.sub(lambda found: b"\\%03o" % found[0][0], raw)
    return raw if escaped == raw else b'"%b"' % escaped


def skipped_line(path: str, reason: str) -> bytes:
    return b"Patch skipped: %b (%b)\n" % (quoted(path), reason.encode())


def file_header(old_name: str | None, new_name: str | None) -> bytes:
    def line(mark: bytes, name: str | None) -> bytes:
        # The tab tells where a name with spaces ends.
        return b"%b %b%b\n" % (mark, quoted(name) if name else b"/dev/null", b"\t" if name and " " in name else b"")

    return line(b"---", old_name) + line(b"+++", new_name)


def patch(objects: Objects, delta: Delta) -> str:
    """Return one path's part of a patch. It is empty if git cannot express the change, as for a folder."""
    return _patch(objects, delta).decode(errors="surrogateescape")


def _patch(objects: Objects, delta: Delta) -> bytes:
    path = delta.path
    old, new = (None if entry is None or entry.is_folder else entry for entry in (delta.old, delta.new))
    if any(entry and entry.size > MOST_BYTES for entry in (old, new)):
        return skipped_line(path, "over 1 MiB")
    before, after = (objects.read(entry.digest) if entry else b"" for entry in (old, new))
    if before != after and (reason := why_not_text(before) or why_not_text(after)):
        return skipped_line(path, reason)
    if old and new and old.is_link != new.is_link:
        return _file_patch(path, old, None, before, b"") + _file_patch(path, None, new, b"", after)
    if before == after and _git_mode(old) == _git_mode(new):
        return b""
    return _file_patch(path, old, new, before, after)


def _git_mode(entry: Entry | None) -> bytes:
    if entry is None:
        return b""
    return b"120000" if entry.is_link else b"100755" if entry.mode & stat.S_IXUSR else b"100644"


def _file_patch(path: str, old: Entry | None, new: Entry | None, before: bytes, after: bytes) -> bytes:
    lines = [b"diff --git %b %b\n" % (quoted(f"a/{path}"), quoted(f"b/{path}"))]
    old_mode, new_mode = _git_mode(old), _git_mode(new)
    if old_mode and new_mode:
        if old_mode != new_mode:
            lines.append(b"old mode %b\nnew mode %b\n" % (old_mode, new_mode))
    elif old_mode or new_mode:
        lines.append(b"%b file mode %b\n" % (b"deleted" if old_mode else b"new", old_mode or new_mode))
    if before != after:
        lines.append(file_header(f"a/{path}" if old else None, f"b/{path}" if new else None))
        lines.extend(hunks(before, after))
    return b"".join(lines)
