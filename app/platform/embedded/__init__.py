"""A private Postgres inside the data directory, for when no database URL is set."""

from app.platform.embedded.errors import EmbeddedPostgresError
from app.platform.embedded.sharing import embedded_postgres

__all__ = ["EmbeddedPostgresError", "embedded_postgres"]
