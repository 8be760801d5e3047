"""Recognise a command that visibly drops, empties or resets a database. This only decides what to ask about."""

import re

from rollback_hooks.base.model.effects import Effects

_CLIENTS = ("psql", "pgcli", "mysql", "mariadb", "docker", "docker-compose", "podman", "prisma", "manage.py")
_DESTROYING_SQL = re.compile(
    r"\b(?:DROP\s+(?:TABLE|DATABASE|SCHEMA|COLUMN|OWNED)|TRUNCATE\s+(?!-)|DELETE\s+FROM\s+[\w.\"]+\s*(?:[;'\"]|$))",
    re.IGNORECASE | re.MULTILINE,
)
_RESETTING_RUN = re.compile(
    r"^dropdb\b|\b(?:prisma migrate|supabase db) reset\b|\b(?:manage\.py|django-admin) (?:flush|reset_db)\b"
    r"|\b(?:db:(?:drop|reset|wipe|schema:load|migrate:reset)|migrate:(?:fresh|reset|refresh)|ecto\.(?:drop|reset))\b"
    r"|^alembic downgrade base\b"
)


def resets_a_database(command: str | None, effects: Effects) -> bool:
    runs_a_client = any(run.title.partition(" ")[0] in _CLIENTS for run in effects.runs)
    return any(_RESETTING_RUN.search(run.title) for run in effects.runs) or bool(
        runs_a_client and _DESTROYING_SQL.search(command or "")
    )
