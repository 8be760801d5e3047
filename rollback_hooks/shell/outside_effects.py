"""The well-known programs that change something other than files, which no undo can reach."""

import re

IN_A_DATABASE = "in a database"
_PATTERNS = {
    IN_A_DATABASE: r"psql|mysql|mariadb|mongosh|mongo|redis-cli|sqlcmd|dropdb|createdb|pg_restore|mongorestore"
    r"|clickhouse-client|cqlsh|prisma (migrate|db)|supabase db|alembic (upgrade|downgrade)",
    "to containers": r"docker|docker-compose|podman|podman-compose|nerdctl",
    "to a deployment": r"kubectl|helm|(terraform|tofu) (apply|destroy|import)|pulumi (up|destroy)|ansible-playbook"
    r"|aws|gcloud|az|heroku|vercel|(\S+ )?(run )?deploy\S*",
    "on a server": r"ssh|scp|gh|(npm|npm run|pnpm|yarn|cargo|uv|poetry) publish|twine upload",
}


def place_of_effect(title: str) -> str | None:
    """Return a phrase such as "in a database" for the title of a run, or None if its program is not one of these."""
    return next((place for place, pattern in _PATTERNS.items() if re.match(rf"({pattern})( |$)", title)), None)
