"""Clients for protocols other than HTTP. A node imports one when it first needs it, since most instances never do."""
