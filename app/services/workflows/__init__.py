"""Stored workflows: drafts, versions and publishing."""
