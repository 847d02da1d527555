"""What the database keeps in place of a random token, such as an API key or a login."""

import hashlib


def token_digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="surrogatepass")).digest()
