"""Node packages that the user has installed, and the Deno processes that run their code."""
