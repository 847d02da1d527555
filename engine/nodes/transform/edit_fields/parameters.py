"""The three ways in which the versions of Edit Fields list their fields."""

from engine.model.conversion import TYPES, as_text
from engine.model.parameters import Anything, Choice, Flag, Group, Names, Options, Parameters, Rows, Text
from engine.model.values import Json

FIELD_LISTS = ("values", "fields", "assignments")  # each version reads one, and the node's check judges the others

_NAME = "The field's name. `a.b[0]` names a nested one. A row without a name is skipped."
_VALUE = "The field's value."


class EditOptions(Parameters):
    dot_notation = Flag("Whether a name with dots or brackets stands for a nested field.", True)
    ignore_conversion_errors = Flag("From version 3, a value that does not fit its type is kept instead of failing.")
    include_binary = Flag("In versions 3 to 3.3, keeps the item's files.")
    strip_binary = Flag("Outside versions 3 to 3.3, drops the item's files, which otherwise stay if old fields do.")


class BooleanValue(Parameters):
    name = Text(_NAME, "propertyName")
    value = Flag(_VALUE)


class NumberValue(Parameters):
    name = BooleanValue.name
    value = Anything("The field's value. Version 2 turns text into a number where it can.", 0, keeps_null=True)


class StringValue(Parameters):
    name = BooleanValue.name
    value = Anything("The field's value. One that an expression gives keeps its type.", "", keeps_null=True)


class Values(Parameters):
    boolean = Rows("Fields that are true or false.", BooleanValue, strict=False)
    number = Rows("Fields that hold numbers.", NumberValue, strict=False)
    string = Rows("Fields that hold text.", StringValue, strict=False)


class Version1(Parameters):
    IGNORED = FIELD_LISTS

    keep_only_set = Flag("Drops the item's old fields and its files.")
    values = Group("The fields to set, by type.", Values, strict=False)
    options = Options(EditOptions, fixed=True)


class Field(Parameters):
    name = Text(_NAME)
    type = Choice(
        "The type that the value is converted to, which is also the key that holds it.",
        *("stringValue", "numberValue", "booleanValue", "arrayValue", "objectValue"),
        fixed=True,
    )
    string_value = Anything("The text.", "", when=type.is_("stringValue"), keeps_null=True)
    number_value = Anything("The number.", "", when=type.is_("numberValue"), keeps_null=True)
    boolean_value = Anything("`true` or `false`.", "true", when=type.is_("booleanValue"), keeps_null=True)
    array_value = Anything("The list, or its JSON.", "", when=type.is_("arrayValue"), keeps_null=True)
    object_value = Anything("The object, or its JSON.", "{}", when=type.is_("objectValue"), keeps_null=True)


class Version3(Parameters):
    IGNORED = (*FIELD_LISTS, "duplicateItem", "duplicateCount")  # these two act only on test runs in n8n's editor

    mode = Choice("Whether the new fields are listed one by one, or given as one object.", "manual", "raw", fixed=True)
    json_output = Anything(
        "The new fields, as an object or its JSON. Values of expressions go into that text as JSON.",
        {"my_field_1": "value", "my_field_2": 1},
        when=mode.is_("raw"),
        required="as written",
    )
    fields = Rows("The fields to set.", Field, "values", when=mode.is_("manual"), strict=False)
    include = Choice("Which of the item's old fields to keep.", "all", "none", "selected", "except")
    include_fields = Names("The old fields to keep. A nested one moves to the top.", when=include.is_("selected"))
    exclude_fields = Names("The old fields to drop.", when=include.is_("except"))
    options = Options(EditOptions, fixed=True)


class _FieldType(Choice[str]):
    """As in n8n, case does not matter, and a type that is not known leaves the value as it is."""

    def read(self, value: Json, parameters: Parameters) -> str:
        if isinstance(value, str) and value in self.choices:
            return value
        if (kind := as_text(value).lower()) in self.unsupported and not parameters.is_resolved:
            return super().read(kind, parameters)
        return kind if kind in TYPES else "any"


class Assignment(Parameters):
    IGNORED = ("id",)

    name = Text(_NAME)
    value = Anything(_VALUE)
    type = _FieldType(
        "The type that the value is converted to. `dateTime` gives ISO 8601 text, and `any` converts nothing.",
        *(*TYPES, "dateTime", "any"),
        unsupported=("binary", "form-fields", "jwt", "options", "string-alphanumeric", "time", "url"),
        keeps_null=True,
    )


class Version33(Parameters):
    IGNORED = Version3.IGNORED

    mode = Version3.mode
    json_output = Version3.json_output
    assignments = Rows("The fields to set.", Assignment, "assignments", when=mode.is_("manual"), strict=False)
    include_other_fields = Flag("Keeps the item's old fields, or those that `include` selects.")
    include = Choice(Version3.include.about, *Version3.include.choices, when=include_other_fields.is_(True))
    include_fields = Version3.include_fields
    exclude_fields = Version3.exclude_fields
    options = Version3.options
