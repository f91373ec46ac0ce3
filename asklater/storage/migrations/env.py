"""Run by Alembic, inside the transaction that `migrate` opened."""

from alembic import context

from asklater.storage.migrations import VERSION_TABLE
from asklater.storage.tables import metadata

context.configure(
    connection=context.config.attributes["connection"], target_metadata=metadata, version_table=VERSION_TABLE
)
context.run_migrations()
