"""Keep secrets out of an entry, which is committed and shared."""

from dataclasses import replace

from rollback_hooks.base.masking import Masker
from rollback_hooks.workspace.log.entry import Regression, one_line, parse, unescape


def masked_entry(entry: Regression, masker: Masker) -> Regression:
    """Return the entry with its free text masked. Its paths stay, because repeats are recognised by them."""
    texts = entry.what, entry.why, entry.principle, entry.outcome, entry.reason or ""
    # One answer may show by its form that a word in another is a password.
    masker = masker.with_secrets_in(*texts)
    what, why, principle, outcome, reason = (masker.mask(one_line(text)) for text in texts)
    return replace(entry, what=what, why=why, principle=principle, outcome=outcome, reason=reason or None)


def masked_lines(lines: list[str], masker: Masker) -> list[str]:
    """Return the lines of a written entry with its secrets masked, and all else as it was typed."""
    entry = parse(lines)
    notes = [unescape(line) for line in lines[1:] if entry.key not in line]
    masker = masker.with_secrets_in(entry.what, entry.why, entry.principle, entry.outcome, *notes)
    return masker.mask_values("\n".join(lines)).split("\n")
