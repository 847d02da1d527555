"""Schedules as users see them: their JSON, what can be done with them, and the executions that their runs start."""
