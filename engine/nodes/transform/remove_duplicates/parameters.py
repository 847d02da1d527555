from engine.model.parameters import Anything, Choice, Flag, Integer, Names, Options, Parameters, When
from engine.model.values import Json

WITHIN_INPUT = "removeDuplicateInputItems"
AGAINST_HISTORY = "removeItemsSeenInPreviousExecutions"
CLEAR_HISTORY = "clearDeduplicationHistory"
NEW_VALUES = "removeItemsWithAlreadySeenKeyValues"
HIGHER_NUMBERS = "removeItemsUpToStoredIncrementalKey"
LATER_DATES = "removeItemsUpToStoredDate"


def _of_each_item(about: str, when: When) -> Anything:
    """The other parameters are evaluated only for the first item."""
    return Anything(about, "", when=when, required="as written", verbatim=True)


class Version1Options(Parameters):
    IGNORED = ("scope", "historySize")

    disable_dot_notation = Flag("Takes a name with dots as one key, and not as a nested field.")
    remove_other_fields = Flag("Keeps only the fields that were compared.")


class Version2Options(Version1Options):
    scope = Choice(
        "Whether the history is this node's own, or shared in the workflow.", "node", "workflow", strict=False
    )
    history_size = Integer("How many of the values that were seen last are remembered.", 10_000, least=1)


class _Comparison(Parameters):
    operation = Choice("This version has only one.", WITHIN_INPUT, fixed=True)
    compare = Choice(
        "Which fields must be equal for two items to be duplicates.",
        *("allFields", "allFieldsExcept", "selectedFields"),
        when=operation.is_(WITHIN_INPUT),
    )
    fields_to_exclude = Names("The fields that may differ.", when=compare.is_("allFieldsExcept"))
    fields_to_compare = Names("The fields that must be equal.", when=compare.is_("selectedFields"))


class Version1(_Comparison):
    options = Options(Version1Options, fixed=True)


class Version2(_Comparison):
    IGNORED = ("mode",)

    operation = Choice(
        "Compares the input items with each other or with earlier executions, or forgets what those have seen.",
        *(WITHIN_INPUT, AGAINST_HISTORY, CLEAR_HISTORY),
        fixed=True,
    )
    logic = Choice(
        "An item is new if its value was not seen before, is a higher number than any before, or is a later date.",
        *(NEW_VALUES, HIGHER_NUMBERS, LATER_DATES),
        when=operation.is_(AGAINST_HISTORY),
        fixed=True,
    )
    dedupe_value = _of_each_item("The value that identifies an item, such as its id.", logic.is_(NEW_VALUES))
    incremental_dedupe_value = _of_each_item("The item's number.", logic.is_(HIGHER_NUMBERS))
    date_dedupe_value = _of_each_item("The item's date.", logic.is_(LATER_DATES))
    options = Options(Version2Options, fixed=True)

    def value_to_compare(self) -> Json:
        """With its expressions still in it."""
        if self.logic == NEW_VALUES:
            return self.dedupe_value
        return self.incremental_dedupe_value if self.logic == HIGHER_NUMBERS else self.date_dedupe_value
