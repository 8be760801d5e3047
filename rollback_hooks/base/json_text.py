"""Read JSON as a host does, and change some values in it while all other text stays as it is."""

import codecs
import json
from typing import Any, Literal

Dialect = Literal["json", "json with comments", "json5"]


def parse(content: bytes, dialect: Dialect) -> Any:
    """Raises ValueError. An empty file is an empty object."""
    text = content.decode("utf-8-sig")
    try:
        return json.loads(text.strip() or "{}")
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except ValueError:
        if dialect == "json":
            raise
    # This is imported late, as it takes longer than a hook may, and most files are plain JSON.
    import json5
    from json5.tokenizer import tokenize

    if dialect == "json5":
        return json5.loads(text)
    return json.loads("".join(token.value for token in tokenize(text) if "COMMENT" not in str(token.type)))


def with_values(content: bytes, wanted: dict[str, Any]) -> bytes:
    """`content`, which may be JSON5, changed as little as it takes to mean `wanted`. Raises ValueError."""
    text = content.decode("utf-8-sig")
    if text.strip():
        from rollback_hooks.base.json_editing import edit

        text = edit(text, parse(content, "json5"), wanted)
    else:
        text = json.dumps(wanted, indent=2, ensure_ascii=False) + "\n"
    edited = (codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b"") + text.encode(errors="backslashreplace")
    if parse(edited, "json5") != wanted:
        raise ValueError("a key that has to change is there twice")
    return edited
