"""Read JSON as a host does, and change some values in it while all other text stays as it is."""

import codecs
import json
import re
from typing import Any, Literal

Dialect = Literal["json", "json with comments", "json5"]

_STRING_OR_COMMENT = r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*[\s\S]*?\*/'


def parse(content: bytes, dialect: Dialect) -> Any:
    """Return the value in a file, which is an empty object if the file is empty. Raises ValueError."""
    text = content.decode("utf-8-sig")
    try:
        return _parse(text, dialect) if text.strip() else {}
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _parse(text: str, dialect: Dialect) -> Any:
    try:
        return json.loads(text.strip())
    except ValueError:
        if dialect == "json":
            raise
    if dialect == "json with comments":
        # Blanks keep the lines and columns that an error names.
        return json.loads(re.sub(_STRING_OR_COMMENT, lambda found: found[1] or re.sub(".", " ", found[0]), text))
    # This is imported late, as most files are plain JSON.
    from rollback_hooks.hosts.settings.json_syntax import read

    return read(text).syntax.value


def with_values(content: bytes, wanted: dict[str, Any]) -> bytes:
    """Return `content`, which may be JSON5, changed as little as it takes to mean `wanted`. Raises ValueError."""
    text = content.decode("utf-8-sig")
    if text.strip():
        from rollback_hooks.hosts.settings.json_editing import edit

        text = edit(text, wanted)
    else:
        text = json.dumps(wanted, indent=2, ensure_ascii=False) + "\n"
    edited = (codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b"") + text.encode(errors="backslashreplace")
    if parse(edited, "json5") != wanted:
        raise ValueError("a key that has to change is there twice")
    return edited
