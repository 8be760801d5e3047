"""The few commands whose damage no checkpoint can take back. This is no general guard."""

import os
import re

from rollback_hooks.base.model.effects import DatabaseReset
from rollback_hooks.shell.invocation import Invocation
from rollback_hooks.shell.words import UNKNOWN

DISK = r"/dev/(?!null\b|zero\b|u?random\b|full\b|tty|std|fd/|shm/|pts/|loop|tcp/|udp/|kmsg|console|mqueue/)\S+"
_COMPOSE = r"(?:(?:docker|podman)(?: .*)? compose|docker-compose|podman-compose)(?: .*)?"
_ERASURES = {
    rf"(?:mkfs\S*|mke2fs|mkswap|newfs\S*|blkdiscard|wipefs .*(?:-\w*a|--all)|sgdisk .*(?:-Z|-o|--zap\S*)).* ({DISK})": (
        "all that is on the disk {}"
    ),
    r"diskutil (?i:erase\w+|(?:zero|random|partition)Disk|secureErase|reformat|apfs (?:delete|erase)\w+) .*?(\S+)$": (
        "all that is on the disk {}"
    ),
    r"(?:docker|podman) volume (?:rm|remove)(?: -\S+)* (\S.*)": "the container volume {}",
    r"(?:docker|podman) (?:volume prune|system prune .*--volumes|system reset)": "the containers' unused volumes",
    rf"{_COMPOSE} (?:down|rm)(?: .*)? (?:-[a-z]*v[a-z]*|--volumes)(?: |$)": "the volumes of the project's containers",
}
_DESTROYING_SQL = r"(?i:\b(?:DROP\s+(?:TABLE|DATABASE|SCHEMA)|TRUNCATE)\s|\bDELETE\s+FROM\s+[\w.\"`]+\s*(?:;|$))"
_RESETS = {
    "postgres": rf"\bdropdb |\bpsql\b.*{_DESTROYING_SQL}",
    "other": rf"\b(?:mysql|mariadb)\b.*{_DESTROYING_SQL}|\bmysqladmin .*\bdrop |\bmongo(?:sh)? .*dropDatabase\("
    r"|\bredis-cli .*(?i:\bflush(?:all|db)\b)|^supabase db reset",
    "project": r"\bprisma (?:migrate reset|db push .*--force-reset)|\b(?:manage\.py|django-admin) (?:flush|reset_db)\b"
    r"| (?:db:(?:drop|reset|wipe|schema:load|migrate:reset)|migrate:(?:fresh|reset|refresh)|ecto\.(?:drop|reset))\b"
    r"|\balembic downgrade base\b",
}
_RUNS_OTHERS = ("docker", "podman", "docker-compose", "podman-compose")
_RUNS_TASKS = re.compile(r"python[\d.]*|php|rails|rake|bundle|mix|npm|pnpm|yarn|bun|make|artisan|sail")
_ONLY_TALKS = re.compile(r" (?:--help|-h$|--dry-run|--pretend)")
_FOR_TESTS = re.compile(r"(?i)\b(?:\w+_ENV|--env)=test\b|\b(?:test|tmp|temp)_\w|\w_test\b|[.-]test\.ya?ml\b")
_STRING_IN_SQL = re.compile(r"'[^'\n]*'")
_LONGEST_TEXT = 20_000


def _line_of(run: Invocation) -> str:
    return " ".join([os.path.basename(run.program), *run.arguments])[:_LONGEST_TEXT].replace(UNKNOWN, "…")


def what_it_erases(run: Invocation) -> str | None:
    """Return a phrase such as "the container volume data", or None if the program erases no disk or volume."""
    line = _line_of(run)
    for pattern, phrase in _ERASURES.items():
        if (found := re.match(pattern, line)) and not _ONLY_TALKS.search(line) and not _FOR_TESTS.search(line):
            return phrase.format(*found.groups())
    return None


def database_reset_by(run: Invocation) -> DatabaseReset | None:
    """Return the reset, if the program visibly drops, empties or resets a database that is not one for tests."""
    program, line = os.path.basename(run.program), _line_of(run)
    text = f"{line} {run.input[:_LONGEST_TEXT].replace(UNKNOWN, '')}".strip()
    variables = " ".join(f"{name}={value}" for name, value in run.variables.items() if name.endswith("_ENV"))
    for kind, pattern in _RESETS.items():
        if found := re.search(pattern, _STRING_IN_SQL.sub("''", text), re.DOTALL | re.MULTILINE):
            # The same words in a commit message or a prompt do nothing.
            is_run = (
                found.start() == 0 or program in _RUNS_OTHERS or (kind == "project" and _RUNS_TASKS.fullmatch(program))
            )
            if is_run and not _ONLY_TALKS.search(line) and not _FOR_TESTS.search(f"{variables} {line}"):
                words = tuple(word.replace(UNKNOWN, "…") for word in (program, *run.arguments))
                return DatabaseReset(kind, words, run.variables.get("DATABASE_URL", "").replace(UNKNOWN, "…"))
    return None
