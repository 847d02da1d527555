"""`serve --processes N`: a supervisor holds the ports, and each member of its group is an ordinary instance."""
