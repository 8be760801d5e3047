"""Rules for the programs that take a small program of their own, and for those whose output names a path."""

import os
import re

from rollback_hooks.shell.invocation import Invocation
from rollback_hooks.shell.options import Options
from rollback_hooks.shell.programs.rules import passes_on_some_lines
from rollback_hooks.shell.words import FOUND, UNKNOWN

# Before Python 3.11.5, which includes Debian 12's, a possessive group can match wrongly. An atomic one does not.
_SED_ADDRESS = rf"(?:[\d{UNKNOWN}]++(?:~\d+)?|\$|\+\d+|/(?>(?:\\.|[^/\\\n])*)/I?)"
_SED_PART = r"(?>(?:\\.|(?!(?P=mark))[^\\\n])*)(?P=mark)"
_SED_COMMAND = re.compile(
    rf"""[\s;]*+ (?:{_SED_ADDRESS}(?:,{_SED_ADDRESS})?)? \ *+!?\ *+
    (?: [sy](?P<mark>[^\\\n]){_SED_PART}{_SED_PART}[gpiImM\d]*+ (?=[\s;}}]|$)
      | [aic](?>(?:\\.|[^\\\n])*) | [pdnNqQ=lgGhHxDPz{{}}] | $ )""",
    re.VERBOSE | re.DOTALL,
)
"""A pattern for any sed command that neither writes a file nor runs a program."""
_SED_OPTIONS = "-e -n -E -r -s -u -z --expression --quiet --regexp-extended"
_AWK_DOES_MORE = re.compile(rf"system|@|(?<!\|)\|(?!\|)|print.*>|{UNKNOWN}", re.DOTALL)
_AWK_STRING = re.compile(r'"(?>(?:\\.|[^"\\\n])*)"')


def sed(run: Invocation) -> None:
    in_place = [argument for argument in run.arguments if re.match(r"-[nErsuz]*[iI]|--i", argument)]
    # On macOS the ending for a backup is an argument of its own, which is nearly always empty.
    arguments = [argument for argument in run.arguments if argument and argument not in in_place]
    options = Options(arguments, "-e -f -l --expression --file")
    scripts, files = options.values("-e --expression"), options.operands
    if not scripts and not options.has("-f --file"):
        scripts, files = files[:1], files[1:]
    if not options.has_only(_SED_OPTIONS) or not all(map(_only_edits_its_input, scripts)):
        run.mark_as_opaque()
    for path in files if in_place else ():
        run.touch(path, "overwrite" if scripts in (["d"], ["1,$d"]) and in_place == ["-i"] else "rewrite")
        if ending := re.sub(r"^(-[nErsuz]*[iI]|--[a-z-]*=?)", "", in_place[0]):
            run.touch(path + ending, "overwrite")


def _only_edits_its_input(script: str) -> bool:
    position = 0
    while position < len(script):
        found = _SED_COMMAND.match(script, position)
        if found is None or found.end() == position:
            return False
        position = found.end()
    return script != UNKNOWN


def awk(run: Invocation) -> None:
    options = Options(run.arguments, "-F -v -f -i", stop_at_operand=True)
    program, *files = options.operands or [""]
    if not options.has_only("-F -v") or len(program) > 5000 or _AWK_DOES_MORE.search(_without_strings(program)):
        run.mark_as_opaque()
    for path in files if options.value("-i") == "inplace" else ():
        run.touch(path, "rewrite")


def _without_strings(program: str) -> str:
    """Return an awk program without its strings, unless a quote in a regular expression could be mistaken for one."""
    return program if "/" in program else _AWK_STRING.sub("", program)


def perl(run: Invocation) -> None:
    """Record the files that perl or ruby edits in place with -i."""
    run.mark_as_opaque()
    if any(re.match(r"-[0-9lanpw]*i", argument) for argument in run.arguments):
        options = Options(run.arguments, "-e -E")
        for path in options.operands if options.has("-e -E") else options.operands[1:]:
            run.touch(path, "rewrite")


def yq(run: Invocation) -> None:
    options = Options(run.arguments, "-o -p -I")
    if options.may_have("-s --split-exp -i --inplace --in-place"):
        run.mark_as_opaque()
    if options.has("-i --inplace --in-place"):
        for path in options.operands[-1:]:
            run.touch(path, "rewrite")


def sqlite(run: Invocation) -> None:
    run.mark_as_opaque()
    for path in [word for word in run.arguments if not word.startswith("-") and word != ":memory:"][:1]:
        if "-readonly" not in run.arguments:
            run.touch(path, "edit")


def shell(run: Invocation) -> None:
    options = Options(run.arguments, "-o -O", stop_at_operand=True)
    if options.has("-c") and options.operands:
        run.reader.run_script(options.operands[0], run, options.operands[1:])
    elif options.operands and not options.has("-s"):
        run.mark_as_opaque()
    else:
        run.reader.run_script(run.input, run, [run.program, *options.operands])


def search(run: Invocation) -> None:
    """Follow grep or rg. With -l they print some of the paths below their operands."""
    options = Options(run.arguments, "-e -f -g -t -m -A -B -C --regexp --glob --type --include --exclude --exclude-dir")
    if run.program == "rg" and options.may_have("--pre --hostname-bin"):
        run.mark_as_opaque()
    if options.has("-l -L --files-with-matches --files"):
        starts = options.operands if options.has("-e -f --regexp --files") else options.operands[1:]
        run.output = "\n".join(os.path.join(path, FOUND) if run.is_folder(path) else path for path in starts or ["."])
    else:
        passes_on_some_lines(run)


def patch(run: Invocation) -> None:
    options = Options(run.arguments, "-p -i -d -o -r -F --input --directory --output")
    run.mark_as_opaque()
    for path in [] if options.has("--dry-run") else options.values("-o --output") or options.operands[:1]:
        run.inside(options.value("-d --directory")).touch(path, "rewrite")


def echo(run: Invocation) -> None:
    if not any(argument.startswith("-") or "\\" in argument for argument in run.arguments):
        run.output = " ".join(run.arguments) + "\n"


def cat(run: Invocation) -> None:
    if not run.arguments:
        run.output = run.input


def pwd(run: Invocation) -> None:
    run.output = run.folder


def path_part(run: Invocation) -> None:
    """Set the output of dirname, basename or realpath."""
    if len(run.arguments) != 1 or {UNKNOWN, FOUND} & set(path := run.arguments[0].rstrip("/")) or path[:1] in "-":
        return
    if run.program == "dirname":
        run.output = os.path.dirname(path) or "."
    elif run.program == "basename":
        run.output = os.path.basename(path)
    elif UNKNOWN not in run.folder:
        run.output = os.path.realpath(run.absolute(path))


def github_api(run: Invocation) -> None:
    """Mark `gh api` as opaque unless it only reads.

    It sends a POST as soon as it has fields. A GraphQL query is a POST too, but only reads.
    """
    fields = "-f -F --field --raw-field --input"
    options = Options(run.arguments, f"{fields} -X --method -H --header -q --jq -t --template")
    sent = " ".join(options.values(fields))
    is_a_query = options.operands == ["graphql"] and not re.search(f"mutation|=[@{UNKNOWN}]", sent)
    method = options.value("-X --method") or ("POST" if sent and not is_a_query else "GET")
    if method.upper() != "GET" or options.has("--input"):
        run.mark_as_opaque()
