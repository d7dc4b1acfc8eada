"""Alembic migrations, under a version table of our own.

To add one, write `versions/NNNN_name.py` and list it in `REVISIONS`. Its `upgrade` is handed the
operations, because `alembic.op` is process-wide and may be in use by the application.
"""

from pathlib import Path

from sqlalchemy import Connection, column, inspect, select, table

from routing_history.errors import HistoryError

VERSION_TABLE = "routing_client_version"
REVISIONS = ("0001", "0002", "0003")


def is_current(connection: Connection, name: str) -> bool:
    """Whether the tables are up to date. Those of a newer release are refused."""
    if not inspect(connection).has_table(VERSION_TABLE):
        return False
    revision = connection.scalar(select(column("version_num")).select_from(table(VERSION_TABLE)))
    if revision is not None and revision not in REVISIONS:
        raise HistoryError(
            f"The database {name} was written by a newer release: its schema is {revision}, and "
            f"this release knows up to {REVISIONS[-1]}. It was left untouched. Upgrade "
            "routing-client."
        )
    return revision == REVISIONS[-1]


def upgrade(connection: Connection) -> None:
    """Run the missing migrations in the caller's transaction."""
    from alembic.migration import MigrationContext
    from alembic.operations import Operations
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory(Path(__file__).parent)
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    missing = scripts.iterate_revisions(REVISIONS[-1], context.get_current_revision())
    for script in reversed(list(missing)):
        script.module.upgrade(Operations(context))
    context.stamp(scripts, REVISIONS[-1])
