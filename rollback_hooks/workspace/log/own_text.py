"""The text that people have written around a log's entries. A restore brings it back, but never takes any away."""

from pathlib import Path

from rollback_hooks.base.errors import RollbackError
from rollback_hooks.workspace.log.document import Document
from rollback_hooks.workspace.store.objects import Objects
from rollback_hooks.workspace.store.trees import Entry


def missing_text(objects: Objects, earlier: Entry | None, present: Entry | None) -> list[str]:
    """Return the lines outside the entries that only the earlier version has, each with the blank lines after it."""
    if earlier == present or not (earlier and earlier.is_file) or (present and not present.is_file):
        return []
    try:
        known, lines = set(_lines_outside_entries(objects, present)), _lines_outside_entries(objects, earlier)
    except RollbackError:
        # A log that cannot be read must not stop the restore of other files. Writing its entry reports the cause.
        return []
    missing, follows_a_missing_line = list[str](), False
    for line in lines:
        follows_a_missing_line = line not in known if line.strip() else follows_a_missing_line
        missing += [line] if follows_a_missing_line else []
    return missing


def with_text_of(objects: Objects, earlier: Entry | None, present: Entry) -> Entry:
    """Return the present version, with the text that it lacks added at its end. Call it under the store's lock."""
    if not (missing := missing_text(objects, earlier, present)):
        return present
    document = Document(Path(), "", content=objects.read(present.digest))
    document.append_text(missing)
    content = document.encode()
    return Entry(present.mode, len(content), objects.put(content))


def _lines_outside_entries(objects: Objects, version: Entry | None) -> list[str]:
    content = objects.read(version.digest) if version else b""
    return Document(Path(), "", content=content).text_lines
