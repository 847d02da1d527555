"""What a node can ask of the HTTP calls that reach it, and the checks themselves. The host reads and answers them."""
