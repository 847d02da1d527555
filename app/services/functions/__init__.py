"""Python functions: the workflows that stand for them, and the workers that run them."""
