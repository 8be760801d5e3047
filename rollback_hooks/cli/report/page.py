"""The log, its figures and the timeline as one HTML file that needs nothing else."""

import base64
import hashlib
from dataclasses import fields, is_dataclass, replace
from datetime import datetime
from typing import Any

import jinja2

from rollback_hooks.base.masking import Masker
from rollback_hooks.base.strings import plural, printable, shorten
from rollback_hooks.base.system.own_command import NAME
from rollback_hooks.cli.report.chart import columns_over_time
from rollback_hooks.cli.report.entries import card_of, hot_paths
from rollback_hooks.cli.report.privacy import Privacy
from rollback_hooks.cli.report.rollbacks import Rollback, newest_rollbacks
from rollback_hooks.cli.report.timeline import TimelineTurn, newest_turns
from rollback_hooks.history.lessons.stats import stats
from rollback_hooks.history.summaries.reader import HistoryReader
from rollback_hooks.workspace.log.answers import FLAGS_TO_FILL_IN
from rollback_hooks.workspace.log.entry import principle_key
from rollback_hooks.workspace.log.masking import masked_entry
from rollback_hooks.workspace.workspace import Workspace

_SIGNATURE = "Written by rollback-hooks."


def is_a_report(content: bytes) -> bool:
    return f'<footer class="soft">{_SIGNATURE}'.encode() in content and content.lstrip().startswith(b"<!doctype html>")


def _shown(value: object) -> object:
    """Return the value with a string made printable, so that a file name that is not UTF-8 cannot spoil the page."""
    return printable(value, keep="\t\n") if type(value) is str else value


def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader(__package__ or "", "templates")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, finalize=_shown, trim_blocks=True
    )
    environment.filters |= {
        "plural": plural,
        "printable": printable,
        "shorten": shorten,
        "local": lambda at: f"{at.astimezone():%Y-%m-%d %H:%M}",
        "clock": lambda at: f"{at.astimezone():%H:%M:%S}",
        "principle_key": principle_key,
    }
    return environment


def _masked(value: Any, masker: Masker) -> Any:
    """Return a copy of a record, or of a list of them, in which every text is masked."""
    if isinstance(value, str):
        return masker.mask(value)
    if isinstance(value, list | tuple):
        return type(value)(_masked(item, masker) for item in value)
    if is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in fields(value) if field.init]
        return replace(value, **{name: _masked(getattr(value, name), masker) for name in names})
    return value


def render(workspace: Workspace) -> str:
    environment, masker, history_reader = _environment(), workspace.masker(), HistoryReader(workspace)
    entries = _masked([masked_entry(entry, masker) for entry in workspace.log.entries()], masker)
    turns, rollbacks, older_rollbacks = list[TimelineTurn](), list[Rollback](), 0
    if workspace.has_store:
        privacy = Privacy(workspace.store)
        turns = _masked(newest_turns(history_reader, privacy, masker), masker)
        rollbacks, older_rollbacks = _masked(newest_rollbacks(history_reader, privacy, masker), masker)
    cards = [card_of(entry, rollbacks) for entry in reversed(entries)]
    events: list[TimelineTurn | Rollback] = [*turns, *rollbacks]
    script, (unit, columns) = environment.get_template("report.js").render(), columns_over_time(entries)
    return environment.get_template("report.html").render(
        name=workspace.root.name,
        now=datetime.now(),
        signature=_SIGNATURE,
        program=NAME,
        flags_to_fill_in=FLAGS_TO_FILL_IN,
        stats=_masked(stats(workspace), masker),
        unit=unit,
        columns=columns,
        cards=cards,
        hot_paths=hot_paths(cards),
        entry_by_key={entry.key: entry for entry in entries},
        principle_keys={entry.principle: principle_key(entry) for entry in entries},
        events=sorted(events, key=lambda event: event.at, reverse=True),
        anchors={step.anchor for turn in turns for step in turn.steps},
        older_turns=len(history_reader.turns) - len(turns) if workspace.has_store else 0,
        older_rollbacks=older_rollbacks,
        script=script,
        # The page allows this one script, and no other.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
