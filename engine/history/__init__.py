"""An execution's events, the state that they fold into, and what follows from that state. Pure."""
