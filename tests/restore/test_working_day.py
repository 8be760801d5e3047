"""A random working day: several sessions, misread commands, a worktree, a person, a server's log and pruning.

After any undo, that turn's work is gone and all else is as it was, or the result names the difference.
"""

import itertools
import os
import random
import re
from dataclasses import dataclass, field

import pytest

from rollback_hooks import RefusedError
from tests.support import EXPLAINED, Agent, Project, user_settings

PATHS = ["a", "b", "c", "d/e", "d/f"]
MISREAD = ["rm e", "find gen -name '*.yml' -exec cp {} conf/ \\;", "tar cfz out.tgz d", "sed -bi s/1/2/ x", "cp a z"]
SEEDS = int(os.environ.get("SEEDS", 12))


@dataclass
class Turn:
    prompt: str
    place: Project
    edits: list = field(default_factory=list)
    """Each as its time, path, old content and new content."""
    meanwhile: dict = field(default_factory=dict)
    """The paths that a person changed during its looking calls, each with its content before that."""
    branches: list = field(default_factory=list)
    left_a_call_open: bool = False
    is_undone: bool = False
    last_call: int = -1
    """When its last call began that ran a program, or during which a file changed."""
    taken_back: int = -1


def files_in(place):
    return {path: place.read(path) for path in PATHS if (place / path).exists()}


def branches_in(place):
    return set(place.sh("git for-each-ref --format='%(refname:short)' refs/heads").split())


class Day:
    def __init__(self, places, seed):
        self.places, self.chance, self.clock = places, random.Random(seed), itertools.count()
        self.turns, self.turn_of, self.was_pruned = {}, {}, False
        self.agents = [self.new_agent(place) for place in (places[0], *places)]

    def new_agent(self, place):
        agent = Agent(place, f"session-{next(self.clock)}")
        self.prompt(agent)
        return agent

    def prompt(self, agent=None):
        agent = agent or self.chance.choice(self.agents)
        agent.stop()
        agent.prompt(text := f"task {next(self.clock)}")
        self.turn_of[agent] = self.turns[text] = Turn(text, agent.project)

    def server_writes(self):
        for place in self.places:
            with open(place / "dev.log", "a") as log:
                log.write("GET\n")

    def change(self, place, path, turn=None):
        now, old = next(self.clock), files_in(place).get(path)
        new = None if old and self.chance.random() < 0.3 else f"{now}\n"
        place.write({path: new}) if new else (place / path).unlink()
        if turn:
            turn.edits.append((now, path, old, new))

    def calling(self, agent, command):
        self.turn_of[agent].last_call = next(self.clock)
        return agent.calling("Bash", {"command": command})

    def call(self, agent=None, avoid=None):
        agent = agent or self.chance.choice(self.agents)
        path = self.chance.choice([each for each in PATHS if each != avoid])
        with self.calling(agent, self.chance.choice([f"echo > {path}", "make"])):
            self.change(agent.project, path, self.turn_of[agent])
            self.server_writes()

    def misread_call(self):
        """A command that seems to write one file, and changes another."""
        agent = self.chance.choice(self.agents)
        with self.calling(agent, self.chance.choice(MISREAD)):
            self.change(agent.project, self.chance.choice(PATHS), self.turn_of[agent])

    def look_while_a_person_saves(self):
        agent = self.chance.choice(self.agents)
        before = files_in(agent.project)
        with self.calling(agent, "cat a"):
            self.change(agent.project, path := self.chance.choice(PATHS))
        self.turn_of[agent].meanwhile.setdefault(path, before.get(path))

    def overlap(self):
        (outer, inner), path = self.chance.sample(self.agents, 2), self.chance.choice(PATHS)
        with self.calling(outer, "npm test"):
            self.change(outer.project, path, self.turn_of[outer])
            self.call(inner, avoid=path)

    def killed_call(self):
        agent = self.agents.pop(self.chance.randrange(len(self.agents)))
        self.turn_of[agent].last_call = next(self.clock)
        agent.begin("Bash", {"command": "make"})
        self.change(agent.project, self.chance.choice(PATHS), self.turn_of[agent])
        self.turn_of[agent].left_a_call_open = True
        if self.chance.random() < 0.7:
            agent.send("SessionEnd")
        self.agents.append(self.new_agent(agent.project))

    def git_only(self):
        agent, now = self.chance.choice(self.agents), next(self.clock)
        self.turn_of[agent].last_call = now
        agent.bash(f"git branch b{now}")
        self.turn_of[agent].branches.append((now, f"b{now}"))

    def person(self):
        self.change(self.chance.choice(self.places), self.chance.choice(PATHS))

    def prune(self):
        store = self.chance.choice(self.places).store
        self.was_pruned |= bool(store.prune_checkpoints(keep_last=self.chance.randrange(4, 30)))
        store.collect_garbage()

    def last_time_with_an_effect(self, turn):
        files, branches = files_in(turn.place), branches_in(turn.place)
        times = [at for at, path, old, new in turn.edits if files.get(path) == new != old]
        return max(times + [at for at, name in turn.branches if name in branches and not turn.is_undone], default=-1)

    def everything(self):
        return [files_in(each) for each in self.places], branches_in(self.places[0])

    def undo(self):
        place, with_git = self.chance.choice(self.places), self.chance.random() < 0.5
        here = [turn for turn in self.turns.values() if turn.place is place]
        newest = max(here, key=self.last_time_with_an_effect)
        before, log = self.everything(), place.read("dev.log")
        has_an_effect = self.last_time_with_an_effect(newest) >= 0
        last_not_taken_back = max((turn.last_call for turn in here if turn.last_call > turn.taken_back), default=-1)
        listed = {turn.prompt: turn for turn in place.store.list_turns()}
        result, earlier = self.try_undo(place, with_git, None)
        if earlier:
            result, _ = self.try_undo(place, with_git, earlier)
        if result is None:
            assert self.everything() == before
            return
        if result.prompt is None:
            assert (has_an_effect, last_not_taken_back, self.everything()) == (False, -1, before)
            return
        turn = self.turns[result.prompt]
        if not earlier:
            assert turn.last_call >= last_not_taken_back
            if has_an_effect and turn is not newest and not turn.left_a_call_open:
                # A turn whose edit was overwritten since has no effect left, but is rightly taken for the last.
                assert turn.last_call > self.last_time_with_an_effect(newest)
        self.check(turn, result, before, with_git)
        self.check_that_all_agree(turn, listed[turn.prompt], result, before)
        is_marked = any(each.path == "dev.log" and each.uncertain for each in result.changes)
        assert place.read("dev.log") == log or (is_marked and turn.left_a_call_open)
        if self.everything() != before and self.chance.random() < 0.5:
            assert not place.store.redo().skipped
            assert self.everything() == before
            return
        turn.taken_back = next(self.clock)
        # The result has named these with their command, and no undo of this turn will ever take them back.
        unknown = {each.path for each in result.skipped if each.reason == "unknown-author"}
        turn.edits = [edit for edit in turn.edits if edit[1] not in unknown]
        if not result.skipped:
            turn.edits, turn.is_undone = [], True
        elif all(each.reason == "pruned" for each in result.skipped):
            # The calls that were not pruned have been taken back whole, and the result has named their branches.
            turn.is_undone = True

    def check_that_all_agree(self, turn, listed, result, before):
        """`turns` has named each path that the undo took back, and the undo has named each of those that differed."""
        assert set(result.changed) & {*PATHS, "dev.log"} <= set(listed.paths)
        files, named = (
            before[0][self.places.index(turn.place)],
            [*result.changed, *(each.path for each in result.skipped)],
        )
        for path in (
            () if self.was_pruned or turn.left_a_call_open or turn.taken_back >= 0 else set(PATHS) & set(listed.paths)
        ):
            assert path in named or any(files.get(path) == edit[2] for edit in turn.edits if edit[1] == path), path

    def try_undo(self, place, with_git, name):
        """Return the result, or else the name of the earlier turn that the refusal gives."""
        try:
            return place.store.undo_turn(name, explanation=EXPLAINED, skip_conflicts=True, git=with_git), None
        except RefusedError as refusal:
            return None, next(iter(re.findall(r"To take those back, run: .* --turn (\S+)", str(refusal))), None)

    def check(self, turn, result, before, with_git):
        (files, branches), at = self.everything(), self.places.index(turn.place)
        expected, named = dict(before[0][at]), {each.path for each in result.skipped}
        for _, path, old, new in reversed(turn.edits):
            if expected.get(path) == new:
                expected[path] = old
            elif expected.get(path) != old and not self.was_pruned:
                assert path in named or turn.left_a_call_open
        marked = {each.path for each in result.changes if each.uncertain and turn.left_a_call_open}
        for path in set(PATHS) - named - marked:
            is_pruned = "." in named and path in {edit[1] for edit in turn.edits}
            assert files[at].get(path) == expected.get(path) or is_pruned, path
        assert files[1 - at] == before[0][1 - at]
        told = re.findall(r"[\w/]+", " ".join(result.warnings))
        for path, old in () if self.was_pruned or turn.taken_back >= 0 else turn.meanwhile.items():
            assert files[at].get(path) == old or path in [*told, *named, *(edit[1] for edit in turn.edits)], path
        made = {name for _, name in turn.branches} & before[1]
        if "." not in named and not turn.left_a_call_open:
            assert branches == before[1] - (made if with_git else set())
            assert with_git or not made or "--git" in " ".join(result.warnings)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_an_undo_takes_back_that_turn_and_nothing_else(repo, seed):
    user_settings('[regressions]\non_repeat = "warn"')
    repo.sh("echo dev.log >> .gitignore; git commit -qam ignore; git worktree add -q ../linked")
    with Project(repo.root.parent / "linked") as linked:
        day = Day([repo, linked], seed)
        steps = [day.call] * 5 + [day.prompt, day.undo] * 3
        steps += [
            day.misread_call,
            day.misread_call,
            day.look_while_a_person_saves,
            day.overlap,
            day.killed_call,
            day.git_only,
            day.person,
            day.prune,
        ]
        for _ in range(40):
            day.server_writes()
            day.chance.choice(steps)()
        assert repo.store.verify().ok
        for turn in [turn for turn in repo.store.list_turns() if turn.paths][:2]:
            assert [change["path"] for change in repo.json("diff", "--turn", turn.name)] == turn.paths
