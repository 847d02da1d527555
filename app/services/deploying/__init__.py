"""Makes the server match a folder of workflows, schedules and variables."""
