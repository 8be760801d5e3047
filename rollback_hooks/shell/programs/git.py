"""The rules for git. A subcommand that can run hooks, filters or an editor is opaque, whatever else is known of it."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from rollback_hooks.base.model.effects import Among, How, RefMove
from rollback_hooks.base.system import gitdir
from rollback_hooks.base.system.paths import is_within
from rollback_hooks.shell.invocation import Invocation, Rule
from rollback_hooks.shell.options import Options
from rollback_hooks.shell.programs.file_selection import note_what_clean_takes, note_what_ls_files_prints
from rollback_hooks.shell.programs.ref_moves import may_keep_commits, ref_moves_of
from rollback_hooks.shell.programs.rules import CopiesFiles, Looks, Outputs, Subcommands, opaque
from rollback_hooks.shell.words import FOUND, UNKNOWN

_READ_ONLY_SUBCOMMANDS = """status ls-tree ls-remote rev-list merge-base cat-file show-ref show-branch for-each-ref
name-rev describe blame annotate count-objects check-ignore check-attr check-ref-format cherry var version verify-pack
help"""
_SUBCOMMANDS_WITH_OUTPUT_OPTION = "log show diff diff-index diff-files diff-tree range-diff shortlog whatchanged"
_HARMLESS_SETTINGS = ("color.", "core.quotepath=", "core.pager=cat", "user.", "advice.", "safe.directory=")
_LISTING = "-l --list --contains --no-contains --merged --no-merged --points-at"
_LISTING_STYLE = "-a -r -v -n -i --all --remotes --verbose --show-current --sort --format --color --no-color --column"


def _top_level(run: Invocation) -> str:
    if "GIT_WORK_TREE" in run.variables or "GIT_DIR" in run.variables:
        return run.absolute(run.variables.get("GIT_WORK_TREE", "."))
    if UNKNOWN in run.folder or FOUND in run.folder:
        return run.folder
    folders = (Path(run.folder), *Path(run.folder).parents)
    return next(
        (str(folder) for folder in folders if gitdir.find(folder) or f"{folder}/.git" in run.reader.new_folders), "."
    )


def _changes_git(run: Invocation) -> None:
    run.touch(run.variables.get("GIT_DIR") or os.path.join(_top_level(run), ".git"), "edit", "git")


def _runs_hooks(run: Invocation) -> None:
    _changes_git(run)
    replace(run, arguments=[]).mark_as_opaque()


def _touch_pathspecs(run: Invocation, pathspecs: list[str], how: How, among: Among) -> None:
    """Record a touch for each pathspec. Git expands a pattern itself, so it stands for some files of its folder."""
    for pathspec in pathspecs:
        if pathspec.startswith((":", UNKNOWN)):
            run.touch(_top_level(run), how, among)
        elif among == "tracked" and os.path.isfile(run.absolute(pathspec)):
            run.touch(pathspec, how)
        else:
            run.touch(os.path.join(".", pathspec.replace("*", FOUND).replace("?", FOUND)), how, among)


def _updates_files(run: Invocation) -> None:
    """Record an edit of the tracked files. Git refuses these subcommands if they would overwrite uncommitted work."""
    _runs_hooks(run)
    run.touch(_top_level(run), "edit", "tracked")


def _checkout(run: Invocation) -> None:
    options = Options(run.arguments, "-b -B -c -C --orphan")
    paths = options.after_dashes or [
        operand for operand in options.operands if operand == ":/" or os.path.lexists(run.absolute(operand))
    ]
    _runs_hooks(run)
    if paths and run.program == "checkout":
        _touch_pathspecs(run, paths, "overwrite", "tracked")
    else:
        run.touch(_top_level(run), "overwrite" if options.has("-f --force --discard-changes") else "edit", "tracked")


def _restore(run: Invocation) -> None:
    options = Options(run.arguments, "-s --source")
    _runs_hooks(run)
    if options.has("-W --worktree") or not options.has("-S --staged"):
        _touch_pathspecs(run, options.operands or [":/"], "overwrite", "tracked")


def _reset(run: Invocation) -> None:
    options = Options(run.arguments)
    _changes_git(run)
    if options.may_have("--hard --merge --keep"):
        run.touch(_top_level(run), "overwrite" if options.may_have("--hard") else "edit", "tracked")


def _writes_out_the_index(run: Invocation) -> None:
    """Record the files that checkout-index or read-tree overwrites."""
    options = Options(run.arguments)
    _runs_hooks(run)
    if run.program == "read-tree" and options.has("-u") and options.has("--reset"):
        run.touch(_top_level(run), "overwrite", "tracked")
    elif run.program == "checkout-index" and options.has("-f --force") and not options.has("--prefix"):
        _touch_pathspecs(run, options.operands or ["."], "overwrite", "tracked")


def _clean(run: Invocation) -> None:
    options = Options(run.arguments, "-e --exclude")
    if not options.has("-n --dry-run"):
        among: Among = "untracked or ignored" if options.has("-x -X") else "untracked"
        _touch_pathspecs(run, options.operands or ["."], "remove", among)
        note_what_clean_takes(run, options)


def _rm(run: Invocation) -> None:
    options = Options(run.arguments)
    if not options.has("-n --dry-run"):
        _changes_git(run)
        if not options.has("--cached"):
            _touch_pathspecs(run, options.operands or [":/"], "remove", "tracked")


def _mv(run: Invocation) -> None:
    _changes_git(run)
    CopiesFiles(moves=True)(run)


def _stash(run: Invocation) -> None:
    options = Options(run.arguments, "-m --message")
    action = next(iter(options.operands), "push")
    if action in ("list", "show"):
        Looks(output="--output")(run)
        return
    _changes_git(run)
    if action not in ("drop", "clear", "create", "store"):
        takes_untracked = action in ("pop", "apply") or options.may_have("-u -a --include-untracked --all")
        run.touch(_top_level(run), "edit", "some" if takes_untracked else "tracked")


def _config(run: Invocation) -> None:
    options = Options(run.arguments, "-f --file --type --default")
    changes = options.may_have("--unset --unset-all --remove-section --rename-section -e --edit --add --replace-all")
    reads = options.has("-l --list --get --get-all --get-regexp") or options.operands[:1] in (["get"], ["list"])
    if not changes and (reads or (len(options.operands) == 1 and "." in options.operands[0])):
        return
    home = run.variables.get("HOME", UNKNOWN)
    if options.has("--global"):
        # Git prefers the first file, and takes the second if only that one is there.
        usual, other = f"{home}/.gitconfig", f"{home}/.config/git/config"
        run.touch(other if not os.path.exists(usual) and os.path.exists(other) else usual, "edit")
    elif options.has("-f --file --system"):
        run.touch(options.value("-f --file") or "/etc/gitconfig", "edit")
    else:
        _changes_git(run)


def _branch_or_tag(run: Invocation) -> None:
    options = Options(run.arguments, "--sort --format")
    if not options.has_only(f"{_LISTING} {_LISTING_STYLE}") or (options.operands and not options.has(_LISTING)):
        _changes_git(run)


def _add(run: Invocation) -> None:
    options = Options(run.arguments)
    _changes_git(run)
    run.reader.safeguards.has_staged_all |= options.operands == ["."] or (
        options.has("-A --all") and not options.operands
    )


def _commit(run: Invocation) -> None:
    safeguards = run.reader.safeguards
    _runs_hooks(run)
    if safeguards.has_staged_all:
        safeguards.committed = ("tracked", "untracked")
    elif Options(run.arguments, "-m -F -C -c --message").has("-a --all"):
        safeguards.committed += ("tracked",)


def _ls_files(run: Invocation) -> None:
    options = Options(run.arguments)
    is_plain = options.has_only("-o -i -c -z --others --ignored --cached --exclude-standard") and not options.operands
    if is_plain and run.folder.isprintable():
        run.output = os.path.join(".", FOUND, FOUND)
        note_what_ls_files_prints(run, [flag.replace("z", "") for flag in run.arguments if flag != "-z"])


def _rev_parse(run: Invocation) -> None:
    if run.arguments == ["--show-toplevel"]:
        run.output = run.absolute(_top_level(run))


def _init(run: Invocation) -> None:
    options = Options(run.arguments, "-b --initial-branch --template --object-format --ref-format")
    inner = run.inside(next(iter(options.operands), None))
    run.reader.new_folders.update((inner.folder, inner.absolute(".git")))
    inner.touch("." if options.has("--bare") else ".git", "create")


def _clone(run: Invocation) -> None:
    operands = Options(run.arguments, "-b -o -c -j --branch --origin --depth --filter --reference").operands
    replace(run, arguments=[]).mark_as_opaque()
    if operands:
        name = operands[0].rstrip("/").replace(":", "/").rpartition("/")[2].removesuffix(".git")
        _make_folder(run, operands[1] if operands[1:] else name)


def _make_folder(run: Invocation, path: str) -> None:
    run.touch(path, "create")
    run.reader.new_folders.add(run.absolute(path))


def _add_worktree(run: Invocation) -> None:
    _runs_hooks(run)
    for path in Options(run.arguments, "-b -B --reason").operands[:1]:
        _make_folder(run, path)


@dataclass(frozen=True, slots=True)
class _MovesOrRemovesWorktree:
    how: How

    def __call__(self, run: Invocation) -> None:
        _changes_git(run)
        name, *destination = Options(run.arguments).operands or [UNKNOWN]
        top = run.absolute(_top_level(run))
        # Git also knows a worktree by the end of its path.
        known = [str(worktree) for worktree in gitdir.linked_worktrees(top) if str(worktree).endswith(f"/{name}")]
        run.touch(known[0] if len(known) == 1 else name, self.how)
        for path in destination:
            _make_folder(run, path)


_SUBCOMMANDS: dict[str, Rule] = {
    **dict.fromkeys(_SUBCOMMANDS_WITH_OUTPUT_OPTION.split(), Looks(unless="--ext-diff", output="--output")),
    **dict.fromkeys(["push", "fetch", "gc", "prune", "update-ref", "notes"], _runs_hooks),
    **dict.fromkeys(["merge", "pull", "rebase", "cherry-pick", "revert", "am", "apply", "bisect"], _updates_files),
    **dict.fromkeys(["checkout-index", "read-tree"], _writes_out_the_index),
    "add": _add,
    "archive": Outputs("-o --output"),
    "branch": _branch_or_tag,
    "checkout": _checkout,
    "clean": _clean,
    "clone": _clone,
    "commit": _commit,
    "config": _config,
    "fsck": Looks(unless="--lost-found"),
    "grep": Looks(unless="-O --open-files-in-pager", valued="-e"),
    "hash-object": Looks(unless="-w"),
    "init": _init,
    "ls-files": _ls_files,
    "mv": _mv,
    "reflog": Subcommands("show list exists HEAD", alone=Looks(), valued="-n"),
    "remote": Subcommands("show get-url", alone=Looks()),
    "reset": _reset,
    "restore": _restore,
    "rev-parse": _rev_parse,
    "rm": _rm,
    "stash": _stash,
    "submodule": Subcommands("status summary", alone=Looks()),
    "switch": _checkout,
    "symbolic-ref": Looks(unless="-d --delete", most_operands=1),
    "tag": _branch_or_tag,
    "worktree": Subcommands(
        "list",
        {"add": _add_worktree, "remove": _MovesOrRemovesWorktree("remove"), "move": _MovesOrRemovesWorktree("move")},
    ),
}


def git(run: Invocation) -> None:
    options = Options(run.arguments, "-C -c --git-dir --work-tree", stop_at_operand=True)
    name, *arguments = options.operands or ["help"]
    inner = replace(run, program=name, arguments=arguments)
    for folder in options.values("-C"):
        inner = inner.inside(folder)
    for option, variable in (("--git-dir", "GIT_DIR"), ("--work-tree", "GIT_WORK_TREE")):
        if path := options.value(option):
            inner.variables = inner.variables | {variable: inner.absolute(path)}
    # From outside its work tree, git takes paths from the top of that.
    if "GIT_WORK_TREE" in inner.variables and not is_within(inner.folder, _top_level(inner)):
        inner = inner.inside(_top_level(inner))
    has_plain_settings = all(setting.lower().startswith(_HARMLESS_SETTINGS) for setting in options.values("-c"))
    if not has_plain_settings or options.has("--config-env --exec-path"):
        inner.mark_as_opaque()
    if name not in _READ_ONLY_SUBCOMMANDS.split():
        _SUBCOMMANDS.get(name, opaque)(inner)
        safeguards, moves = run.reader.safeguards, list(ref_moves_of(name, arguments))
        run.reader.effects.ref_moves += (RefMove(inner.folder, *move, safeguards.has_kept_commits) for move in moves)
        safeguards.has_kept_commits |= not moves and may_keep_commits(name, arguments)
        if options.has("--git-dir") and name not in _SUBCOMMANDS_WITH_OUTPUT_OPTION.split():
            run.mark_as_opaque()
    run.output = inner.output
