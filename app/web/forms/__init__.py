"""The addresses at which people fill in forms."""
