"""The rows of the tree: turns, which open into files and calls, and files, which open into hunks."""

import os
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import cached_property

from rich.text import Text

from rollback_hooks.base.strings import plural, printable, shorten
from rollback_hooks.base.system.paths import for_people
from rollback_hooks.cli.browser import details
from rollback_hooks.history.summaries.calls import CallStory, FileStory
from rollback_hooks.history.summaries.reader import Teller, TurnStart
from rollback_hooks.history.summaries.work import Story
from rollback_hooks.library.text.folding import COLOURS
from rollback_hooks.restore.hunks import Hunk, hunks_of

_SIGNS = {"added": "+", "modified": "~", "deleted": "-"}
_LONGEST_LABEL = 120

Key = tuple[Hashable, ...]


class Item(ABC):
    key: Key
    """It stays the same when history is read anew, and starts with the key of the row above."""
    story: Story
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
    def __init__(self, teller: Teller, start: TurnStart) -> None:
        self._teller = teller
        self.key = (start.key,)
        self.story = teller.story_of_turn(start)

    def label(self) -> Text:
        state = {"undone": "↩ ", "partly undone": "½ ", None: ""}[self.story.undone]
        prompt = shorten(self.story.prompt or "(no prompt)", _LONGEST_LABEL)
        return Text.assemble((f"{details.short_time(self.story.started)} ", "dim"), (state, "magenta"), prompt)

    def detail(self) -> Text:
        session = self.story.work.session
        by = (
            f"{session.agent}, session {self._teller.name_of_session(session)}, {plural(len(self.story.calls), 'call')}"
        )
        return details.of_work(self.story, self.story.prompt or "No prompt was recorded.", by)

    @property
    def can_open(self) -> bool:
        return bool(self.story.work.calls)

    def children(self) -> Sequence[Item]:
        files = [FileItem(self, file) for file in self.story.files]
        return [*files, *(CallItem(self._teller, self, call) for call in self.story.calls)]


class CallItem(Item):
    def __init__(self, teller: Teller, turn: TurnItem, call: CallStory) -> None:
        self._call = call
        self.key = (*turn.key, call.row.started)
        self.story = teller.story_of_call(turn.story, call)

    def label(self) -> Text:
        state = "↩ " if self.story.undone == "undone" else ""
        tool, subject = printable(self._call.row.tool_name), shorten(self._call.subject, _LONGEST_LABEL)
        return Text.assemble((state, "magenta"), (f"{tool} ", "cyan"), (subject, "" if self.can_open else "dim"))

    def detail(self) -> Text:
        row = self._call.row
        by = f"{row.tool_name}{f', in the subagent {row.subagent}' if row.subagent else ''}"
        return details.of_work(self.story, self._call.subject or row.tool_name, by)

    @property
    def can_open(self) -> bool:
        return bool(self._call.files)

    def children(self) -> Sequence[Item]:
        return [FileItem(self, file) for file in self._call.files]


class FileItem(Item):
    def __init__(self, work: Item, file: FileStory) -> None:
        self.file = file
        self.key = (*work.key, file.path)
        self.story = work.story

    def label(self) -> Text:
        kind = self.file.change.change
        folder, name = os.path.split(printable(for_people(self.file.path)))
        return Text.assemble((f"{_SIGNS[kind]} ", COLOURS[kind]), name, (f" {folder}", "dim"))

    def detail(self) -> Text:
        return details.of_files([self.file])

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
        self.story = file.story

    def label(self) -> Text:
        header, *lines = self.hunk.text.decode(errors="surrogateescape").split("\n")
        start = int(header.split()[2].partition(",")[0])
        at = next(at for at, line in enumerate(lines) if line.startswith(("+", "-")))
        return Text.assemble((f"{max(start, 1) + at}: ", "dim"), shorten(lines[at][1:], _LONGEST_LABEL))

    def detail(self) -> Text:
        return details.of_patch(self.file, self.hunk.text.decode(errors="surrogateescape"))
