"""The calls that the regression log never denies."""

from rollback_hooks.base.model import own_files
from rollback_hooks.base.model.effects import Effects
from rollback_hooks.base.model.events import Event


def is_exempt(event: Event, effects: Effects, named: list[str]) -> bool:
    """Return whether the call must never be denied.

    That holds for calls that the model did not choose, our own commands, commands that only read, and edits of the log.
    """
    if not event.chosen_by_model:
        return True
    if event.paths:
        return bool(named) and own_files.LOG_FILES.issuperset(named)
    explains = any(words[:2] == ["regressions", "explain"] for words in effects.runs_of_ours)
    return bool(event.command) and (explains or not effects.does_more_than_run_ours)
