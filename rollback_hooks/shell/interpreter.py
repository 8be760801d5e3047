"""Follow a command through its lists, loops and subshells, with the folder and variables that each part would have.

Where the text leaves it open whether a part runs or succeeds, both ways are followed.
"""

import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from rollback_hooks.base.model.effects import Effects, RunKind
from rollback_hooks.shell.chains import REDIRECTIONS, ShellPipeline, Stage, group_into_words, pipelines_of
from rollback_hooks.shell.invocation import Invocation, TooComplex
from rollback_hooks.shell.parsing import parse
from rollback_hooks.shell.programs.rules import is_harmless_variable
from rollback_hooks.shell.programs.table import follow_program
from rollback_hooks.shell.spelling import describe_run
from rollback_hooks.shell.uncertain_effects import IN_DOUBT, Safeguards, result_of_file_test
from rollback_hooks.shell.words import FOUND, UNKNOWN, Words, text_of, unquote

_MOST_STEPS = 3000
_MOST_SECONDS = 0.25
_MOST_DEPTH = 40
_MOST_WAYS = 16
_REDIRECTS_PROGRAMS = re.compile(r"PATH|CDPATH|ENV|BASH_ENV|GIT_\w+|LD_\w+|DYLD_\w+|\w*PAGER|\w*EDITOR")


@dataclass(frozen=True, slots=True)
class Surroundings:
    """The shell's variables on one way through the command. Its folder is the variable PWD."""

    variables: dict[str, str]

    def setting(self, **changes: str) -> "Surroundings":
        return Surroundings(self.variables | changes)


Ways = list[Surroundings]


@dataclass(slots=True)
class Ends:
    """The ways on which a part of the command succeeds, and those on which it fails."""

    success: Ways = field(default_factory=list)
    failure: Ways = field(default_factory=list)
    output: str = UNKNOWN

    @property
    def all(self) -> Ways:
        return _merged(self.success, self.failure)


def _merged(*groups: Ways) -> Ways:
    ways: Ways = []
    for way in (way for group in groups for way in group):
        if way not in ways:
            ways.append(way)
    doubtful_twins = [way.setting(**{IN_DOUBT: ""}) for way in ways if IN_DOUBT not in way.variables]
    ways = [way for way in ways if way not in doubtful_twins]
    if len(ways) <= _MOST_WAYS:
        return ways
    shared = {
        name: value for name, value in ways[0].variables.items() if all(w.variables.get(name) == value for w in ways)
    }
    return [Surroundings(shared)]


def _either(ways: Ways, output: str = UNKNOWN) -> Ends:
    return Ends(ways, ways, output)


class ShellReader:
    def __init__(self, folder: str, home: str) -> None:
        self.effects = Effects()
        self.start_folder = folder
        self.new_folders: set[str] = set()
        self.new_links: dict[str, str] = {}
        self.moved: dict[str, str] = {}
        self.mentioned_earlier: set[str] = set()
        self.safeguards = Safeguards()
        self.opaque_marks = 0
        self._has_input = False
        self._home = home
        self._source = b""
        self._functions: dict[str, tuple[Node, bytes]] = {}
        self._steps = self._depth = 0
        self._deadline = time.thread_time() + _MOST_SECONDS

    def read(self, command: str) -> Effects:
        start = Invocation(self, "", [], self.start_folder, {"HOME": self._home})
        try:
            self.run_script(command, start, [])
        except (TooComplex, RecursionError, OSError, ValueError):
            start.mark_as_opaque()
        self.effects.touches = list(dict.fromkeys(self.effects.touches))
        return self.effects

    def run_script(self, text: str, invocation: Invocation, parameters: list[str]) -> None:
        variables = invocation.variables | {"PWD": invocation.folder}
        variables |= {str(number): value for number, value in enumerate(parameters)}
        self._script(text, Surroundings(variables))

    def run_program(self, invocation: Invocation) -> None:
        self._count_a_step()
        self.mentioned_earlier = set(self.effects.mentions)
        invocation.add_arguments_to(self.effects.mentions)
        effects, as_given = self.effects, replace(invocation)
        steps, marks, moves, touches = self._steps, self.opaque_marks, len(effects.ref_moves), len(effects.touches)
        follow_program(invocation)
        is_a_wrapper, is_opaque = self._steps > steps, self.opaque_marks > marks
        if not is_a_wrapper and (is_opaque or effects.touches[touches:]):
            effects.touches[touches:] = [replace(each, run=len(effects.runs)) for each in effects.touches[touches:]]
            kind: RunKind = "drops commits" if effects.ref_moves[moves:] else "opaque" if is_opaque else "visible"
            effects.runs.append(describe_run(as_given, kind, self._source, has_input=self._has_input))

    def _count_a_step(self) -> None:
        self._steps += 1
        if self._steps > _MOST_STEPS or time.thread_time() > self._deadline + _MOST_SECONDS:
            raise TooComplex

    def _invocation(self, way: Surroundings, words: list[str], given: str = UNKNOWN) -> Invocation:
        program, *arguments = words or [""]
        return Invocation(self, program, arguments, way.variables.get("PWD", UNKNOWN), way.variables, given)

    def _doubt(self, way: Surroundings) -> None:
        self._invocation(way, []).mark_as_opaque()

    def _words(self, way: Surroundings) -> Words:
        def substitute(node: Node) -> str:
            return self._statements(node.children, [way]).output

        return Words(way.variables, substitute, lambda: self._doubt(way))

    def _script(self, text: str, way: Surroundings) -> Ends:
        tree = None if UNKNOWN in text or FOUND in text else parse(source := os.fsencode(text), self._deadline)
        if tree is None or tree.has_error:
            self._doubt(way)
        if tree is None:
            # A huge command is most often a file's content, and its first line says where that goes.
            first_line, newline, _ = text[:1000].partition("\n")
            return self._script(re.sub(r"<<-? *\S+", "", first_line), way) if newline else _either([way])
        outer, self._source = self._source, source
        try:
            return self._statements(tree.children, [way])
        finally:
            self._source = outer

    def _statements(self, nodes: list[Node], ways: Ways, given: str = UNKNOWN) -> Ends:
        self._depth += 1
        if self._depth > _MOST_DEPTH:
            raise TooComplex
        statements = [at for at, node in enumerate(nodes) if node.is_named and node.type != "comment"]
        ends = _either(ways)
        for at in statements:
            before = ends.all
            ends = self._chain(nodes[at], before, given)
            if nodes[at + 1 : at + 2] and nodes[at + 1].type == "&":
                ends, self.effects.has_a_background_part = _either(before), True
        self._depth -= 1
        return ends if len(statements) == 1 else replace(ends, output=UNKNOWN)

    def _chain(self, statement: Node, ways: Ways, given: str) -> Ends:
        ends = Ends(ways, [])
        for pipeline in pipelines_of(statement):
            if pipeline.operator == "||":
                after = self._pipeline(pipeline, ends.failure, given)
                ends = Ends(_merged(ends.success, after.success), after.failure)
            else:
                after = self._pipeline(pipeline, ends.success, given)
                output = UNKNOWN if pipeline.operator else after.output
                ends = Ends(after.success, _merged(ends.failure, after.failure), output)
        return ends

    def _pipeline(self, pipeline: ShellPipeline, ways: Ways, given: str) -> Ends:
        results = []
        for way in ways:
            ends = _either([way], given)
            for at, stage in enumerate(pipeline.stages):
                self._has_input = at > 0
                ends = self._stage(stage, way, ends.output)
            # Each stage of a longer pipeline runs in a subshell.
            results.append(ends if len(pipeline.stages) == 1 else _either([way], ends.output))
        success, failure = _merged(*(each.success for each in results)), _merged(*(each.failure for each in results))
        output = results[0].output if len(results) == 1 else UNKNOWN
        return Ends(failure, success, output) if pipeline.is_negated else Ends(success, failure, output)

    def _stage(self, stage: Stage, way: Surroundings, given: str) -> Ends:
        self._count_a_step()
        node, more_words = stage.node, list[Node]()
        own = (
            [child for child in node.children if child.type in REDIRECTIONS] if node and node.type == "command" else []
        )
        touches_before = len(self.effects.touches)
        for redirection in own + stage.redirections:
            new_input = self._redirect(redirection, way, more_words)
            given = new_input or given
            self._has_input |= new_input is not None
        # If a file cannot be opened, the command does not run at all.
        not_run = [way] if len(self.effects.touches) > touches_before else []
        if node is None:
            return _either([way])
        ends = (
            self._command(node, more_words, way, given) if node.type == "command" else self._compound(node, way, given)
        )
        output = UNKNOWN if any(text_of(each)[:1] in ">1&" for each in stage.redirections) else ends.output
        return Ends(ends.success, _merged(ends.failure, not_run), output)

    def _redirect(self, node: Node, way: Surroundings, more_words: list[Node]) -> str | None:
        """Returns the command's input, if this sets it. The parser also hangs later arguments on a redirection."""
        words = self._words(way)
        if node.type == "herestring_redirect":
            return words.value(node.children[-1]) + "\n"
        if node.type == "heredoc_redirect":
            more_words += node.children_by_field_name("argument")
            parts = {child.type: child for child in node.children}
            if "heredoc_body" not in parts:
                return UNKNOWN
            is_literal = any(mark in text_of(parts["heredoc_start"]) for mark in "'\"\\")
            return text_of(parts["heredoc_body"]) if is_literal else words.document(parts["heredoc_body"])
        operator = next((child.type for child in node.children if not child.is_named), ">")
        target, *others = group_into_words(node.children_by_field_name("destination"), self._source) or [[]]
        more_words += (piece for word in others for piece in word)
        run = self._invocation(way, [])
        for pattern in words.patterns(target):
            is_descriptor = operator == ">&" and re.fullmatch(r"\d*-?", pattern)
            if ">" in operator and not is_descriptor:
                for path in run.expand([pattern]):
                    run.touch(path, "edit" if ">>" in operator else "overwrite")
        return UNKNOWN if operator == "<" else None

    def _expand(self, pieces: list[Node], way: Surroundings) -> list[str]:
        words = self._words(way)
        return [pattern for word in group_into_words(pieces, self._source) for pattern in words.patterns(word)]

    def _assign(self, node: Node, way: Surroundings, *, for_one_program: bool = False) -> Surroundings:
        name_node, value_node = node.child_by_field_name("name"), node.child_by_field_name("value")
        name, words = text_of(name_node or node), self._words(way)
        value = words.value(value_node) if value_node else ""
        if value_node and value_node.type == "array" and name.isidentifier() and node.children[1].type == "=":
            elements = self._invocation(way, []).expand(self._expand(value_node.named_children, way))
            return way.setting(**{name: UNKNOWN, f"{name}[@]": "\n".join(elements)})
        if (array := f"{name.partition('[')[0]}[@]") in way.variables:
            way = way.setting(**{array: UNKNOWN})
        if name_node is None or name_node.type != "variable_name" or any(c.type == "+=" for c in node.children):
            words.follow_nested_commands(name_node or node)
            name, value = name.partition("[")[0], UNKNOWN
        if (for_one_program or _REDIRECTS_PROGRAMS.fullmatch(name)) and not is_harmless_variable(name, value):
            self._doubt(way)
        return way if name == "PWD" else way.setting(**{name: value})

    def _command(self, node: Node, more_words: list[Node], way: Surroundings, given: str) -> Ends:
        pieces = [*node.children_by_field_name("name"), *node.children_by_field_name("argument"), *more_words]
        patterns, environment = self._expand(pieces, way), way
        for child in node.named_children:
            if child.type == "variable_assignment":
                environment = self._assign(child, environment, for_one_program=True)
            elif child.type in ("subshell", "ERROR"):
                self._doubt(way)
                self._statements(child.children, [way])
        run = self._invocation(environment, [unquote(each) for each in patterns], given)
        # Expanding a glob takes a look at the disk, which the commonest programs that only look can do without.
        if run.program in self._functions or run.program not in ("ls", "grep", "wc", "head", "tail", "stat", "du"):
            run = self._invocation(environment, run.expand(patterns), given)
        if (ends := self._built_in(run, way)) is not None:
            return ends
        self.run_program(run)
        return _either([way], run.output)

    def _built_in(self, run: Invocation, way: Surroundings) -> Ends | None:
        """None for a command that leaves the shell itself as it is."""
        if run.program in self._functions:
            return self._call_function(run, way)
        if run.program in ("builtin", "command", "time") and run.arguments[:1] in (["cd"], ["pushd"], ["eval"]):
            return self._built_in(replace(run, program=run.arguments[0], arguments=run.arguments[1:]), way)
        match run.program:
            case "cd" | "pushd" | "popd":
                return self._change_folder(run, way)
            case "test":
                return self._test(run.arguments, way)
            case "exit":
                return Ends()
            case "eval":
                return self._script(" ".join(run.arguments), way)
            case "read":
                names = [each for each in run.arguments if each.isidentifier()]
                line = run.input if len(names) == 1 and FOUND in run.input and "\n" not in run.input else UNKNOWN
                return _either([way.setting(**dict.fromkeys(names, line))])
            case "printf" if run.arguments[:1] == ["-v"]:
                return _either([way.setting(**dict.fromkeys(run.arguments[1:2], UNKNOWN))])
            case "set" | "shift":
                return _either([way.setting(**{name: UNKNOWN for name in way.variables if name.isdecimal()})])
            case "" | "break" | "continue" | "return":
                return _either([way])
        return None

    def _call_function(self, run: Invocation, way: Surroundings) -> Ends:
        parameters = {str(number): value for number, value in enumerate(run.arguments, 1)}
        outer, (body, self._source) = self._source, self._functions[run.program]
        self._doubt(way)
        ends = self._statements(body.children[1:], [way.setting(**parameters)])
        self._source = outer
        return _either(_merged(ends.all, [way]))

    def _change_folder(self, run: Invocation, way: Surroundings) -> Ends:
        """A `cd` that fails leaves the rest of the command to run where it is."""
        operands = [each for each in run.arguments if each == "-" or not each.startswith("-")]
        special = {"": "HOME", "-": "OLDPWD"} if run.program == "cd" else {"": "pushed"}
        target = operands[0] if operands else ""
        if target in special and operands != [""]:
            target = way.variables.get(special[target], UNKNOWN)
        folder = os.path.normpath(os.path.join(run.folder, target))
        folder = UNKNOWN if UNKNOWN in target or (UNKNOWN in run.folder and not target.startswith("/")) else folder
        moved = way.setting(PWD=folder, OLDPWD=run.folder)
        if run.program != "cd":
            moved = moved.setting(pushed=run.folder if run.program == "pushd" else UNKNOWN)
        # An earlier part may have removed the folder.
        may_be_gone = any(each.how in ("remove", "move") and each.may_reach(folder) for each in self.effects.touches)
        return Ends([moved], [] if (run.is_folder(folder) and not may_be_gone) or UNKNOWN in folder else [way])

    def _compound(self, node: Node, way: Surroundings, given: str) -> Ends:
        match node.type:
            case "variable_assignment":
                return _either([self._assign(node, way)])
            case "variable_assignments" | "declaration_command" | "unset_command":
                return _either([self._declare(node, way)])
            case "subshell":
                return _either([way], self._statements(node.children, [way], given).output)
            case "compound_statement" | "do_group" | "else_clause" if node.children[0].type != "((":
                return self._statements(node.children, [way], given)
            case "if_statement" | "elif_clause":
                return self._if(node, way)
            case "for_statement":
                return self._for(node, way)
            case "while_statement":
                return self._repeat(node.children, [way], given)
            case "case_statement":
                return self._case(node, way)
            case "function_definition":
                self._functions[text_of(node.named_children[0])] = node, self._source
                return _either([way])
            case "test_command" | "compound_statement":
                self._words(way).follow_nested_commands(node)
                # Inside single brackets, ">" is a redirection.
                if node.children[0].type == "[" and ">" in text_of(node):
                    self._doubt(way)
                plain = re.fullmatch(r"\[\[? +((?:! +)?-[a-z]) +[\"']?([\w./-]+)[\"']? +\]\]?", text_of(node))
                return self._test([*plain[1].split(), plain[2]] if plain else [], way)
        self._doubt(way)
        with suppress(TooComplex):
            self._statements([each for each in node.children if each.child_count], [way])
        return _either([way])

    def _test(self, words: list[str], way: Surroundings) -> Ends:
        """Both ways are followed, since the disk may change before the test runs."""
        result = None if self.effects.touches else result_of_file_test(words, way.variables.get("PWD", UNKNOWN))
        if result is None:
            return _either([way])
        likely, unlikely = [way], [way.setting(**{IN_DOUBT: ""})]
        return Ends(likely, unlikely) if result else Ends(unlikely, likely)

    def _declare(self, node: Node, way: Surroundings) -> Surroundings:
        for child in node.named_children:
            if child.type == "variable_assignment":
                way = self._assign(child, way)
            elif node.type == "unset_command" and child.type == "variable_name":
                way = way.setting(**{text_of(child): ""})
            elif child.type != "variable_name":
                self._words(way).follow_nested_commands(child)
                self._doubt(way)
        return way

    def _if(self, node: Node, way: Surroundings) -> Ends:
        children = node.children
        then = next((at for at, child in enumerate(children) if child.type == "then"), 0)
        others = [child for child in children if child.type in ("elif_clause", "else_clause")]
        condition = self._statements(children[:then], [way])
        ends = self._statements([child for child in children[then:] if child not in others], condition.success).all
        otherwise = [self._statements([each], condition.failure).all for each in others]
        return _either(_merged(ends, condition.failure, *otherwise))

    def _for(self, node: Node, way: Surroundings) -> Ends:
        name = text_of(node.named_children[0])
        patterns = self._expand(node.children_by_field_name("value"), way)
        ways, body = [way], node.children_by_field_name("body")
        for value in self._invocation(way, []).expand(patterns) or [UNKNOWN]:
            entered = [each.setting(**{name: value}) for each in ways]
            ways = (self._repeat(body, entered) if UNKNOWN in value else self._statements(body, entered)).all
        return _either(ways)

    def _repeat(self, nodes: list[Node], ways: Ways, given: str = UNKNOWN) -> Ends:
        """A loop that may run any number of times. Whatever keeps changing is unknown in its last round."""
        once = self._statements(nodes, ways, given).all
        twice = self._statements(nodes, once, given).all
        if twice != once and once and twice:
            stable = {name: value for name, value in twice[0].variables.items() if once[0].variables.get(name) == value}
            twice = self._statements(nodes, [Surroundings(stable)], given).all
        return _either(_merged(ways, once, twice))

    def _case(self, node: Node, way: Surroundings) -> Ends:
        ways = [way]
        for part in node.named_children:
            patterns = part.children_by_field_name("value") if part.type == "case_item" else [part]
            for pattern in patterns:
                self._words(way).follow_nested_commands(pattern)
            if part.type == "case_item":
                body = [child for child in part.children if child not in patterns]
                ways = _merged(ways, self._statements(body, [way]).all)
        return _either(ways)
