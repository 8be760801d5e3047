"""The log, its figures and the timeline as one HTML file that needs nothing else."""

import base64
import hashlib
from datetime import datetime

import jinja2

from rollback_hooks.base.strings import plural, printable, summarize_names
from rollback_hooks.learning.stats import stats
from rollback_hooks.report import timeline
from rollback_hooks.workspace import Workspace


def _shown(value: object) -> object:
    """Escaping keeps text from being markup. This keeps a file name that is not UTF-8 from spoiling the page."""
    return printable(value, keep="\t\n") if type(value) is str else value


def render(workspace: Workspace) -> str:
    loader = jinja2.PackageLoader(__package__ or "", "templates")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, finalize=_shown, trim_blocks=True
    )
    environment.filters |= {
        "plural": plural,
        "summarize_names": summarize_names,
        "local": lambda at: f"{at.astimezone():%Y-%m-%d %H:%M}",
    }
    script, entries = environment.get_template("report.js").render(), workspace.log.entries()
    return environment.get_template("report.html").render(
        name=workspace.root.name,
        now=datetime.now(),
        stats=stats(workspace),
        entries=entries[::-1],
        events=timeline.timeline(workspace.store, entries) if workspace.has_store else [],
        most_calls=timeline.MOST_CALLS,
        most_rollbacks=timeline.MOST_ROLLBACKS,
        script=script,
        # The page allows this one script, and no other.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
