"""The addresses of the Postgres databases that a project's .env files name. The files are read, and never run."""

import io
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from rollback_hooks.base.model.databases import SERVER_PREFIX
from rollback_hooks.base.system.postgres_processes import is_local

_DEFAULT_PORT = 5432
_SCHEME = re.compile(r"(?:jdbc:)?(?:postgres(?:ql)?|postgis|psql|pgsql)(?:\+\w+)?://", re.IGNORECASE)
_NOT_FOR_DEVELOPMENT = re.compile(r"(?:^|_)(?:TEST|TESTING|SHADOW|E2E)(?:_|$)")
_KEYS = {
    "database": ("DATABASE", "NAME", "DB", "DBNAME"),
    "user": ("USER", "USERNAME"),
    "password": ("PASSWORD", "PASS"),
    "host": ("HOST", "HOSTNAME", "SERVER"),
    "port": ("PORT",),
    "engine": ("CONNECTION", "ENGINE", "DIALECT", "CLIENT", "TYPE", "DRIVER", "ADAPTER"),
}

# It would print a line about each statement that it cannot parse, where a host reads our standard error.
logging.getLogger("dotenv").addHandler(logging.NullHandler())


@dataclass(frozen=True, slots=True)
class Address:
    """Where a database is. Any other parameter is dropped, since a cloned repository may have written it."""

    host: str
    """A name, an IP address or the folder of a socket. "" stands for the usual socket."""
    port: int
    database: str
    user: str = ""
    password: str = field(default="", repr=False)
    sslmode: str = ""
    is_surely_postgres: bool = True

    @property
    def name(self) -> str:
        """The name for people and for the store. It is the same for each way to reach a local server."""
        if not is_local(self.host):
            return f"{SERVER_PREFIX}{self.database}@{self.host}:{self.port}"
        return f"{SERVER_PREFIX}{self.database}{'' if self.port == _DEFAULT_PORT else f'@{self.port}'}"

    @property
    def url(self) -> str:
        """The URL without the password."""
        host = f"[{self.host}]" if ":" in self.host else quote(self.host, safe="")
        user, query = self.user and f"{quote(self.user, safe='')}@", self.sslmode and f"?sslmode={quote(self.sslmode)}"
        return f"postgresql://{user}{host}:{self.port}/{quote(self.database, safe='')}{query}"


def parse_url(url: str) -> Address | None:
    """Return the address in a URL, or None unless it names one Postgres database."""
    if not (scheme := _SCHEME.match(url)) or not url.isprintable():
        return None
    # People leave signs such as # and ? in a password unescaped.
    authority, slash, path = url[scheme.end() :].partition("/")
    credentials, _, place = authority.rpartition("@")
    user, _, password = credentials.partition(":")
    with suppress(ValueError):
        parts = urlsplit(f"//{place}{slash}{path}")
        given = dict(parse_qsl(parts.query))
        host = unquote(parts.netloc.partition(":")[0] if parts.netloc.startswith("%") else parts.hostname or "")
        user = given.get("user", unquote(user))
        address = Address(
            given.get("host", host),
            int(given.get("port") or parts.port or _DEFAULT_PORT),
            given.get("dbname", unquote(parts.path[1:])) or user,
            user,
            given.get("password", unquote(password)),
            given.get("sslmode", ""),
        )
        return address if address.database and "," not in address.host else None
    return None


@lru_cache(32)
def addresses_in(content: bytes) -> tuple[Address, ...]:
    from dotenv import dotenv_values

    text = io.StringIO(content.decode("utf-8-sig", errors="replace"))
    values = {key: value for key, value in dotenv_values(stream=text).items() if value}
    urls = [parse_url(value) for key, value in values.items() if not _NOT_FOR_DEVELOPMENT.search(key)]
    return tuple(filter(None, urls)) or tuple(_addresses_in_keys(values))


def _addresses_in_keys(values: dict[str, str]) -> Iterator[Address]:
    for prefix in ("PG", "PG_", "DB_", "DATABASE_", "POSTGRES_"):
        found = {
            part: next((values[prefix + key] for key in keys if prefix + key in values), "")
            for part, keys in _KEYS.items()
        }
        port, engine = found["port"] or str(_DEFAULT_PORT), found["engine"].lower()
        is_postgres = prefix.startswith("P") or bool(re.search("postg|pg", engine))
        if found["database"] and port.isdecimal() and (is_postgres or not engine):
            host = found["host"] or ("" if prefix == "PG" else "localhost")
            is_sure = is_postgres or found["port"].startswith("543")
            yield Address(host, int(port), found["database"], found["user"], found["password"], "", is_sure)
