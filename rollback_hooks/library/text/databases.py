"""A project's databases, and what changed in one."""

from collections.abc import Sequence

from rollback_hooks.base.model.databases import DatabaseChange, describe_table, describe_tables
from rollback_hooks.base.strings import plural, printable
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.library.databases import DatabaseStatus
from rollback_hooks.library.text.layout import Paint, paragraphs, wrap

_MOST_TABLES = 12


def format_database_list(databases: Sequence[DatabaseStatus], paint: Paint) -> str:
    verdicts = {True: ("protected", "green"), False: ("not protected", "red")}
    return paragraphs(
        *(
            f"{printable(database.name)}  {paint(*verdicts[database.protected])}: {printable(database.detail)}"
            for database in databases
        )
    )


def format_database(database: DatabaseChange, paint: Paint, indent: str = "", most: int = _MOST_TABLES) -> str:
    inner, more = f"{indent}  ", len(database.tables[most:])
    discarded = f"These later writes go with it: {describe_tables(database.discarded)}."
    return paragraphs(
        f"{indent}In the database {printable(abbreviate_home(database.name))}:",
        *(wrap(describe_table(table), inner) for table in database.tables[:most]),
        f"{inner}and {plural(more, 'more table')}" if more else "",
        paint(wrap(discarded, inner), "yellow") if database.discarded else "",
    )
