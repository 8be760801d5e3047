"""The copy of a Postgres database: a script that makes it, a dividing line, and a plain dump of its content."""

import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, compress, count
from operator import lt

from rollback_hooks.workspace.databases.postgres_programs import Programs
from rollback_hooks.workspace.store.objects import CHUNK_SIZE, pieces_of

_DIVIDER = b"\n-- rollback-hooks: the content follows\n"
_ENTRY = b"\n-- Name: "
_END_OF_LARGE_OBJECTS = b"SELECT pg_catalog.lo_close(0);\n\nCOMMIT;"
_AVERAGE_CHUNK = 16 << 10
_SHORTEST_CHUNK = 2 << 10
_OPTIONS = ("--no-password", "--lock-wait-timeout=3000")


def dump(programs: Programs, database: str, snapshot: str, secret: str) -> Iterator[bytes]:
    """Yield the chunks of a copy. With a fixed key, a dump differs from the last one only where the database does."""
    options = [*_OPTIONS, *([f"--restrict-key={secret}"] if programs.takes_a_restrict_key else [])]
    creation = b"".join(programs.output_of(database, "pg_dump", *options, "--create", "--schema-only", "-N", "*"))
    # Extensions and the like belong to no schema. They are content, and the dump that follows has them again.
    start, *entries = creation.split(_ENTRY)
    own_part = _ENTRY.join([start, *(entry for entry in entries if re.match(rb"DATABASE |.*; Type: DATABASE", entry))])
    content = programs.output_of(database, "pg_dump", *options, f"--snapshot={snapshot}")
    return chunks_by_content(chain([own_part + _DIVIDER], content))


def chunks_by_content(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Yield chunks that end where a line's own hash says so. A new or changed row then changes only its own chunk."""
    pending, rest = bytearray(), b""
    chance_for_a_byte = (1 << 32) // _AVERAGE_CHUNK
    for piece in pieces:
        *lines, rest = (rest + piece).split(b"\n")
        # These iterators run at the speed of C, which matters for ten million lines.
        is_an_end = map(lt, map(zlib.crc32, lines), map(chance_for_a_byte.__mul__, map(len, lines)))
        start = 0
        for end in compress(count(1), is_an_end):
            pending += b"\n".join([*lines[start:end], b""])
            start = end
            if len(pending) >= _SHORTEST_CHUNK:
                yield from pieces_of(bytes(pending), CHUNK_SIZE)
                pending.clear()
        pending += b"\n".join([*lines[start:], b""])
        while len(pending) > 2 * CHUNK_SIZE:
            yield bytes(pending[:CHUNK_SIZE])
            del pending[:CHUNK_SIZE]
    yield from pieces_of(bytes(pending) + rest, CHUNK_SIZE)


def split(copy: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Return the script that makes the database, which is empty if there was none, and the dump of its content."""
    start = b""
    while _DIVIDER not in start and (chunk := next(copy, None)) is not None:
        start += chunk
    creation, _, content = start.partition(_DIVIDER)
    return creation, chain([content], copy)


def statements_to_empty(programs: Programs, database: str, kept_extensions: list[str]) -> bytes:
    """Return statements that drop all that the database holds now. pg_dump knows each kind of object, and we do not."""
    schema = b"".join(programs.output_of(database, "pg_dump", *_OPTIONS, "--schema-only", "--clean", "--if-exists"))
    drops = re.findall(rb"(?m)^DROP (?!INDEX).*(?=;$)", schema.partition(_ENTRY)[0])
    kept = [f"DROP EXTENSION IF EXISTS {name}".encode() for name in kept_extensions]
    statements = [drop + b" CASCADE;\n" for drop in drops if drop not in kept]
    return b"".join([*statements, b"SELECT pg_catalog.lo_unlink(oid) FROM pg_catalog.pg_largeobject_metadata;\n"])


def for_one_transaction(content: Iterator[bytes], kept_extensions: list[str]) -> Iterator[bytes]:
    """Yield a dump without the COMMIT after its large objects, which would leave half a database after a kill."""
    rest = b""
    for chunk in _without_comments_on(kept_extensions, content):
        text = (rest + chunk).replace(_END_OF_LARGE_OBJECTS, _END_OF_LARGE_OBJECTS.removesuffix(b"COMMIT;"))
        yield text[: -len(_END_OF_LARGE_OBJECTS)]
        rest = text[-len(_END_OF_LARGE_OBJECTS) :]
    yield rest


def _without_comments_on(extensions: list[str], content: Iterator[bytes]) -> Iterator[bytes]:
    """Yield a dump without its comments on these extensions, since only their owner may set those."""
    names = b"|".join(re.escape(name.encode()) for name in extensions)
    for chunk in content if extensions else ():
        definitions, mark, rows = chunk.partition(b"\nCOPY ")
        yield re.sub(rb"(?m)^COMMENT ON EXTENSION (?:%b) IS .*;$" % names, b"", definitions) + mark + rows
        if mark or chunk.startswith(b"COPY "):
            break
    yield from content
