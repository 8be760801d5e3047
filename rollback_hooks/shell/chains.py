"""Commands that `&&`, `||` and `|` join, in the order and with the redirections that bash gives them.

The parser's tree differs from bash's reading: in `cd a && b > c | d` it hangs the redirection on `cd a && b`, and
puts all of that into the pipeline. So the tree is flattened and grouped anew.
"""

from dataclasses import dataclass, field

from tree_sitter import Node

_JOINING_NODES = ("list", "pipeline", "redirected_statement", "negated_command")
REDIRECTIONS = ("file_redirect", "heredoc_redirect", "herestring_redirect")


@dataclass(slots=True)
class Stage:
    """One command of a pipeline. `node` is None for redirections without a command."""

    node: Node | None
    redirections: list[Node] = field(default_factory=list)


@dataclass(slots=True)
class ShellPipeline:
    operator: str
    """The `&&` or `||` before this pipeline, or "" for the first."""
    stages: list[Stage] = field(default_factory=list)
    is_negated: bool = False


def pipelines_of(statement: Node) -> list[ShellPipeline]:
    pipelines, pending = [ShellPipeline("")], [statement]
    while pending:
        node, current = pending.pop(), pipelines[-1]
        if node.type in ("&&", "||"):
            pipelines.append(ShellPipeline(node.type))
        elif node.type == "!":
            current.is_negated = True
        elif node.type in _JOINING_NODES:
            pending += reversed(node.children)
        elif node.type in REDIRECTIONS:
            if not current.stages:
                current.stages.append(Stage(None))
            current.stages[-1].redirections.append(node)
            if node.type == "heredoc_redirect":
                pending += reversed(_rest_of_the_line(node))
        elif node.is_named and node.type != "comment":
            current.stages.append(Stage(node))
    return pipelines


def _rest_of_the_line(heredoc: Node) -> list[Node]:
    """Return the nodes that follow `<<EOF` on its line, which the parser puts inside the here-document's node."""
    return [
        child
        for index, child in enumerate(heredoc.children)
        if not child.type.startswith("heredoc_") and heredoc.field_name_for_child(index) != "argument"
    ]


def group_into_words(pieces: list[Node], source: bytes) -> list[list[Node]]:
    """Return the pieces grouped by word. The parser splits some words, such as one with a line continuation in it."""
    words: list[list[Node]] = []
    for piece in sorted(pieces, key=lambda piece: piece.start_byte):
        if words and not source[words[-1][-1].end_byte : piece.start_byte].replace(b"\\\n", b""):
            words[-1].append(piece)
        else:
            words.append([piece])
    return words
