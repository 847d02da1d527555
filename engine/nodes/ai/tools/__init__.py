"""The tools that run in this process: scripts, workflows, and any other node."""
