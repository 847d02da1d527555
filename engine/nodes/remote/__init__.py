"""Nodes whose code runs in another process, which after a crash starts over and is handed what the log holds.

A quick step costs one event and one commit: its start is not recorded, because nothing would be done differently with
it. The lease stays with the instance, so a worker needs no fencing of its own. A message is taken only when the code
has acted on every earlier outcome, so a `receive` that has lost a race never takes one.

A Code script does not use this conversation. Its turns are part of the stored log's format, and it reads the clock and
other nodes' items without awaiting, which a step cannot do.
"""
