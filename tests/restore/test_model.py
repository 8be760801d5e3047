"""Random work against a simple model: a stack of states to undo, and one to redo."""

import json
import os
import random
import shutil
import tempfile
import unicodedata
from functools import partial
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from rollback_hooks import NotFoundError
from rollback_hooks.hooks.service import client
from tests.support import Project, deliver, describe

PATHS = st.sampled_from(["a", "b", "d", "d/a", "d/e/f", "ü x"])


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.project = Project(Path(tempfile.mkdtemp(dir=".")).absolute())
        self.served = os.environ.get("ROLLBACK_HOOKS_DAEMON") != "0"
        self.saved = {}
        self.way_back = []
        """The states that undo can reach, each with the checkpoints that hold it."""
        self.redoable = []
        self.project.store.initialize()
        if self.served:
            self.project.run("daemon", "start")
        self.checkpoint()

    def teardown(self):
        assert self.project.store.verify().ok
        for name in {each.id for each in self.project.store.list_checkpoints()} & self.saved.keys():
            self.project.store.export_checkpoint(
                name, copy := self.project.root.with_name(f"{self.project.root.name}-{name}")
            )
            assert describe(copy) == self.saved[name]
        self.project.reopen()
        client.stop(self.project.root)

    def clear(self, path):
        self.redoable.clear()
        for each in (*reversed(Path(path).parents[:-1]), None):
            target = self.project / (each or path)
            if target.is_symlink() or target.is_file():
                target.unlink()
            elif each is None:
                shutil.rmtree(target, ignore_errors=True)
        (self.project / path).parent.mkdir(parents=True, exist_ok=True)
        return self.project / path

    @rule(path=PATHS, content=st.binary(max_size=3), mode=st.sampled_from([0o644, 0o600, 0o755]))
    def write(self, path, content, mode):
        (file := self.clear(path)).write_bytes(content)
        file.chmod(mode)

    @rule(path=PATHS, kind=st.sampled_from(["nothing", "folder", "link"]))
    def replace(self, path, kind):
        target = self.clear(path)
        {"nothing": lambda: None, "folder": target.mkdir, "link": lambda: target.symlink_to("a")}[kind]()

    @rule()
    def checkpoint(self):
        event = {"event": "after_tool", "cwd": str(self.project.root)}
        if self.served:
            assert client.forward(self.project.root, "generic", None, json.dumps(event).encode()) is not None
        else:
            deliver("generic", event)
        name, state = self.project.store.get_checkpoint("latest").id, self.project.state()
        self.saved[name] = state
        if not self.way_back or self.way_back[-1][0] != state:
            self.way_back.append((state, set()))
        self.way_back[-1] = state, self.way_back[-1][1] | {name}

    @rule()
    def undo(self):
        present, way = self.project.state(), list(self.way_back)
        while way and way[-1][0] == present:
            way.pop()
        if not way:
            with pytest.raises(NotFoundError):
                self.project.store.undo()
            return
        self.project.store.undo()
        assert self.project.state() == way[-1][0]
        self.redoable.append((present, self.way_back))
        self.way_back = way

    @precondition(lambda self: self.redoable)
    @rule()
    def redo(self):
        state, self.way_back = self.redoable.pop()
        self.project.store.redo()
        assert self.project.state() == state

    @rule(keep=st.integers(0, 4))
    def prune(self, keep):
        gone = {each.id for each in self.project.store.prune_checkpoints(keep_last=keep)}
        self.way_back = [(state, names - gone) for state, names in self.way_back if names - gone]
        self.redoable = [(state, [(s, n - gone) for s, n in way if n - gone]) for state, way in self.redoable[-1:]]

    @rule()
    def collect(self):
        self.project.store.collect_garbage()


class HistoryOfSpellings(History):
    """The same work where the disk ignores case, with each name written in any of its spellings."""

    def __init__(self):
        self._chance = random.Random(0)
        super().__init__()

    def clear(self, path):
        spellings = (str, str.upper, partial(unicodedata.normalize, "NFD"))
        return super().clear("/".join(self._chance.choice(spellings)(name) for name in path.split("/")))

    @rule(name=st.sampled_from(["a", "d", "ü x"]))
    def respell(self, name):
        if os.path.lexists(self.project / name):
            self.redoable.clear()
            (self.project / name).rename(self.project / "on the way")
            (self.project / "on the way").rename(self.project / self._chance.choice([name, name.upper()]))


def test_so_it_does_where_the_disk_ignores_case(caseless, monkeypatch):
    monkeypatch.chdir(caseless)
    examples = int(os.environ.get("EXAMPLES", 15))
    run_state_machine_as_test(
        HistoryOfSpellings, settings=settings(max_examples=examples, stateful_step_count=30, phases=[Phase.generate])
    )


@pytest.mark.parametrize("served", [False, True])
def test_the_store_agrees_with_the_model(request, served):
    if served:
        request.getfixturevalue("service")
    examples = int(os.environ.get("EXAMPLES", 10 if served else 40))
    run_state_machine_as_test(
        History, settings=settings(max_examples=examples, stateful_step_count=30, phases=[Phase.generate])
    )
