"""Content, addressed by its SHA-256 and compressed. A large object is a list of smaller ones."""

import hashlib
import io
import threading
from collections.abc import Container, Iterable, Iterator
from typing import BinaryIO, NamedTuple

import zstandard

from rollback_hooks.base.errors import PreflightError
from rollback_hooks.workspace.store.database import Database
from rollback_hooks.workspace.store.git_blobs import GitBlobs, is_placeholder

CHUNK_SIZE = 1 << 20
DIGEST_SIZE = 32
LARGE_DATABASE = 16 << 20
_PAGE = 4096
_MOST_PARAMETERS = 900

# Seeing content again mends a damaged copy of it.
_PUT = """INSERT INTO objects (digest, size, chunked, data) VALUES (?, ?, ?, ?) ON CONFLICT (digest) DO UPDATE
SET size = excluded.size, chunked = excluded.chunked, data = excluded.data
WHERE data IS NOT excluded.data OR size IS NOT excluded.size OR chunked IS NOT excluded.chunked"""


class _Codec(threading.local):
    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.decompressor = zstandard.ZstdDecompressor()


_codec = _Codec()


class Packed(NamedTuple):
    """An object's row. Any thread can make one, without the database."""

    digest: bytes
    size: int
    chunked: int
    data: bytes


def digest_of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def pack(content: bytes) -> Packed:
    return Packed(hashlib.sha256(content).digest(), len(content), 0, _codec.compress(content))


def pack_chunks(chunks: Iterable[bytes], stored: Container[bytes] = (), page_size: int = 0) -> Iterator[Packed]:
    """Yield the rows of one object: its chunks, except those that are `stored` already, and last the object.

    With `page_size`, each chunk is a list of pages. A changed page then costs a short list, and not one of all pages.
    """
    whole, parts, size = hashlib.sha256(), [], 0
    for chunk in chunks:
        parts.append(digest := digest_of(chunk))
        whole.update(chunk)
        size += len(chunk)
        if digest in stored and len(parts) > 1:
            continue
        if page_size:
            yield from pack_chunks(pieces_of(chunk, page_size), stored)
        else:
            yield Packed(digest, len(chunk), 0, _codec.compress(chunk))
    if not parts:
        yield pack(b"")
    elif len(parts) > 1:
        yield Packed(whole.digest(), size, 1, b"".join(parts))


def pack_database(pieces: Iterable[bytes], size: int, stored: Container[bytes] = ()) -> Iterator[Packed]:
    """Yield the rows of a SQLite file. Its chunks are short, since its changes are small and lie all over it."""
    is_large = size > LARGE_DATABASE
    chunks = (chunk for piece in pieces for chunk in pieces_of(piece, _PAGE * (32 if is_large else 16)))
    return pack_chunks(chunks, stored, _PAGE if is_large else 0)


def pieces_of(data: bytes, size: int) -> list[bytes]:
    return [data[start : start + size] for start in range(0, len(data), size)]


def parts_of(data: bytes) -> list[bytes]:
    return pieces_of(data, DIGEST_SIZE)


class Objects:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.git_blobs = GitBlobs(database.folder / "git")

    def put_rows(self, rows: Iterable[Packed]) -> None:
        with self._database.transaction():
            self._database.run_many(_PUT, rows)

    def put(self, content: bytes) -> bytes:
        return self.put_file(io.BytesIO(content))

    def put_file(self, file: BinaryIO) -> bytes:
        for row in pack_chunks(iter(lambda: file.read(CHUNK_SIZE), b"")):
            self.put_rows([row])
        return row.digest

    def read(self, digest: bytes) -> bytes:
        return b"".join(self.stream(digest))

    def stream(self, digest: bytes) -> Iterator[bytes]:
        """Yield an object's bytes, piece by piece. The digest is checked only after the last piece."""
        if is_placeholder(digest):
            yield from pieces_of(self.git_blobs.read(digest), CHUNK_SIZE)
            return
        whole = hashlib.sha256()
        for piece in self._pieces(digest, depth=0):
            whole.update(piece)
            yield piece
        if whole.digest() != digest:
            raise _mismatch(digest)

    def check(self, digest: bytes) -> None:
        for _ in self.stream(digest):
            pass

    def all_digests(self) -> list[bytes]:
        return [digest for (digest,) in self._database.rows("SELECT digest FROM objects")]

    def oldest_first(self) -> list[bytes]:
        return [digest for (digest,) in self._database.rows("SELECT digest FROM objects ORDER BY rowid")]

    def rough_count(self) -> int:
        """Return an upper bound on the number of objects, without reading the table."""
        return int(self._database.value("SELECT max(rowid) FROM objects") or 0)

    def stored_sizes(self) -> dict[bytes, int]:
        """Return about how many bytes each object takes in the database, its row included."""
        return dict(self._database.rows("SELECT digest, length(data) + 100 FROM objects"))

    def chunk_lists(self) -> dict[bytes, bytes]:
        """Return, for each large object, the digests of its chunks in one string of bytes."""
        return dict(self._database.rows("SELECT digest, CAST(data AS BLOB) FROM objects WHERE chunked"))

    def chunks_of(self, digest: bytes) -> set[bytes]:
        """Return the object's chunks, and the pages of those."""
        chunks = self._listed_by([digest])
        return {*chunks, *self._listed_by(chunks)}

    def _listed_by(self, digests: list[bytes]) -> list[bytes]:
        found = []
        for start in range(0, len(digests), _MOST_PARAMETERS):
            some = digests[start : start + _MOST_PARAMETERS]
            sql = f"SELECT CAST(data AS BLOB) FROM objects WHERE chunked AND digest IN ({', '.join('?' * len(some))})"
            found += [part for (data,) in self._database.rows(sql, *some) for part in parts_of(data)]
        return found

    def size_of(self, digest: bytes) -> int:
        return int(self._database.value("SELECT size FROM objects WHERE digest = ?", digest) or 0)

    def delete(self, digests: Iterable[bytes]) -> None:
        self._database.run_many("DELETE FROM objects WHERE digest = ?", ((digest,) for digest in digests))

    def _pieces(self, digest: bytes, depth: int) -> Iterator[bytes]:
        rows = self._database.rows("SELECT chunked, CAST(data AS BLOB) FROM objects WHERE digest = ?", digest)
        if not rows:
            raise PreflightError("missing-object", f"the store has no object {digest.hex()[:12]}")
        chunked, data = rows[0]
        if not chunked:
            yield _decompress(digest, data)
            return
        # A chunk can have the bytes of a chunked tree, and so be a list itself. Anything deeper is a loop.
        if depth > 1:
            raise _mismatch(digest)
        for part in parts_of(data):
            yield from self._pieces(part, depth + 1)


def _decompress(digest: bytes, data: bytes) -> bytes:
    try:
        # A damaged header could ask for any amount of memory.
        if zstandard.frame_content_size(data) > CHUNK_SIZE:
            raise _mismatch(digest)
        return _codec.decompressor.decompress(data)
    except zstandard.ZstdError:
        raise _mismatch(digest) from None


def _mismatch(digest: bytes) -> PreflightError:
    return PreflightError("hash-mismatch", f"the stored object {digest.hex()[:12]} is damaged")
