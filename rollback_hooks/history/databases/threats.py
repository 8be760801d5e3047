"""Which visible resets of a database no copy could take back."""

import re

from rollback_hooks.base.masking import shorten_command
from rollback_hooks.base.model.effects import DatabaseReset
from rollback_hooks.base.system.postgres_processes import is_local
from rollback_hooks.history.databases.servers import Unsaved
from rollback_hooks.shell.options import Options
from rollback_hooks.workspace.databases.addresses import parse_url
from rollback_hooks.workspace.databases.discovery import NotRunningError, ServerDatabase

_VALUED = "-h --host -p --port -U --username --maintenance-db"
_VALUED_IN_PSQL = f"{_VALUED} -d --dbname -c --command -f --file -v --set -o"


def threats_to_databases(
    resets: list[DatabaseReset], saved: list[ServerDatabase], unsaved: list[Unsaved], *, is_on_sqlite: bool
) -> list[str]:
    """Return a phrase for each reset that may reach a database which is not saved."""
    reachable = [
        f"{server.name} ({str(error).partition('. ')[0]})"
        for server, error, _ in unsaved
        if not isinstance(error, NotRunningError)
    ]
    threats = []
    for reset in resets:
        unknown = [f"the database of `{shorten_command(' '.join(reset.words), 60)}`, which is not protected"]
        if reset.kind == "project" and re.match(r"(?!sqlite|file)\w+://", reset.url):
            given = parse_url(reset.url)
            threats += [] if given and any(given.name == server.name for server in saved) else unknown
        elif reset.kind == "project":
            threats += reachable or ([] if saved or unsaved or is_on_sqlite else unknown)
        elif reset.kind == "other":
            threats += unknown
        elif not any(_may_mean(reset, server) for server in saved):
            meant = any(_may_mean(reset, failed.server) for failed in unsaved)
            threats += reachable if meant else unknown
    return threats


def _may_mean(reset: DatabaseReset, server: ServerDatabase) -> bool:
    """Return whether all that a client's command spells out fits this database. A variable may stand for it."""
    start = next((at for at, word in enumerate(reset.words) if re.search(r"(?:^|/)(?:psql|dropdb)$", word)), 0)
    valued = _VALUED if reset.words[start].endswith("dropdb") else _VALUED_IN_PSQL
    options, address = Options(list(reset.words[start + 1 :]), valued), server.address
    dropped = re.search(r"(?i)DROP\s+DATABASE\s+(?:IF\s+EXISTS\s+)?\"?([\w-]+)", " ".join(reset.words))
    database = options.value("-d --dbname") or next(iter(options.operands), "")
    host, port = options.value("-h --host") or "", options.value("-p --port") or ""
    if given := parse_url(database):
        database, host, port = given.database, given.host, str(given.port)
    database = dropped[1] if dropped else database
    is_its_host = not host or host == address.host or (is_local(host) and is_local(address.host))
    spelled = ((database, address.database), (port, str(address.port)))
    return (is_its_host or "…" in host) and all(not word or "…" in word or word == own for word, own in spelled)
