"""Credentials at rest: encrypted in their table, and decrypted only for a node that is about to use one."""
