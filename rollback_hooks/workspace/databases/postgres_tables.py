"""Read the summary of a Postgres database's tables."""

from typing import Any, NamedTuple

import psycopg
from psycopg import sql

from rollback_hooks.base.model.databases import DEFINITIONS
from rollback_hooks.workspace.databases.tables import UNKNOWN, Table, Tables

_LARGEST_HASHED = 4 << 20

_SCHEMAS = """WITH schemas AS (
    SELECT oid, nspname FROM pg_namespace WHERE nspname NOT LIKE 'pg\\_%' AND nspname <> 'information_schema'
), relations AS (
    SELECT c.*, nspname FROM pg_class c JOIN schemas ON schemas.oid = relnamespace
    WHERE NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')
)"""
_TABLES = f"""{_SCHEMAS}
SELECT concat(nullif(nspname, 'public') || '.', relname), format('%I.%I', nspname, relname), relfilenode,
    pg_table_size(r.oid), columns, definition
FROM relations r, LATERAL (
    SELECT coalesce(array_agg(attname::text ORDER BY attnum), '{{}}') AS columns,
        md5(concat(string_agg(concat(attname, format_type(atttypid, atttypmod), attnotnull), ' ' ORDER BY attnum)))
        AS definition
    FROM pg_attribute WHERE attrelid = r.oid AND attnum > 0 AND NOT attisdropped
) a WHERE relkind IN ('r', 'p')"""
_OTHER_DEFINITIONS = f"""{_SCHEMAS}
SELECT md5(concat(string_agg(text, ' ' ORDER BY text))) FROM (
    SELECT nspname::text FROM schemas
    UNION ALL SELECT concat(relname, CASE WHEN relkind = 'i' THEN pg_get_indexdef(oid) END,
        CASE WHEN relkind IN ('v', 'm') THEN pg_get_viewdef(oid) END) FROM relations WHERE relkind NOT IN ('r', 'p')
    UNION ALL SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint
        WHERE connamespace IN (SELECT oid FROM schemas)
    UNION ALL SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid IN (SELECT oid FROM relations)
    UNION ALL SELECT proname || prosrc FROM pg_proc WHERE pronamespace IN (SELECT oid FROM schemas)
    UNION ALL SELECT enumtypid::regtype || enumlabel::text FROM pg_enum
    UNION ALL SELECT tgname FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL SELECT concat(polname, pg_get_expr(polqual, polrelid)) FROM pg_policy
    UNION ALL SELECT extname FROM pg_extension
    UNION ALL SELECT concat(count(*), ' ', sum(xmin::text::bigint)) FROM pg_largeobject_metadata
) found (text)"""


class UserTable(NamedTuple):
    name: str
    identifier: str
    file_node: int
    size: int
    columns: list[str]
    definition: str


def user_tables(connection: psycopg.Connection[Any]) -> list[UserTable]:
    return [UserTable(*row) for row in connection.execute(_TABLES)]


def tables_in(connection: psycopg.Connection[Any], known: Tables) -> Tables:
    ((others,),) = connection.execute(_OTHER_DEFINITIONS)
    old = known.get(DEFINITIONS)
    tables = {DEFINITIONS: old if old and old.stamp == others else Table(others, {}, 0, "", others)}
    for table in user_tables(connection):
        # Each write gives its rows a new xmin, which is far quicker to read than their content.
        ((rows, writes),) = connection.execute(f"SELECT count(*), sum(xmin::text::int8) FROM ONLY {table.identifier}")
        stamp, old = f"{table.file_node} {table.definition} {rows} {writes}", known.get(table.name)
        if old and old.stamp == stamp:
            tables[table.name] = old
        elif table.size > _LARGEST_HASHED and rows:
            tables[table.name] = Table(table.definition, dict.fromkeys(table.columns, UNKNOWN), rows, stamp, stamp)
        else:
            content, *hashes = _hashes_of(connection, table)
            tables[table.name] = Table(
                table.definition, dict(zip(table.columns, hashes, strict=True)), rows, content, stamp
            )
    return tables


def _hashes_of(connection: psycopg.Connection[Any], table: UserTable) -> list[str]:
    """Return a hash of the rows, and then one of each column. A sum does not depend on the order of the rows."""
    values = [sql.SQL("ROW(t.*)"), *(sql.Identifier("t", column) for column in table.columns)]
    sums = (sql.SQL("concat(sum(hashtext(nullif({}::text, '') COLLATE \"C\")))").format(value) for value in values)
    query = sql.SQL("SELECT {} FROM ONLY {} t").format(sql.SQL(", ").join(sums), sql.SQL(table.identifier))
    return list(connection.execute(query).fetchall()[0])
