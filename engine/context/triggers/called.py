"""Triggers at which an execution starts because another, or a person, asks for it."""

from engine.context.node_type import Declared, Trigger


class CalledTrigger(Trigger[Declared]):
    """A workflow that has one can be published without any other trigger."""
