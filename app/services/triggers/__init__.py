"""The host's side of triggers that reach out to their source: listeners, polls, and hooks at third parties."""
