"""A `Store` for the rest of this package, which passes in its parts and may use the workspace behind it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Unpack

from rollback_hooks.base.model.config import LoadedConfig
from rollback_hooks.base.system.locations import Root
from rollback_hooks.history.changes.work import work_named
from rollback_hooks.history.changes.work_across_roots import RootCalls, with_enclosing
from rollback_hooks.history.sessions.chats import session_of_this_chat, words_after
from rollback_hooks.history.summaries.reader import HistoryReader
from rollback_hooks.history.summaries.work import WorkSummary
from rollback_hooks.library import entries, finding
from rollback_hooks.library.chat import commands, rewinds
from rollback_hooks.library.chat.messages import ChatReply, ChatRequest
from rollback_hooks.library.plugins import StorePlugins
from rollback_hooks.library.registry import Registry
from rollback_hooks.library.store import RestoreKeywords, Store
from rollback_hooks.restore.hunks import Hunk
from rollback_hooks.restore.records import RestoreOptions
from rollback_hooks.restore.results import RestoreResult
from rollback_hooks.restore.undo_work import undo_work
from rollback_hooks.workspace.log.entry import Regression
from rollback_hooks.workspace.scan.walk import Progress, Watching
from rollback_hooks.workspace.workspace import Workspaces


class InternalStore(Store):
    def __init__(
        self,
        root: Path,
        store_folder: Path | None,
        settings: LoadedConfig,
        *,
        registry: Registry | None = None,
        progress: Progress = lambda *_: None,
        watching: Watching | None = None,
    ) -> None:
        plugins = StorePlugins(self, settings.config.plugins.disable, registry)
        self.core = Workspaces(Root.at(root, store_folder), settings, plugins, progress, watching).first
        self._start_with(self.core)

    def undo_summarized(
        self, summary: WorkSummary, hunks: Sequence[Hunk] = (), **options: Unpack[RestoreKeywords]
    ) -> RestoreResult:
        """Do as `undo_turn` or `undo_call` does, given the work's summary. `only` must name the files of `hunks`."""
        root, work = summary.per_root[0]
        # The work may have gone on since it was summarized.
        root_calls = RootCalls(
            root, work if work.unit == "call" else work_named(root.store, work.unit, work.session, work.id)
        )
        chosen = RestoreOptions(**options, hunks=hunks)
        return undo_work(self._with_history_nearby(), work.unit, root_calls, chosen)

    def answer_chat(self, request: ChatRequest) -> ChatReply:
        handlers = {"undo": commands.undo, "redo": commands.redo, "rewind": rewinds.offer}
        return handlers.get(request.command, rewinds.record)(self._with_history_nearby(), request)

    def typed_in_chat(self, agent: str, command: Literal["undo", "redo"]) -> ChatRequest:
        """Return the request of the session whose shell runs this for a person."""
        here = self._with_history_nearby()
        session = session_of_this_chat(here, nearby := with_enclosing(here), agent)
        words = words_after(f"/{command}", nearby, session)
        return ChatRequest(command, *session, words or "", can_answer=words is not None)

    def retire_regressions(self, numbers: list[int]) -> list[Regression]:
        return entries.retire(self._ready(), numbers)

    def worktrees_with(self, query: str) -> list[Path]:
        """Return the repository's other worktrees, even removed ones, in which `search_checkpoints` finds `query`."""
        store = self.core.store if self.core.has_store else None
        others = [tables for tables in store.of_each_root() if tables is not store] if store else []
        return [Path(os.path.normpath(tables.root_path())) for tables in others if finding.search(tables, query)]

    def history_reader(self) -> HistoryReader:
        return HistoryReader(self._ready_to_list())
