"""What an instance keeps in its data directory when it is given no database: Postgres, and its keys."""

import base64
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import SecretStr

from app.platform.embedded import embedded_postgres
from app.platform.settings import Settings


@contextmanager
def with_database(settings: Settings) -> Iterator[Settings]:
    """With no database named, starts or joins the embedded one, and takes missing keys from its directory."""
    if settings.database_url:
        yield settings
        return
    with embedded_postgres(settings.data_dir) as url:
        api_key = settings.api_key or _stored_secret(settings.data_dir / "api-key", secrets.token_urlsafe(32))
        encryption_key = settings.encryption_key or _stored_secret(
            settings.data_dir / "encryption-key", base64.b64encode(secrets.token_bytes(32)).decode()
        )
        yield settings.model_copy(update={"database_url": url, "api_key": api_key, "encryption_key": encryption_key})


def _stored_secret(path: Path, candidate: str) -> SecretStr:
    """Reads the secret in `path`, or creates it. If several processes start at once, the first hard link wins."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as file, suppress(FileExistsError):
            file.write(candidate + "\n")
            file.flush()
            os.fsync(file.fileno())
            path.hardlink_to(file.name)
    return SecretStr(path.read_text().strip())
