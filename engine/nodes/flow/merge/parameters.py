"""The parameters of Merge 2 and 3, which name the same things differently."""

from typing import TypeAlias

from engine.model.parameters import Choice, Flag, Group, Integer, Names, Options, Parameters, Rows, Text, When
from engine.nodes.flow.merge.clashes import ClashHandling


class MergeOptions(Parameters):
    IGNORED = ("emptyQueryResult", "queryParameters")  # left behind by the SQL mode

    clash_handling = Group("What happens to a field that several items have.", ClashHandling, strict=False)
    disable_dot_notation = Flag("Takes a dot in a field's name as part of the name.")
    fuzzy_compare = Flag('Lets values of different types match, such as 3 and "3".')
    include_unpaired = Flag("By position, also keeps the items that have no partner.")
    multiple_matches = Choice(
        "Whether an item is combined with all its matches, or the first.", "all", "first", strict=False
    )


class FieldPair(Parameters):
    field1 = Text("A field of the first input.")
    field2 = Text("The field of the second input that must equal it.")


def _join_mode(by_fields: When) -> Choice[str]:
    about = "Which items to keep: those that match, those that do not, all, or all of one input."
    return Choice(
        about, "keepMatches", "keepNonMatches", "keepEverything", "enrichInput1", "enrichInput2", when=by_fields
    )


def _output_data_from(join_mode: Choice[str]) -> Choice[str]:
    keeps = join_mode.is_("keepMatches", "keepNonMatches")
    return Choice("Whose items those are.", "both", "input1", "input2", when=keeps)


class _AnyMerge(Parameters):
    IGNORED = ("chooseBranchMode",)

    mode = Choice(
        "Whether to put the inputs after each other, combine their items, or wait for both and pass one on.",
        "append",
        "combine",
        "chooseBranch",
        unsupported=["combineBySql"],
        fixed=True,
    )
    options = Options(MergeOptions, fixed=True, when=mode.is_("combine"))


_COMBINES, _CHOOSES = _AnyMerge.mode.is_("combine"), _AnyMerge.mode.is_("chooseBranch")
_HOW = "Whether items are combined by equal fields, by their position, or each with each."


class Merge2(_AnyMerge):
    combine_by = Choice(
        _HOW, "mergeByFields", "mergeByPosition", "multiplex", name="combinationMode", fixed=True, when=_COMBINES
    )
    merge_by_fields = Rows(
        "The fields to match.", FieldPair, under="values", when=combine_by.is_("mergeByFields"), strict=False
    )
    join_mode = _join_mode(merge_by_fields.when)
    output_data_from = _output_data_from(join_mode)
    output = Choice(
        "The input to pass on, or one empty item.", "input1", "input2", "empty", when=_CHOOSES, strict=False
    )


class Merge3(_AnyMerge):
    combine_by = Choice(_HOW, "combineByFields", "combineByPosition", "combineAll", fixed=True, when=_COMBINES)
    number_inputs = Integer(
        "How many inputs there are, if more than two.",
        most=10,
        when=_AnyMerge.mode.is_("append", "chooseBranch") | combine_by.is_("combineByPosition"),
    ).optional()
    advanced = Flag("The fields to match have other names in each input.", when=combine_by.is_("combineByFields"))
    fields_to_match_string = Names("The fields to match.", when=advanced.is_(False))
    merge_by_fields = Rows("The fields to match.", FieldPair, under="values", when=advanced.is_(True), strict=False)
    join_mode = _join_mode(advanced.when)
    output_data_from = _output_data_from(join_mode)
    output = Choice("Whether to pass an input on, or one empty item.", "specifiedInput", "empty", when=_CHOOSES)
    use_data_of_input = Integer("That input's number.", 1, least=1, when=output.is_("specifiedInput"))


MergeParameters: TypeAlias = Merge2 | Merge3
