"""A program's arguments as options and operands."""

from collections.abc import Iterable


class Options:
    """A program's arguments, parsed.

    `valued` lists the options that take a value, separated by spaces. With `stop_at_operand`, everything from the first
    operand on belongs to another program or a subcommand.
    """

    def __init__(self, arguments: Iterable[str], valued: str = "", *, stop_at_operand: bool = False) -> None:
        self._valued = valued.split()
        self._given: list[tuple[str, str]] = []
        self.operands: list[str] = []
        self.after_dashes: list[str] | None = None
        """The operands after `--`, if that was given."""
        rest = iter(arguments)
        for argument in rest:
            if argument == "--":
                self.after_dashes = list(rest)
                self.operands += self.after_dashes
            elif argument.startswith("--"):
                name, equals, value = argument.partition("=")
                self._given.append((name, next(rest, "") if name in self._valued and not equals else value))
            elif argument in self._valued:
                self._given.append((argument, next(rest, "")))
            elif argument.startswith("-") and argument != "-":
                self._read_letters(argument, rest)
            else:
                self.operands += [argument, *rest] if stop_at_operand else [argument]

    def _read_letters(self, argument: str, rest: Iterable[str]) -> None:
        for value_start, letter in enumerate(argument[1:], 2):
            if f"-{letter}" in self._valued:
                self._given.append((f"-{letter}", argument[value_start:] or next(iter(rest), "")))
                return
            self._given.append((f"-{letter}", ""))

    def values(self, names: str) -> list[str]:
        wanted = names.split()
        return [value for name, value in self._given if name in wanted]

    def value(self, names: str) -> str | None:
        """Return the last value of any of these options, or None."""
        return next(reversed(self.values(names)), None)

    def has(self, names: str) -> bool:
        return bool(self.values(names))

    def may_have(self, names: str) -> bool:
        """Return whether any of these options is given, perhaps as a shortened long option, as many programs allow."""
        return any(
            name == full_name or (len(name) > 3 and full_name.startswith(name))
            for name, _ in self._given
            for full_name in names.split()
        )

    def has_only(self, names: str) -> bool:
        return {name for name, _ in self._given} <= set(names.split())
