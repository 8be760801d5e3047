"""Follow a command through its lists, loops and subshells, with the folder and variables that each part would have.

Where the text leaves it open whether a part runs or succeeds, both cases are followed, each with its own shell state.
"""

import os
import re
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from rollback_hooks.base.model.effects import Effects, RunKind
from rollback_hooks.shell.chains import REDIRECTIONS, ShellPipeline, Stage, group_into_words, pipelines_of
from rollback_hooks.shell.invocation import Invocation, TooComplex
from rollback_hooks.shell.irreversible import database_reset_by, what_it_erases
from rollback_hooks.shell.parsing import parse
from rollback_hooks.shell.programs.rules import is_harmless_variable
from rollback_hooks.shell.programs.table import follow_program
from rollback_hooks.shell.spelling import describe_opaque_run, describe_run
from rollback_hooks.shell.uncertain_effects import IN_DOUBT, Safeguards, result_of_file_test
from rollback_hooks.shell.words import FOUND, UNKNOWN, Words, text_of, unquote

_MAX_STEPS = 3000
_MAX_SECONDS = 0.25
_MAX_DEPTH = 40
_MAX_STATES = 16
_REDIRECTING_VARIABLES = re.compile(r"PATH|CDPATH|ENV|BASH_ENV|GIT_\w+|LD_\w+|DYLD_\w+|\w*PAGER|\w*EDITOR")


@dataclass(frozen=True, slots=True)
class ShellState:
    """The shell's variables on one path through the command. The current folder is the variable PWD."""

    variables: dict[str, str]

    def with_variables(self, **changes: str) -> "ShellState":
        return ShellState(self.variables | changes)


States = list[ShellState]


@dataclass(slots=True)
class ExitStates:
    """The states in which a part of the command succeeds, and those in which it fails."""

    success: States = field(default_factory=list)
    failure: States = field(default_factory=list)
    output: str = UNKNOWN

    @property
    def all(self) -> States:
        return _merged(self.success, self.failure)


def _merged(*groups: States) -> States:
    states: States = []
    for state in (state for group in groups for state in group):
        if state not in states:
            states.append(state)
    uncertain_copies = [state.with_variables(**{IN_DOUBT: ""}) for state in states if IN_DOUBT not in state.variables]
    states = [state for state in states if state not in uncertain_copies]
    if len(states) <= _MAX_STATES:
        return states
    shared = {
        name: value
        for name, value in states[0].variables.items()
        if all(other.variables.get(name) == value for other in states)
    }
    return [ShellState(shared)]


def _either_status(states: States, output: str = UNKNOWN) -> ExitStates:
    return ExitStates(states, states, output)


class ShellReader:
    def __init__(self, folder: str, home: str, unset: Collection[str] = (), seconds: float = _MAX_SECONDS) -> None:
        """`unset` names the variables to take for empty until the command sets them. Any other is unknown."""
        self.effects = Effects()
        self.start_folder = folder
        self.new_folders: set[str] = set()
        self.new_links: dict[str, str] = {}
        self.moved: dict[str, str] = {}
        self.mentioned_earlier: set[str] = set()
        self.safeguards = Safeguards()
        self.opaque_marks = 0
        self._has_input = False
        self._variables = dict.fromkeys(unset, "") | {"HOME": home}
        self._seconds = seconds
        self._source = b""
        self._functions: dict[str, tuple[Node, bytes]] = {}
        self._steps = self._depth = 0
        self._deadline = time.thread_time() + seconds

    def read(self, command: str, parameters: list[str] | None = None) -> Effects:
        start = Invocation(self, "", [], self.start_folder, self._variables)
        try:
            self.run_script(command, start, parameters or [])
        except (TooComplex, RecursionError, OSError, ValueError):
            start.mark_as_opaque()
        self.effects.touches = list(dict.fromkeys(self.effects.touches))
        return self.effects

    def run_script(self, text: str, invocation: Invocation, parameters: list[str]) -> None:
        variables = invocation.variables | {"PWD": invocation.folder}
        variables |= {str(number): value for number, value in enumerate(parameters)}
        self._script(text, ShellState(variables))

    def run_program(self, invocation: Invocation) -> None:
        self._count_a_step()
        self.mentioned_earlier = set(self.effects.mentions)
        invocation.add_arguments_to(self.effects.mentions)
        effects, as_given = self.effects, replace(invocation)
        steps, marks, moves, touches = self._steps, self.opaque_marks, len(effects.ref_moves), len(effects.touches)
        follow_program(invocation)
        is_a_wrapper, is_opaque = self._steps > steps, self.opaque_marks > marks
        if not is_a_wrapper and (is_opaque or effects.touches[touches:]):
            effects.touches[touches:] = [replace(touch, run=len(effects.runs)) for touch in effects.touches[touches:]]
            kind: RunKind = "drops commits" if effects.ref_moves[moves:] else "opaque" if is_opaque else "visible"
            effects.runs.append(describe_run(as_given, kind, self._source, has_input=self._has_input))
        if not is_a_wrapper and is_opaque:
            effects.opaque_runs += describe_opaque_run(as_given)
            effects.erasures += filter(None, [what_it_erases(as_given)])
            effects.database_resets += filter(None, [database_reset_by(as_given)])

    def _count_a_step(self) -> None:
        self._steps += 1
        if self._steps > _MAX_STEPS or time.thread_time() > self._deadline + self._seconds:
            raise TooComplex

    def _invocation(self, state: ShellState, words: list[str], stdin: str = UNKNOWN) -> Invocation:
        program, *arguments = words or [""]
        return Invocation(self, program, arguments, state.variables.get("PWD", UNKNOWN), state.variables, stdin)

    def _mark_as_opaque(self, state: ShellState) -> None:
        self._invocation(state, []).mark_as_opaque()

    def _words(self, state: ShellState) -> Words:
        def substitute(node: Node) -> str:
            return self._statements(node.children, [state]).output

        return Words(state.variables, substitute, lambda: self._mark_as_opaque(state))

    def _script(self, text: str, state: ShellState) -> ExitStates:
        tree = None if UNKNOWN in text or FOUND in text else parse(source := os.fsencode(text), self._deadline)
        if tree is None or tree.has_error:
            self._mark_as_opaque(state)
        if tree is None:
            # A huge command is most often a file's content, and its first line says where that goes.
            first_line, newline, _ = text[:1000].partition("\n")
            return self._script(re.sub(r"<<-? *\S+", "", first_line), state) if newline else _either_status([state])
        outer, self._source = self._source, source
        try:
            return self._statements(tree.children, [state])
        finally:
            self._source = outer

    def _statements(self, nodes: list[Node], states: States, stdin: str = UNKNOWN) -> ExitStates:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise TooComplex
        statements = [index for index, node in enumerate(nodes) if node.is_named and node.type != "comment"]
        ends = _either_status(states)
        for index in statements:
            before = ends.all
            ends = self._chain(nodes[index], before, stdin)
            if nodes[index + 1 : index + 2] and nodes[index + 1].type == "&":
                ends, self.effects.has_a_background_part = _either_status(before), True
        self._depth -= 1
        return ends if len(statements) == 1 else replace(ends, output=UNKNOWN)

    def _chain(self, statement: Node, states: States, stdin: str) -> ExitStates:
        ends = ExitStates(states, [])
        for pipeline in pipelines_of(statement):
            if pipeline.operator == "||":
                after = self._pipeline(pipeline, ends.failure, stdin)
                ends = ExitStates(_merged(ends.success, after.success), after.failure)
            else:
                after = self._pipeline(pipeline, ends.success, stdin)
                output = UNKNOWN if pipeline.operator else after.output
                ends = ExitStates(after.success, _merged(ends.failure, after.failure), output)
        return ends

    def _pipeline(self, pipeline: ShellPipeline, states: States, stdin: str) -> ExitStates:
        results = []
        for state in states:
            ends = _either_status([state], stdin)
            for index, stage in enumerate(pipeline.stages):
                self._has_input = index > 0
                ends = self._stage(stage, state, ends.output)
            # Each stage of a longer pipeline runs in a subshell.
            results.append(ends if len(pipeline.stages) == 1 else _either_status([state], ends.output))
        success = _merged(*(result.success for result in results))
        failure = _merged(*(result.failure for result in results))
        output = results[0].output if len(results) == 1 else UNKNOWN
        return ExitStates(failure, success, output) if pipeline.is_negated else ExitStates(success, failure, output)

    def _stage(self, stage: Stage, state: ShellState, stdin: str) -> ExitStates:
        self._count_a_step()
        node, more_words = stage.node, list[Node]()
        attached = (
            [child for child in node.children if child.type in REDIRECTIONS] if node and node.type == "command" else []
        )
        touches_before = len(self.effects.touches)
        for redirection in attached + stage.redirections:
            new_input = self._redirect(redirection, state, more_words)
            stdin = new_input or stdin
            self._has_input |= new_input is not None
        # If a file cannot be opened, the command does not run at all.
        not_run = [state] if len(self.effects.touches) > touches_before else []
        if node is None:
            return _either_status([state])
        ends = (
            self._command(node, more_words, state, stdin)
            if node.type == "command"
            else self._compound(node, state, stdin)
        )
        output = UNKNOWN if any(text_of(redirect)[:1] in ">1&" for redirect in stage.redirections) else ends.output
        return ExitStates(ends.success, _merged(ends.failure, not_run), output)

    def _redirect(self, node: Node, state: ShellState, more_words: list[Node]) -> str | None:
        """Return the command's input if this redirection sets it, and record the files that the redirection writes.

        The parser attaches the command's later arguments to a redirection, so those are added to `more_words`.
        """
        words = self._words(state)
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
        run = self._invocation(state, [])
        for pattern in words.patterns(target):
            is_descriptor = operator == ">&" and re.fullmatch(r"\d*-?", pattern)
            if ">" in operator and not is_descriptor:
                for path in run.expand([pattern]):
                    run.touch(path, "edit" if ">>" in operator else "overwrite")
        return UNKNOWN if operator == "<" else None

    def _expand(self, pieces: list[Node], state: ShellState) -> list[str]:
        words = self._words(state)
        return [pattern for word in group_into_words(pieces, self._source) for pattern in words.patterns(word)]

    def _assign(self, node: Node, state: ShellState, *, for_one_program: bool = False) -> ShellState:
        name_node, value_node = node.child_by_field_name("name"), node.child_by_field_name("value")
        name, words = text_of(name_node or node), self._words(state)
        value = words.value(value_node) if value_node else ""
        if value_node and value_node.type == "array" and name.isidentifier() and node.children[1].type == "=":
            elements = self._invocation(state, []).expand(self._expand(value_node.named_children, state))
            return state.with_variables(**{name: UNKNOWN, f"{name}[@]": "\n".join(elements)})
        if (array := f"{name.partition('[')[0]}[@]") in state.variables:
            state = state.with_variables(**{array: UNKNOWN})
        if name_node is None or name_node.type != "variable_name" or any(child.type == "+=" for child in node.children):
            words.follow_nested_commands(name_node or node)
            name, value = name.partition("[")[0], UNKNOWN
        if (for_one_program or _REDIRECTING_VARIABLES.fullmatch(name)) and not is_harmless_variable(name, value):
            self._mark_as_opaque(state)
        return state if name == "PWD" else state.with_variables(**{name: value})

    def _command(self, node: Node, more_words: list[Node], state: ShellState, stdin: str) -> ExitStates:
        pieces = [*node.children_by_field_name("name"), *node.children_by_field_name("argument"), *more_words]
        patterns, environment = self._expand(pieces, state), state
        for child in node.named_children:
            if child.type == "variable_assignment":
                environment = self._assign(child, environment, for_one_program=True)
            elif child.type in ("subshell", "ERROR"):
                self._mark_as_opaque(state)
                self._statements(child.children, [state])
        run = self._invocation(environment, [unquote(pattern) for pattern in patterns], stdin)
        # Expanding a glob reads the disk, which is not needed for the commonest read-only programs.
        if run.program in self._functions or run.program not in ("ls", "grep", "wc", "head", "tail", "stat", "du"):
            run = self._invocation(environment, run.expand(patterns), stdin)
        if (ends := self._built_in(run, state)) is not None:
            return ends
        self.run_program(run)
        return _either_status([state], run.output)

    def _built_in(self, run: Invocation, state: ShellState) -> ExitStates | None:
        """Return the states after a function or a built-in, or None for a command that does not affect the shell."""
        if run.program in self._functions:
            return self._call_function(run, state)
        if run.program in ("builtin", "command", "time") and run.arguments[:1] in (["cd"], ["pushd"], ["eval"]):
            return self._built_in(replace(run, program=run.arguments[0], arguments=run.arguments[1:]), state)
        match run.program:
            case "cd" | "pushd" | "popd":
                return self._change_folder(run, state)
            case "test":
                return self._test(run.arguments, state)
            case "exit":
                return ExitStates()
            case "eval":
                return self._script(" ".join(run.arguments), state)
            case "trap" if run.arguments[1:] and not run.arguments[0].startswith("-"):
                # It runs later, in a folder and with variables that are not known yet.
                self._mark_as_opaque(state)
                self._script(run.arguments[0], state.with_variables(**{IN_DOUBT: ""}))
                return _either_status([state])
            case "read":
                names = [argument for argument in run.arguments if argument.isidentifier()]
                line = run.input if len(names) == 1 and FOUND in run.input and "\n" not in run.input else UNKNOWN
                return _either_status([state.with_variables(**dict.fromkeys(names, line))])
            case "printf" if run.arguments[:1] == ["-v"]:
                return _either_status([state.with_variables(**dict.fromkeys(run.arguments[1:2], UNKNOWN))])
            case "set" | "shift":
                return _either_status(
                    [state.with_variables(**{name: UNKNOWN for name in state.variables if name.isdecimal()})]
                )
            case "" | "break" | "continue" | "return":
                return _either_status([state])
        return None

    def _call_function(self, run: Invocation, state: ShellState) -> ExitStates:
        parameters = {str(number): value for number, value in enumerate(run.arguments, 1)}
        outer, (body, self._source) = self._source, self._functions[run.program]
        self._mark_as_opaque(state)
        ends = self._statements(body.children[1:], [state.with_variables(**parameters)])
        self._source = outer
        return _either_status(_merged(ends.all, [state]))

    def _change_folder(self, run: Invocation, state: ShellState) -> ExitStates:
        """Return the states after `cd`, `pushd` or `popd`. If it fails, the rest runs in the old folder."""
        operands = [argument for argument in run.arguments if argument == "-" or not argument.startswith("-")]
        special = {"": "HOME", "-": "OLDPWD"} if run.program == "cd" else {"": "pushed"}
        target = operands[0] if operands else ""
        if target in special and operands != [""]:
            target = state.variables.get(special[target], UNKNOWN)
        folder = os.path.normpath(os.path.join(run.folder, target))
        folder = UNKNOWN if UNKNOWN in target or (UNKNOWN in run.folder and not target.startswith("/")) else folder
        moved = state.with_variables(PWD=folder, OLDPWD=run.folder)
        if run.program != "cd":
            moved = moved.with_variables(pushed=run.folder if run.program == "pushd" else UNKNOWN)
        # An earlier part may have removed the folder.
        may_be_gone = any(touch.how in ("remove", "move") and touch.may_reach(folder) for touch in self.effects.touches)
        return ExitStates([moved], [] if (run.is_folder(folder) and not may_be_gone) or UNKNOWN in folder else [state])

    def _compound(self, node: Node, state: ShellState, stdin: str) -> ExitStates:
        match node.type:
            case "variable_assignment":
                return _either_status([self._assign(node, state)])
            case "variable_assignments" | "declaration_command" | "unset_command":
                return _either_status([self._declare(node, state)])
            case "subshell":
                return _either_status([state], self._statements(node.children, [state], stdin).output)
            case "compound_statement" | "do_group" | "else_clause" if node.children[0].type != "((":
                return self._statements(node.children, [state], stdin)
            case "if_statement" | "elif_clause":
                return self._if(node, state)
            case "for_statement":
                return self._for(node, state)
            case "while_statement":
                return self._repeat(node.children, [state], stdin)
            case "case_statement":
                return self._case(node, state)
            case "function_definition":
                self._functions[text_of(node.named_children[0])] = node, self._source
                return _either_status([state])
            case "test_command" | "compound_statement":
                self._words(state).follow_nested_commands(node)
                # Inside single brackets, ">" is a redirection.
                if node.children[0].type == "[" and ">" in text_of(node):
                    self._mark_as_opaque(state)
                file_test = re.fullmatch(r"\[\[? +((?:! +)?-[a-z]) +[\"']?([\w./-]+)[\"']? +\]\]?", text_of(node))
                return self._test([*file_test[1].split(), file_test[2]] if file_test else [], state)
        self._mark_as_opaque(state)
        with suppress(TooComplex):
            self._statements([child for child in node.children if child.child_count], [state])
        return _either_status([state])

    def _test(self, words: list[str], state: ShellState) -> ExitStates:
        """Return the states after a test. Both results are followed, since the disk may change before the test runs."""
        result = None if self.effects.touches else result_of_file_test(words, state.variables.get("PWD", UNKNOWN))
        if result is None:
            return _either_status([state])
        likely, unlikely = [state], [state.with_variables(**{IN_DOUBT: ""})]
        return ExitStates(likely, unlikely) if result else ExitStates(unlikely, likely)

    def _declare(self, node: Node, state: ShellState) -> ShellState:
        for child in node.named_children:
            if child.type == "variable_assignment":
                state = self._assign(child, state)
            elif node.type == "unset_command" and child.type == "variable_name":
                state = state.with_variables(**{text_of(child): ""})
            elif child.type != "variable_name":
                self._words(state).follow_nested_commands(child)
                self._mark_as_opaque(state)
        return state

    def _if(self, node: Node, state: ShellState) -> ExitStates:
        children = node.children
        then = next((index for index, child in enumerate(children) if child.type == "then"), 0)
        clauses = [child for child in children if child.type in ("elif_clause", "else_clause")]
        condition = self._statements(children[:then], [state])
        ends = self._statements([child for child in children[then:] if child not in clauses], condition.success).all
        otherwise = [self._statements([clause], condition.failure).all for clause in clauses]
        return _either_status(_merged(ends, condition.failure, *otherwise))

    def _for(self, node: Node, state: ShellState) -> ExitStates:
        name = text_of(node.named_children[0])
        patterns = self._expand(node.children_by_field_name("value"), state)
        states, body = [state], node.children_by_field_name("body")
        for value in self._invocation(state, []).expand(patterns) or [UNKNOWN]:
            entered = [earlier.with_variables(**{name: value}) for earlier in states]
            states = (self._repeat(body, entered) if UNKNOWN in value else self._statements(body, entered)).all
        return _either_status(states)

    def _repeat(self, nodes: list[Node], states: States, stdin: str = UNKNOWN) -> ExitStates:
        """Return the states after a loop with any number of rounds. A variable that keeps changing becomes unknown."""
        once = self._statements(nodes, states, stdin).all
        twice = self._statements(nodes, once, stdin).all
        if twice != once and once and twice:
            stable = {name: value for name, value in twice[0].variables.items() if once[0].variables.get(name) == value}
            twice = self._statements(nodes, [ShellState(stable)], stdin).all
        return _either_status(_merged(states, once, twice))

    def _case(self, node: Node, state: ShellState) -> ExitStates:
        states = [state]
        for part in node.named_children:
            patterns = part.children_by_field_name("value") if part.type == "case_item" else [part]
            for pattern in patterns:
                self._words(state).follow_nested_commands(pattern)
            if part.type == "case_item":
                body = [child for child in part.children if child not in patterns]
                states = _merged(states, self._statements(body, [state]).all)
        return _either_status(states)
