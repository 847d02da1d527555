class EmbeddedPostgresError(Exception):
    """The embedded Postgres cannot be started or stopped. The message names the cause and the fix."""
