"""A command's syntax tree, from tree-sitter-bash."""

import time

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_LONGEST_COMMAND = 64 << 10
_MAX_PIPES = 1000
_MAX_NODES = 20_000
_CHUNK_SIZE = 256
_LANGUAGE = Language(tree_sitter_bash.language())


def parse(source: bytes, deadline: float) -> Node | None:
    """Return the syntax tree, or None if the command is too large to read while an agent waits.

    `deadline` is a value of `time.thread_time()`.
    """

    def read(offset: int, _: object) -> bytes:
        # Some broken commands take the parser minutes. It gives up once it is told that the text has ended.
        return source[offset : offset + _CHUNK_SIZE] if time.thread_time() < deadline else b""

    # An unfinished pipeline takes the parser quadratic time after its last read, where no deadline reaches it.
    if len(source) > _LONGEST_COMMAND or source.count(b"|") > _MAX_PIPES:
        return None
    parser = Parser(_LANGUAGE)
    if len(source) > 4 * _CHUNK_SIZE:
        size = parser.parse(read).root_node.descendant_count
        if size > _MAX_NODES or time.thread_time() >= deadline:
            return None
    # Only the nodes of a tree that was parsed from the bytes themselves give their text quickly.
    return parser.parse(source).root_node
