"""A node's parameters, declared once. Defaults, checks, the JSON Schema and the reference all come from that.

    class LimitParameters(Parameters):
        max_items = Integer("How many items to keep.", 1)
        keep = Choice("Which end of the input to keep.", "firstItems", "lastItems")

An instance wraps the JSON of one node. Reading `parameters.max_items` takes `maxItems` from it, or the default, as an
`int`. A value that does not fit raises a `NodeError` that names its path.
"""

from engine.model.parameters.base import DependsOnItem, Parameter, Parameters, When, is_blank, is_expression
from engine.model.parameters.groups import Group, Options, Rows
from engine.model.parameters.kinds import Anything, Choice, Choices, Flag, Integer, Locator, Names, Number, Script, Text

__all__ = [
    "Anything",
    "Choice",
    "Choices",
    "DependsOnItem",
    "Flag",
    "Group",
    "Integer",
    "Locator",
    "Names",
    "Number",
    "Options",
    "Parameter",
    "Parameters",
    "Rows",
    "Script",
    "Text",
    "When",
    "is_blank",
    "is_expression",
]
