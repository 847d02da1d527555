"""Calls from outside: to published workflows, to drafts under test, and to executions that wait."""
