"""Loads that would take a whole instance, and the bystanders that must not notice them."""
