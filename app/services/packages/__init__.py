"""Installs and removes node packages."""
