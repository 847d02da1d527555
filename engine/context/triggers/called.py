"""Triggers at which one execution starts another."""

from engine.context.node_type import Declared, Trigger


class CalledTrigger(Trigger[Declared]):
    """A workflow that has one can be published without any other trigger."""
