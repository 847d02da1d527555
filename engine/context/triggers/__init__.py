"""Triggers that reach out to their source: they listen to it, poll it, or leave a hook with it."""
