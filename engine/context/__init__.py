"""What a node is, and what it may use: its context, its effects, and helpers that several families share."""
