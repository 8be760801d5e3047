"""A checkpoint before and after each tool call, and a warning about whatever it does not protect."""

import hashlib
from collections import defaultdict

from rollback_hooks import Decision, Session, hookimpl
from rollback_hooks.base.strings import summarize_names


@hookimpl
def before_tool(session: Session) -> Decision | None:
    return _save(session)


@hookimpl
def after_tool(session: Session) -> Decision | None:
    return _save(session)


@hookimpl
def tool_failed(session: Session) -> Decision | None:
    return _save(session)


def _save(session: Session) -> Decision | None:
    saved = session.create_checkpoint()
    if saved is None or not saved.skipped:
        return None
    by_cause = defaultdict(list)
    for each in saved.skipped:
        by_cause[each.reason, each.detail].append(each.path)
    warnings = []
    for (_, detail), paths in by_cause.items():
        if session.first_time(hashlib.sha256(ascii(paths).encode()).hexdigest()):
            warnings.append(
                f"{summarize_names(paths, 3)} {'is' if len(paths) == 1 else 'are'} not protected ({detail})."
            )
    return Decision(warning=" ".join(warnings))
