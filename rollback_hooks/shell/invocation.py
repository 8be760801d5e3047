"""One run of one program, as the rules in the `programs` package see it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Protocol

from rollback_hooks.base.model.effects import Among, Effects, How, Touch
from rollback_hooks.base.system.paths import is_within
from rollback_hooks.base.system.spelling import as_on_disk, real_path
from rollback_hooks.shell.uncertain_effects import IN_DOUBT, Safeguards
from rollback_hooks.shell.words import FOUND, UNKNOWN, expand_glob, is_glob, unquote

_STREAMS = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty")
_MAX_MENTIONS = 100
_MAX_TOUCHES = 20_000


class TooComplex(Exception):
    """The command is not read any further, and counts as opaque."""


class Reader(Protocol):
    """What a rule may ask of the code that follows the whole command."""

    effects: Effects
    start_folder: str
    new_folders: set[str]
    """The folders that earlier parts of the command have made, and that are not on disk yet."""
    new_links: dict[str, str]
    """The links that earlier parts have made, each mapped to its target."""
    moved: dict[str, str]
    """The destinations of earlier moves, each mapped to the path that the moved file or folder has on disk now."""
    mentioned_earlier: set[str]
    """The arguments of the programs before this one, as absolute paths."""
    safeguards: Safeguards
    opaque_marks: int
    """How often a part has been marked as opaque."""

    def run_program(self, invocation: "Invocation") -> None: ...
    def run_script(self, text: str, invocation: "Invocation", parameters: list[str]) -> None: ...


@dataclass(slots=True)
class Invocation:
    reader: Reader
    program: str
    arguments: list[str]
    folder: str
    variables: dict[str, str] = field(default_factory=dict)
    input: str = UNKNOWN
    output: str = UNKNOWN
    """What the program prints, if its rule knows that."""

    def absolute(self, path: str) -> str:
        """Return the absolute path, as the disk spells it. A final link is followed only before a slash."""
        joined = os.path.join(self.folder, path)
        if UNKNOWN in joined or FOUND in joined:
            return joined if path.startswith("/") or not path.startswith(UNKNOWN) else UNKNOWN
        parent, name = os.path.split(joined)
        if name in ("", ".", "..") and os.path.islink(os.path.normpath(joined)):
            return real_path(joined)
        if ".." in joined.split("/"):
            joined = os.path.join(os.path.realpath(parent), name)
        return as_on_disk("/" + os.path.normpath(joined).lstrip("/"))

    def expand(self, patterns: list[str]) -> list[str]:
        """Return the words that the patterns match on disk now.

        If an earlier part of the command may change what a pattern matches, the command is marked as opaque.
        """
        for pattern in filter(is_glob, patterns):
            wanted = os.path.normpath(os.path.join(self.folder, unquote(pattern))).split("/")
            if any(all(map(fnmatchcase, touch.path.split("/"), wanted)) for touch in self.reader.effects.touches):
                self.mark_as_opaque()
        return [word for pattern in patterns for word in expand_glob(pattern, self.folder)]

    def is_folder(self, path: str) -> bool:
        absolute = self.absolute(path)
        return absolute in self.reader.new_folders or os.path.isdir(absolute)

    def touch(self, path: str, how: How, among: Among = "all") -> None:
        absolute, effects = self.absolute(path), self.reader.effects
        if not path or absolute in _STREAMS or absolute.startswith("/dev/fd/"):
            return
        if len(effects.touches) > _MAX_TOUCHES:
            raise TooComplex
        effects.does_more_than_run_ours = True
        if UNKNOWN in absolute:
            self.mark_as_opaque()
        self._touch_through_links_and_moves(absolute, how, among)
        known = absolute.replace(FOUND, UNKNOWN).partition(UNKNOWN)[0]
        if known == absolute:
            self._record_touch(Touch(absolute, how, among))
        elif "/" in path.partition(UNKNOWN)[0] and known.startswith("/"):
            # The path is known up to some folder, so the change is to some of the files in there.
            name = os.path.basename(absolute.rstrip("/")).replace(UNKNOWN, "*").replace(FOUND, "*")
            folder = self.absolute(os.path.dirname(known) + "/")
            self._record_touch(Touch(folder, how, "some" if among == "all" else among, name))

    def _record_touch(self, touch: Touch) -> None:
        effects = self.reader.effects
        effects.touches.append(touch)
        if touch.destroys and effects.doubtful.get(touch, True):
            effects.doubtful[touch] = IN_DOUBT in self.variables or self.reader.safeguards.cover(
                touch.path, touch.among
            )

    def in_doubt(self) -> "Invocation":
        return replace(self, variables=self.variables | {IN_DOUBT: ""})

    def _touch_through_links_and_moves(self, path: str, how: How, among: Among) -> None:
        """Record a touch of the file that an earlier part of the command links or moves to this path."""
        destroys = how in ("rewrite", "overwrite", "remove")
        for link, target in self.reader.new_links.items():
            if is_within(path, link):
                self.mark_as_opaque()
                if (path != link or how not in ("move", "remove")) and path.isprintable() and target.isprintable():
                    self._record_touch(Touch(target + path.removeprefix(link), how, among))
        for destination, source in self.reader.moved.items() if destroys and path.isprintable() else ():
            if is_within(destination, path) or is_within(path, destination):
                inside = path.removeprefix(destination) if is_within(path, destination) else ""
                self._record_touch(Touch(source + inside, "remove", among))

    def mark_as_opaque(self) -> None:
        effects = self.reader.effects
        self.reader.opaque_marks += 1
        effects.does_more_than_run_ours = True
        effects.opaque_in.add(self.reader.start_folder if UNKNOWN in self.folder else self.folder.partition(FOUND)[0])
        self.add_arguments_to(effects.opaque_mentions)

    def add_arguments_to(self, mentions: set[str]) -> None:
        for argument in self.arguments[: max(_MAX_MENTIONS - len(mentions), 0)]:
            value = argument.partition("=")[2] if argument.startswith("-") else argument
            if value and len(value) < 1024 and (path := os.path.join(self.folder, value)).isprintable():
                mentions.add(os.path.normpath(path))

    def inside(self, folder: str | None) -> "Invocation":
        """Return this invocation as it runs in another folder, as after `git -C`."""
        return self if not folder else replace(self, folder=self.absolute(folder))

    def run(self, words: list[str]) -> None:
        """Follow a command that this program starts."""
        if words:
            inner = replace(self, program=words[0], arguments=words[1:])
            self.reader.run_program(inner)
            self.output = inner.output


Rule = Callable[[Invocation], None]
