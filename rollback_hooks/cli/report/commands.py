"""A call's command for the report, without the content that it spells out for a private file."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath

from tree_sitter import Node

from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.masking import MASK, Masker
from rollback_hooks.cli.report.privacy import Privacy
from rollback_hooks.history.summaries.calls import CallSummary
from rollback_hooks.shell.parsing import parse

_PRINT_THEIR_ARGUMENTS = (b"echo", b"printf", b"sed")
_QUOTED = ("string", "raw_string", "ansi_c_string", "heredoc_body")
_SEQUENCES = ("program", "list", "pipeline", "redirected_statement")
_LARGEST_SEARCHED = 1 << 16
_MOST_SEARCHED = 20
_SECONDS_TO_PARSE = 1


def shown_command(call: CallSummary, privacy: Privacy, masker: Masker) -> str:
    """Return the command with its secrets masked, as well as any text that it writes into a private file."""
    command, names, content = call.row.command or "", _private_targets(call, privacy), _private_content(call, privacy)
    if names or content != b"":
        command = without_written_text(masker.mask(command), names, content)
    return masker.mask(command)


def _private_targets(call: CallSummary, privacy: Privacy) -> set[str]:
    """Return the names of the private files that the command visibly writes."""
    return {
        PurePath(touch.path).name
        for part in call.parts
        for touch in part.row.touches
        if touch.among == "all" and touch.how not in ("remove", "move")
        if part.root.is_loose or privacy.is_private_path(touch.path[1:])
    }


def _private_content(call: CallSummary, privacy: Privacy) -> bytes | None:
    """Return what the private files held that the call changed, or None if that is no longer known."""
    if any((part.is_pruned or part.is_damaged) and part.row.owns is None for part in call.parts):
        return None
    found: list[bytes] = []
    for file in call.files:
        delta = file.deltas[-1]
        is_searched = delta.new and delta.new.is_file and delta.new.size <= _LARGEST_SEARCHED
        is_private = file.root.is_loose or privacy.why_left_out(delta)
        if delta.new and is_searched and is_private and len(found) < _MOST_SEARCHED:
            with suppress(RollbackError):
                found.append(file.root.store.objects.read(delta.new.digest))
    return b"\n".join(found)


def without_written_text(command: str, names: set[str], content: bytes | None) -> str:
    """Return the command without the text that it prints into files of these names, or quotes from `content`."""
    source = command.encode(errors="backslashreplace")
    root = parse(source, time.thread_time() + _SECONDS_TO_PARSE)
    if root is None:
        return f"{command.split()[0]} {MASK}"
    targets = [name.encode(errors="backslashreplace") for name in names]
    statements = _statements(root)
    naming = [nodes for nodes in statements if any(name in _text(node) for node in nodes for name in targets)]
    # If no statement names the file, any of them may have reached it through a variable or a pattern.
    writing = statements if content is None or (targets and not naming) else naming
    pieces, position = list[bytes](), 0
    for nodes in statements:
        for node, is_printed in _literals(nodes):
            text = _text(node)
            is_only_a_path = re.fullmatch(rb"\S+", text) and text.strip(b"\"'").rpartition(b"/")[2] in targets
            may_be_a_script_that_writes = content is None or any(name in text for name in targets)
            if nodes in writing and (is_printed or may_be_a_script_that_writes) and not is_only_a_path:
                text = MASK.encode() + (b"\n" if text.endswith(b"\n") else b"")
            else:
                text = re.sub(
                    rb"[\w+@.-]{6,}", lambda word: MASK.encode() if word[0] in (content or b"") else word[0], text
                )
            pieces += source[position : node.start_byte], text
            position = node.end_byte
    return b"".join([*pieces, source[position:]]).decode(errors="replace")


def _text(node: Node | None) -> bytes:
    return (node and node.text) or b""


def _statements(root: Node) -> list[list[Node]]:
    """Return the nodes of each pipeline. The parser itself attaches the redirection in `a && b > f` to both."""
    statements: list[list[Node]] = [[]]
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type in ("&&", "||") or node.parent == root:
            statements.append([])
        if node.type in _SEQUENCES:
            pending += reversed(node.children)
        else:
            statements[-1].append(node)
    return statements


def _literals(nodes: list[Node]) -> Iterator[tuple[Node, bool]]:
    """Yield, in order, each node that spells out text, and whether that text is output or input as it stands."""
    pending = nodes[::-1]
    while pending:
        node = pending.pop()
        parent = node.parent or node
        is_an_argument = node.type in (*_QUOTED, "word", "concatenation", "number")
        is_printed = is_an_argument and (
            node.type == "heredoc_body"
            or parent.type == "herestring_redirect"
            or _text(parent.child_by_field_name("name")) in _PRINT_THEIR_ARGUMENTS
        )
        if is_printed and not re.fullmatch(rb"-[A-Za-z]{1,3}", _text(node)):
            yield node, True
        elif node.type in _QUOTED or (is_an_argument and parent.type == "variable_assignment"):
            yield node, False
        else:
            pending += reversed(node.children)
