"""Rules for the file tools whose arguments need more than a line of the table."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from rollback_hooks.shell.invocation import Invocation
from rollback_hooks.shell.options import Options
from rollback_hooks.shell.programs.file_selection import note_what_find_takes, note_what_rsync_deletes
from rollback_hooks.shell.programs.rules import merge_into
from rollback_hooks.shell.words import FOUND, UNKNOWN

_FIND_ACTIONS_THAT_RUN = ("-exec", "-execdir", "-ok", "-okdir")
_FIND_ACTIONS_THAT_WRITE = ("-fprint", "-fprint0", "-fprintf", "-fls")


def mkdir(run: Invocation) -> None:
    for path in Options(run.arguments, "-m --mode").operands:
        run.touch(path, "create")
        folder = run.absolute(path)
        while folder not in run.reader.new_folders and folder.startswith("/"):
            run.reader.new_folders.add(folder)
            folder = os.path.dirname(folder)


def mktemp(run: Invocation) -> None:
    options = Options(run.arguments, "-p")
    template, folder = next(iter(options.operands), "tmp.XXXXXXXXXX"), options.value("-p --tmpdir")
    if folder is None and options.operands and not options.has("-t"):
        folder = run.folder
    run.output = run.absolute(os.path.join(folder or "/tmp", template))
    run.reader.new_folders.add(run.output)
    run.touch(run.output, "create")


def chmod(run: Invocation) -> None:
    """Record the files that chmod, chown or chgrp changes. A mode such as -x looks like an option."""
    modes = [argument for argument in run.arguments if re.fullmatch(r"-[rwxXst]+", argument)]
    options = Options([argument for argument in run.arguments if argument not in modes], "--reference")
    for path in options.operands if modes or options.has("--reference") else options.operands[1:]:
        run.touch(path, "edit")


def dd(run: Invocation) -> None:
    for argument in run.arguments:
        if argument.startswith("of="):
            run.touch(re.sub(r"^~(?=/)", lambda _: run.variables.get("HOME", UNKNOWN), argument[3:]), "overwrite")
        elif argument.startswith(UNKNOWN):
            run.mark_as_opaque()


def find(run: Invocation) -> None:
    arguments = [word for word in run.arguments if word not in ("-H", "-L", "-P", "-E")]
    first_test = next((index for index, word in enumerate(arguments) if word[:1] in ("-", "(", "!")), len(arguments))
    starts, tests = arguments[:first_test] or ["."], arguments[first_test:]
    names = [name.replace("*", FOUND) for name in _name_patterns_of_find(tests)]
    found = [os.path.join(start, FOUND, name) for start in starts for name in names]
    note_what_find_takes(run, starts, tests)
    if "-printf" not in tests:
        run.output = "\n".join(found)
    remaining = iter(tests)
    for test in remaining:
        if test == "-delete":
            for path in found:
                run.touch(path, "remove")
        elif test in _FIND_ACTIONS_THAT_WRITE:
            run.touch(next(remaining, UNKNOWN), "overwrite")
        elif test in _FIND_ACTIONS_THAT_RUN:
            words = _command_that_find_runs(remaining)
            for path in found:
                inner = replace(run, folder=UNKNOWN) if test.endswith("dir") else replace(run)
                inner.run([word.replace("{}", run.absolute(path)) for word in words])
            run.output = UNKNOWN


def _command_that_find_runs(remaining: Iterator[str]) -> list[str]:
    """Return the words of the command after `-exec`, which ends at a semicolon, or at a plus that follows `{}`."""
    words: list[str] = []
    for word in remaining:
        if word == ";" or (word == "+" and words[-1:] == ["{}"]):
            break
        words.append(word)
    return words


def _name_patterns_of_find(tests: list[str]) -> list[str]:
    """Return name patterns such that every file that `find` selects matches one of them."""
    actions = [index for index, word in enumerate(tests) if word in ("-delete", *_FIND_ACTIONS_THAT_RUN)]
    conditions = tests[: actions[0]] if actions else tests
    alternatives = " ".join(word if " " not in word else UNKNOWN for word in conditions).split(" -o ")
    names = [re.search(r"(?<!! )(?<!-not )-name (\S+)", alternative) for alternative in alternatives]
    is_plain = len(actions) < 2 and "-or" not in conditions and not re.search(r"(!|-not) \(", " ".join(conditions))
    return [name[1] for name in names if name] if is_plain and all(names) else [FOUND]


def xargs(run: Invocation) -> None:
    valued = "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs"
    options = Options(run.arguments, valued, stop_at_operand=True)
    stdin = UNKNOWN if options.has("-a --arg-file -d --delimiter") or re.search("[\"'\\\\]", run.input) else run.input
    placeholder = options.value("-I -J") or ("{}" if options.has("-i --replace") else None)
    inner = replace(run, input=UNKNOWN)
    if not options.operands:
        return
    if placeholder:
        for line in stdin.splitlines():
            inner.run([word.replace(placeholder, line) for word in options.operands])
    else:
        inner.run(options.operands + (stdin.splitlines() if options.has("-0 --null") else stdin.split()))


def rsync(run: Invocation) -> None:
    options = Options(run.arguments, "-e -f --rsh --filter --exclude --include --exclude-from --files-from")
    if options.has("-n --dry-run") or len(options.operands) < 2:
        return
    *sources, target = options.operands
    run.mark_as_opaque()
    if ":" in target.partition("/")[0]:
        return
    for source in sources:
        is_one_file = len(sources) == 1 and os.path.isfile(run.absolute(source)) and not run.is_folder(target)
        destination = target if is_one_file else os.path.join(target, os.path.basename(source.rpartition(":")[2]))
        if any(argument.startswith("--del") for argument in run.arguments):
            run.touch(destination, "remove", "some")
            if len(sources) == 1 and options.has_only("-a -r -v -q -z -h -P --archive --recursive --delete"):
                note_what_rsync_deletes(run, source, destination)
        merge_into(run, source, destination)
        if options.has("--remove-source-files"):
            run.touch(source, "move")


def tar(run: Invocation) -> None:
    first, *rest = run.arguments or [""]
    if re.match(r"[a-zA-Z]*[fC][a-zA-Z]", first):
        # Without a dash, each of these letters takes its value from the later arguments.
        run.mark_as_opaque()
        return
    options = Options([first if first.startswith("-") else f"-{first}", *rest], "-f -C --file --directory --exclude")
    if options.has("-x --extract --get"):
        if not options.has("-O --to-stdout"):
            run.touch(options.value("-C --directory") or ".", "overwrite", "some")
    elif not options.has("-t --list") and (archive := options.value("-f --file") or "-") != "-":
        run.touch(archive, "overwrite" if options.has("-c --create") else "edit")
    plain = "-c -x -t -r -u -f -C -O -v -z -j -J -p --create --extract --list --file --directory --exclude --gzip"
    if not options.has_only(plain):
        run.mark_as_opaque()


def unzip(run: Invocation) -> None:
    options = Options(run.arguments, "-d -P")
    if not options.has("-l -p -t -v -Z"):
        run.touch(options.value("-d") or ".", "overwrite", "some")


def compress(run: Invocation) -> None:
    """Record how gzip or a similar program replaces each file by one with or without the ending."""
    options = Options(run.arguments, "-S -T")
    if options.has("-c --stdout -l --list -t --test"):
        return
    ending = ".gz" if run.program.startswith("g") else ".bz2" if run.program.startswith("b") else ".xz"
    for path in options.operands:
        run.touch(path.removesuffix(ending) if path.endswith(ending) else path + ending, "overwrite")
        if not options.has("-k --keep"):
            run.touch(path, "move")
    if options.has("-r -S -N") or not all("." in os.path.basename(path) for path in options.operands):
        run.mark_as_opaque()


def curl(run: Invocation) -> None:
    outputs = "-o --output -D --dump-header -c --cookie-jar"
    harmless = "-H --header -A -m --max-time --connect-timeout --retry -u -w --write-out"
    options = Options(run.arguments, f"{outputs} {harmless} -X --request -d --data -F -T")
    for path in options.values(outputs):
        if path != "-":
            run.touch(path, "overwrite")
    if options.has("-O --remote-name"):
        for address in options.operands:
            run.touch(os.path.basename(address), "overwrite")
    flags = "-s -S -L -f -i -I -v -k -O --silent --show-error --location --fail --head --compressed"
    if not options.has_only(f"{outputs} {harmless} {flags}") or "%output" in "".join(run.arguments):
        run.mark_as_opaque()
