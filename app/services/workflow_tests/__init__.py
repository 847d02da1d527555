"""Tests for workflows: a file of stand-ins for the world outside, and of what a run should come to."""
