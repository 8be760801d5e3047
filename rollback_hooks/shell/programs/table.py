"""The rule for each known program. A program that is not listed here is opaque."""

import os
import re

from rollback_hooks.shell.invocation import Invocation, Rule
from rollback_hooks.shell.options import Options
from rollback_hooks.shell.programs import file_tools, text_tools
from rollback_hooks.shell.programs.git import git
from rollback_hooks.shell.programs.rules import (
    Changes,
    CopiesFiles,
    Formats,
    Looks,
    Outputs,
    Subcommands,
    Wraps,
    looks,
    opaque,
    passes_on_lines,
    passes_on_some_lines,
)

_ALWAYS_READ_ONLY = """: [ test true false printf sleep wait ls stat wc cut tr rev nl tac fold fmt column comm cmp
diff join paste expand od hexdump strings md5 md5sum sha1sum sha256sum sha512sum shasum cksum readlink which whereis
type du df ps pgrep pidof lsof free uptime id whoami groups uname arch nproc getconf locale printenv seq expr cal
uuidgen jq zcat zgrep bat eza sw_vers netstat pyflakes tokei shellcheck"""

_LISTS = Subcommands("list ls view show status diff checks")
_NODE_PACKAGES = "ls list ll view info show why explain outdated root prefix help"
_PIP = Subcommands(
    "list show freeze check help", {"config": Subcommands("list get", {"set": Outputs(in_home=".config/pip/pip.conf")})}
)
_NPM_CONFIG = Subcommands("list ls get", dict.fromkeys(["set", "delete"], Outputs(in_home=".npmrc")))
_RUNS_A_TOOL = Wraps(valued="-p --package --from --with --python --extra --group", prepares=True)
_CHECKS = "--check --diff"


def _python(run: Invocation) -> None:
    options = Options(run.arguments, "-m -c -W -X", stop_at_operand=True)
    module = options.value("-m")
    if module in ("pip", "black", "isort", "ruff", "rollback_hooks") and module in run.arguments:
        run.run(run.arguments[run.arguments.index(module) :])
    else:
        run.mark_as_opaque()


def _uniq(run: Invocation) -> None:
    for path in Options(run.arguments, "-f -s -w").operands[1:]:
        run.touch(path, "overwrite")
    passes_on_lines(run)


def _go_list(run: Invocation) -> None:
    if any(
        argument.lstrip("-").startswith(("mod", "export", "compiled", "toolexec"))
        for argument in run.arguments
        if argument[:1] == "-"
    ):
        run.mark_as_opaque()


def _go_env(run: Invocation) -> None:
    if Options(run.arguments).has("-w -u"):
        Outputs(in_home=".config/go/env")(run)


def _rollback_hooks(run: Invocation) -> None:
    """Record a run of rollback-hooks. It is kept apart from other programs, because it records its own changes."""
    effects = run.reader.effects
    words = Options(run.arguments, "--cwd --store", stop_at_operand=True).operands
    if run.program.endswith(".sh") and run.program != "rollback-hooks.sh":
        words = [run.program.removesuffix(".sh"), *run.arguments]
    effects.runs_of_ours.append(words)
    read_only = ("list", "ls", "show", "diff", "log", "search", "history", "status", "info")
    if words and words[0] not in read_only:
        effects.opaque_in.add(run.reader.start_folder)


def _same_rule(names: str, rule: Rule) -> dict[str, Rule]:
    return dict.fromkeys(names.split(), rule)


PROGRAMS: dict[str, Rule] = {
    # Read-only programs.
    **_same_rule(_ALWAYS_READ_ONLY, looks),
    **_same_rule("head tail", passes_on_some_lines),
    **_same_rule("grep egrep fgrep rg", text_tools.search),
    **_same_rule("dirname basename realpath", text_tools.path_part),
    "base64": Looks(output="-o"),
    "cat": text_tools.cat,
    "date": Looks(unless="-s --set", valued="-d -r -I"),
    "echo": text_tools.echo,
    "fd": Looks(unless="-x -X --exec --exec-batch"),
    "file": Looks(unless="-C --compile"),
    "hostname": Looks(most_operands=0),
    "pwd": text_tools.pwd,
    "sort": Looks(unless="--compress-program", valued="-k -t", output="-o --output"),
    "tree": Looks(unless="-R", valued="-I -L -P", output="-o"),
    "uniq": _uniq,
    "xxd": Looks(most_operands=1, valued="-l -s -c -g"),
    # Files.
    **_same_rule("rm unlink rimraf", Changes("remove")),
    **_same_rule("trash trash-put", Changes("move")),
    **_same_rule("chmod chown chgrp", file_tools.chmod),
    **_same_rule("gzip gunzip bzip2 bunzip2 xz unxz", file_tools.compress),
    "cp": CopiesFiles(merges=True),
    "curl": file_tools.curl,
    "dd": file_tools.dd,
    "find": file_tools.find,
    "install": CopiesFiles(valued="-m -o -g --mode --owner --group"),
    "ln": CopiesFiles(),
    "mkdir": file_tools.mkdir,
    "mktemp": file_tools.mktemp,
    "mv": CopiesFiles(moves=True),
    "rmdir": Changes("edit"),
    "rsync": file_tools.rsync,
    "shred": Changes("remove", valued="-n -s"),
    "sqlite3": text_tools.sqlite,
    "tar": file_tools.tar,
    "tee": Changes("overwrite", keeps_content_with="-a --append"),
    "touch": Changes("create", valued="-d -r -t"),
    "truncate": Changes("overwrite", valued="-s -r --size --reference"),
    "unzip": file_tools.unzip,
    "wget": Looks(only_with="--spider", output="-O -o --output-document"),
    **_same_rule("gcc cc g++ c++ clang clang++ rustc pandoc", Outputs("-o")),
    "openssl": Outputs("-out -keyout"),
    "scp": Outputs(operand=-1),
    "ssh-keygen": Outputs("-f"),
    "zip": Outputs(operand=0),
    # Text.
    **_same_rule("dos2unix unix2dos", Changes("edit")),
    "patch": text_tools.patch,
    "sponge": Changes("overwrite", keeps_content_with="-a"),
    **_same_rule("sed gsed", text_tools.sed),
    **_same_rule("awk gawk mawk", text_tools.awk),
    **_same_rule("perl ruby", text_tools.perl),
    "yq": text_tools.yq,
    # Wrappers.
    **_same_rule("sh bash zsh dash", text_tools.shell),
    **_same_rule("builtin exec", Wraps(valued="-a")),
    "command": Wraps(looks_with="-v -V"),
    "env": Wraps(valued="-u --unset", folder="-C --chdir", opaque_with="-S --split-string"),
    "nice": Wraps(valued="-n"),
    "nohup": Wraps(prepares=True),
    "stdbuf": Wraps(valued="-i -o -e"),
    **_same_rule("sudo doas", Wraps(valued="-u -g --user", folder="-D --chdir", opaque_with="-e -i -s --edit --login")),
    "time": Wraps(valued="-f", opaque_with="-o --output"),
    **_same_rule("timeout gtimeout", Wraps(valued="-k -s --kill-after --signal", skip=1)),
    "xargs": file_tools.xargs,
    # Version control.
    "git": git,
    "gh": Subcommands(
        "search status",
        {"api": text_tools.github_api, **_same_rule("pr issue run repo release workflow label auth", _LISTS)},
        valued="-R --repo",
    ),
    **_same_rule("rollback-hooks rollback_hooks", _rollback_hooks),
    # Python.
    "python": _python,
    "pip": _PIP,
    "uv": Subcommands(others={"pip": _PIP, "run": _RUNS_A_TOOL}, folder="--directory --project"),
    **_same_rule("poetry pipx", Subcommands("show list", {"run": _RUNS_A_TOOL}, folder="-C --directory")),
    "uvx": _RUNS_A_TOOL,
    "black": Formats(unless=_CHECKS, valued="-l -t --line-length --config --exclude"),
    "isort": Formats(unless=f"{_CHECKS} -c --check-only", valued="-l --profile"),
    "ruff": Subcommands(
        "rule config version",
        # A project's settings can make `ruff check` fix files, and both commands write a cache.
        {"format": Formats(unless=_CHECKS, valued="--config --line-length", runs_project_code=True)},
    ),
    # JavaScript.
    "npm": Subcommands(_NODE_PACKAGES, {"exec": _RUNS_A_TOOL, "config": _NPM_CONFIG}, folder="--prefix -C"),
    "pnpm": Subcommands(_NODE_PACKAGES, _same_rule("exec dlx", _RUNS_A_TOOL), folder="--dir -C"),
    "yarn": Subcommands("list info why outdated", _same_rule("exec dlx", _RUNS_A_TOOL), folder="--cwd"),
    **_same_rule("npx bunx", _RUNS_A_TOOL),
    "eslint": Formats(only_with="--fix", valued="-c --config --ext --max-warnings", runs_project_code=True),
    "prettier": Formats(only_with="-w --write", valued="--config --ignore-path", runs_project_code=True),
    # Rust. Even `cargo tree` may write Cargo.lock.
    "cargo": Subcommands("search version locate-project help", {"fmt": Looks(only_with="--check")}, folder="-C"),
    "rustfmt": Formats(unless="--check", valued="--edition --config", runs_project_code=True),
    "rustup": Subcommands("show which"),
    # Go.
    "go": Subcommands(
        "doc version help",
        {"env": _go_env, "list": _go_list, "build": Outputs("-o")},
        folder="-C",
    ),
    **_same_rule("gofmt gofumpt goimports", Formats(only_with="-w", valued="-r -local")),
    # Others.
    "make": Subcommands(folder="-C --directory"),
    "docker": Subcommands("ps images logs inspect version info", {"compose": Subcommands("ps logs ls")}),
    "kubectl": Subcommands("get describe logs version", valued="-n --namespace --context"),
}

_READ_ONLY_WITH_VERSION_FLAG = {
    *PROGRAMS,
    "node",
    "deno",
    "bun",
    "tsc",
    "rustc",
    "pytest",
    "mypy",
    "java",
    "gcc",
    "clang",
}
_OUR_SCRIPT = re.compile(r"(.*/)?(rollback|rollback-hooks|checkpoint|rollback-hooks/scripts/[\w-]+)\.sh")
_SYSTEM_FOLDERS = ("", "/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin", "/sbin", "/usr/sbin")


def follow_program(run: Invocation) -> None:
    folder, name = os.path.split(run.program)
    name = re.sub(r"^(python|pip)[\d.]+$", r"\1", name)
    rule = PROGRAMS.get(name, opaque)
    if rule is text_tools.shell and run.arguments and _OUR_SCRIPT.fullmatch(run.arguments[0]):
        run.run(run.arguments)
        return
    if _OUR_SCRIPT.fullmatch(run.program):
        rule = _rollback_hooks
    elif folder not in _SYSTEM_FOLDERS and rule not in (_rollback_hooks, _python):
        # A program of the project's may have a well-known name, and still do anything.
        run.mark_as_opaque()
    if name not in _READ_ONLY_WITH_VERSION_FLAG or run.arguments != ["--version"]:
        run.program = name
        rule(run)
