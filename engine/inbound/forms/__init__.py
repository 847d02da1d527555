"""Forms for people: what they ask, how an answer is checked, and their pages."""
