"""The git commands that can leave commits behind."""

from collections.abc import Iterator

from rollback_hooks.shell.options import Options

Move = tuple[str, str | None]
"""A ref and its new target, both as git would accept them. The target is None if the ref is deleted."""


def ref_moves_of(subcommand: str, arguments: list[str]) -> Iterator[Move]:
    options = Options(arguments, "-m -o --push-option" if subcommand != "branch" else "")
    operands = options.operands
    match subcommand:
        case "reset" if operands and options.after_dashes is None and options.may_have("--hard --keep --merge"):
            yield "HEAD", operands[0]
        case "branch" if options.has("-D") or (options.has("-d --delete") and options.has("-f --force")):
            yield from ((f"refs/heads/{name}", None) for name in operands)
        case "branch" if operands and options.has("-M -C"):
            yield f"refs/heads/{operands[-1]}", operands[0] if operands[1:] else "HEAD"
        case "branch" | "checkout" | "switch" if operands and options.has(
            "-f --force" if subcommand == "branch" else "-B -C"
        ):
            yield f"refs/heads/{operands[0]}", operands[1] if operands[1:] else "HEAD"
        case "tag" if options.has("-d --delete"):
            yield from ((f"refs/tags/{name}", None) for name in operands)
        case "update-ref" if operands:
            yield operands[0], None if options.has("-d") else operands[-1]
        case "stash" if operands[:1] == ["drop"]:
            name = operands[1] if operands[1:] else "0"
            yield f"stash@{{{name}}}" if name.isdecimal() else name, None
        case "stash" if operands[:1] == ["clear"]:
            yield "refs/stash", None
        case "push" if not options.has("-n --dry-run"):
            yield from _forced_pushes(options)


def may_keep_commits(subcommand: str, arguments: list[str]) -> bool:
    """Return whether the subcommand may keep the work of a branch or a stash in a second place."""
    if subcommand == "stash":
        return arguments[:1] == ["apply"]
    names_a_new_ref = subcommand in ("branch", "tag") and bool(arguments) and not arguments[0].startswith("-")
    return names_a_new_ref or subcommand in ("merge", "cherry-pick")


def _forced_pushes(options: Options) -> Iterator[Move]:
    is_forced = options.has("-f --force --force-with-lease --mirror")
    remote, *refspecs = options.operands or [""]
    if is_forced and not refspecs:
        yield "@{push}", "HEAD"
    for refspec in refspecs:
        source, colon, destination = refspec.removeprefix("+").partition(":")
        name = (destination if colon else source).removeprefix("refs/heads/")
        ref = "@{push}" if name == "HEAD" else f"refs/remotes/{remote}/{name}"
        if options.has("-d --delete") or not source:
            yield ref, None
        elif is_forced or refspec.startswith("+"):
            yield ref, source
