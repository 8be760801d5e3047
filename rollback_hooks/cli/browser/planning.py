"""Show a restore's plan, ask for its reason, and carry it out."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalScroll
from textual.screen import Screen
from textual.widgets import Checkbox, Footer, Input, Static

from rollback_hooks.base.errors import RefusedError, RollbackError, describe
from rollback_hooks.base.strings import printable
from rollback_hooks.cli.browser import details
from rollback_hooks.library.store import RestoreKeywords
from rollback_hooks.library.text.restores import format_plan
from rollback_hooks.restore.hunks import Hunk
from rollback_hooks.restore.results import LONGEST_ANSWER, RestorePlan, RestoreResult

Restore = Callable[[RestoreKeywords], RestoreResult]

_CHOICES = {
    "git": "Git too",
    "databases": "Databases too",
    "skip_conflicts": "Skip conflicts",
    "force": "Force",
    "no_fault": "I only changed my mind",
}


class PlanScreen(Screen[RestoreResult | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "restore", "Restore", priority=True),
        Binding("escape", "cancel", "Cancel"),
        Binding("tab", "app.focus_next", "Options"),
    ]
    AUTO_FOCUS = "Input"
    DEFAULT_CSS = """
    PlanScreen VerticalScroll { border: round $primary; padding: 0 1; }
    PlanScreen Checkbox { margin: 0 1; }
    PlanScreen #problem { color: $text-error; padding: 0 1; }
    """

    def __init__(self, restore: Restore, choices: list[str], hunks: Sequence[Hunk] = ()) -> None:
        """`choices` are the options to offer. A reason is asked for where `no_fault` is among them."""
        super().__init__()
        self._restore = restore
        self._choices = choices
        self._hunks = hunks
        self._plan = Static()
        self._problem = Static(id="problem")
        self._shown: RestoreResult | None = None

    def compose(self) -> ComposeResult:
        with VerticalScroll() as frame:
            frame.border_title = "The plan"
            yield self._plan
            if self._hunks:
                yield Static(details.of_hunks(self._hunks))
        yield self._problem
        if "no_fault" in self._choices:
            hint = "What went wrong? One line, or nothing to leave it to the agent"
            yield Input(placeholder=hint, max_length=LONGEST_ANSWER)
        with HorizontalGroup():
            yield from (Checkbox(_CHOICES[name], id=name, compact=True) for name in self._choices)
        yield Footer()

    def on_mount(self) -> None:
        self._show_plan()

    def on_checkbox_changed(self) -> None:
        self._show_plan()

    def _options(self) -> RestoreKeywords:
        chosen = {box.id for box in self.query(Checkbox) if box.value}
        reason = next((field.value.strip() for field in self.query(Input)), "")
        return {
            "git": "git" in chosen,
            "skip_conflicts": "skip_conflicts" in chosen,
            "force": "force" in chosen,
            "databases": "databases" in chosen,
            "no_fault": "no_fault" in chosen,
            "reason": None if "no_fault" in chosen else reason or None,
        }

    def _show_plan(self, problem: str = "") -> None:
        try:
            self._shown = self._restore(self._options() | {"dry_run": True})
        except (RollbackError, OSError) as error:
            self._shown, problem = None, describe(error)
        self._plan.update(Text(format_plan(self._shown) if self._shown else ""))
        reasons = {skipped.reason for skipped in self._shown.skipped} if self._shown else set()
        for box in self.query("#databases").results(Checkbox):
            box.display = box.value or "later-writes" in reasons
        self._problem.update(Text(printable(problem)))

    def _is_as_shown(self, plan: RestorePlan) -> bool:
        if self._shown is None or (plan.changes, plan.git) != (self._shown.changes, self._shown.git):
            raise RefusedError("Nothing was changed, since the plan has changed meanwhile. Read it again.")
        return True

    def action_restore(self) -> None:
        try:
            self.dismiss(self._restore(self._options() | {"confirm": self._is_as_shown}))
        except (RollbackError, OSError) as error:
            self._show_plan(describe(error))

    def action_cancel(self) -> None:
        self.dismiss(None)
