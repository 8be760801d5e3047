"""The rows of the tree: turns, which open into files and calls, and files, which open into hunks."""

import os
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import cached_property

from rich.text import Text

from rollback_hooks.base.strings import plural, printable, shorten
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.cli.browser import details
from rollback_hooks.history.changes.work_across_roots import TurnStart
from rollback_hooks.history.summaries.calls import CallSummary, FileSummary
from rollback_hooks.history.summaries.reader import HistoryReader
from rollback_hooks.history.summaries.undone_files import HowFar
from rollback_hooks.history.summaries.work import WorkSummary
from rollback_hooks.library.text.folding import COLOURS
from rollback_hooks.restore.hunks import Hunk, hunks_of

_SIGNS = {"added": "+", "modified": "~", "deleted": "-"}
_MARKS = {"undone": "↩ ", "partly undone": "½ ", None: ""}
_LONGEST_LABEL = 120

Key = tuple[Hashable, ...]


def _mark(undone: HowFar) -> tuple[str, str]:
    return _MARKS[undone], "magenta"


class Item(ABC):
    key: Key
    """The row's identity. It survives a reload of the history, and starts with the key of the parent row."""
    summary: WorkSummary
    """The turn or call that this is, or is a part of."""

    @abstractmethod
    def label(self) -> Text: ...

    @abstractmethod
    def detail(self) -> Text: ...

    @property
    def can_open(self) -> bool:
        return False

    def children(self) -> Sequence["Item"]:
        return ()


class TurnItem(Item):
    def __init__(self, history_reader: HistoryReader, start: TurnStart) -> None:
        self._history = history_reader
        self.key = (start.key,)
        self.summary = history_reader.summary_of_turn(start)

    def label(self) -> Text:
        prompt = shorten(self.summary.prompt or "(no prompt)", _LONGEST_LABEL)
        return Text.assemble(
            (f"{details.short_time(self.summary.started)} ", "dim"), _mark(self.summary.undone), prompt
        )

    def detail(self) -> Text:
        session = self.summary.work.session
        calls = plural(len(self.summary.calls), "call")
        by = f"{session.agent}, session {self._history.name_of_session(session)}, {calls}"
        return details.of_work(self.summary, self.summary.prompt or "No prompt was recorded.", by)

    @property
    def can_open(self) -> bool:
        return bool(self.summary.work.calls)

    def children(self) -> Sequence[Item]:
        files = [FileItem(self, file) for file in self.summary.files]
        return [*files, *(CallItem(self._history, self, call) for call in self.summary.calls)]


class CallItem(Item):
    def __init__(self, history_reader: HistoryReader, turn: TurnItem, call: CallSummary) -> None:
        self._call = call
        self.key = (*turn.key, call.row.started)
        self.summary = history_reader.summary_of_call(turn.summary, call)

    def label(self) -> Text:
        tool, subject = printable(self._call.row.tool_name), shorten(self._call.subject, _LONGEST_LABEL)
        return Text.assemble(
            _mark(self.summary.undone), (f"{tool} ", "cyan"), (subject, "" if self.can_open else "dim")
        )

    def detail(self) -> Text:
        row = self._call.row
        by = f"{row.tool_name}{f', in the subagent {row.subagent}' if row.subagent else ''}"
        return details.of_work(self.summary, self._call.subject or row.tool_name, by)

    @property
    def can_open(self) -> bool:
        return bool(self._call.files)

    def children(self) -> Sequence[Item]:
        return [FileItem(self, file) for file in self._call.files]


class FileItem(Item):
    def __init__(self, work: Item, file: FileSummary) -> None:
        self.file = file
        self.key = (*work.key, file.path)
        self.summary = work.summary

    def label(self) -> Text:
        kind = self.file.change.change
        folder, name = os.path.split(printable(abbreviate_home(self.file.path)))
        undone = self.summary.undone_files[self.file.root].of_file(self.file.deltas)
        return Text.assemble(_mark(undone), (f"{_SIGNS[kind]} ", COLOURS[kind]), name, (f" {folder}", "dim"))

    def detail(self) -> Text:
        return details.of_files(self.summary, [self.file])

    @cached_property
    def _hunks(self) -> list[Hunk]:
        root = self.file.root
        return [hunk for delta in self.file.deltas for hunk in hunks_of(root.root, root.store.objects, delta)]

    @property
    def can_open(self) -> bool:
        return len(self._hunks) > 1

    def children(self) -> Sequence[Item]:
        return [HunkItem(self, hunk) for hunk in self._hunks]


class HunkItem(Item):
    def __init__(self, file: FileItem, hunk: Hunk) -> None:
        self.file = file.file
        self.hunk = hunk
        self.key = (*file.key, (hunk.delta, hunk.number))
        self.summary = file.summary
        self._undone = self.summary.undone_files[self.file.root].of_hunk(hunk.delta, hunk.text)

    def label(self) -> Text:
        header, *lines = self.hunk.text.decode(errors="surrogateescape").split("\n")
        start = int(header.split()[2].partition(",")[0])
        offset = next(offset for offset, line in enumerate(lines) if line.startswith(("+", "-")))
        first_change = shorten(lines[offset][1:], _LONGEST_LABEL)
        return Text.assemble(_mark(self._undone), (f"{max(start, 1) + offset}: ", "dim"), first_change)

    def detail(self) -> Text:
        return details.of_patch(self.file, self.hunk.text.decode(errors="surrogateescape"), self._undone)
