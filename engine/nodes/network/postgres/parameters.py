"""The Postgres node's parameters. Its versions differ in how they name the columns and values to write."""

from engine.model.conversion import convert
from engine.model.parameters import (
    Anything,
    Choice,
    Flag,
    Group,
    Integer,
    Locator,
    Names,
    Options,
    Parameters,
    Rows,
    Text,
)
from engine.model.values import Json
from engine.nodes.network.http_request.parameters import Amount

NULL_TESTS = ("IS NULL", "IS NOT NULL")


class _Limit(Integer):
    """It is bound as it is given, and Postgres judges it."""

    def read(self, value: Json, parameters: Parameters) -> Json:
        return value


class PostgresOptions(Parameters):
    IGNORED = ("delayClosingIdleConnection", "treatQueryParametersInSingleQuotesAsText")

    query_batching = Choice(
        "`single` and `transaction` run all items in one transaction, and `independently` each in its own. Without"
        " rows to give, `single` reports one success for the node and the others one for each item.",
        *("single", "independently", "transaction"),
        fixed=True,
    )
    query_replacement = Anything(
        "The values of `$1`, `$2` and so on: separated by commas, or one expression that gives a list.",
        "",
        verbatim=True,
    )
    output_columns = Names("The columns to give back. By default, all.")
    large_numbers_output = Choice("How to give a `bigint` or a `numeric`.", "text", "numbers", strict=False)
    replace_empty_strings = Flag("Writes null in the place of an empty text.")
    skip_on_conflict = Flag("Leaves out a row whose insertion would break a unique constraint.")
    cascade = Flag("Also truncates or drops what depends on the table.")
    connection_timeout = Amount("How many seconds connecting may take.", 30)
    fail_on_unknown_outcome = Flag(
        "Fails the execution instead of repeating a statement if Postgres cannot tell whether it was committed.",
        verbatim=True,
    )


class _Condition(Parameters):
    column = Text("The column to test.")
    condition = Choice("The test.", "equal", "!=", "LIKE", ">", "<", ">=", "<=", *NULL_TESTS, strict=False)
    value = Anything("What to compare the column with.", "")


class _SortRule(Parameters):
    column = Text("The column to sort by.")
    direction = Choice("Ascending or descending.", "ASC", "DESC", strict=False)


class PostgresParameters(Parameters):
    IGNORED = ("resource",)

    operation = Choice(
        "What to do. `upsert` inserts a row or updates the one that is there. `deleteTable` deletes rows or a table.",
        *("insert", "executeQuery", "update", "upsert", "select", "deleteTable"),
        fixed=True,
    )
    query = Text(
        "The SQL. What an expression or a `$1` brings into it is bound as a value, and never becomes SQL.",
        when=operation.is_("executeQuery"),
        verbatim=True,
    )
    _on_table = operation.is_("insert", "update", "upsert", "select", "deleteTable")
    schema = Locator("The table's schema.", "public", when=_on_table)
    table = Locator("The table.", when=_on_table)
    delete_command = Choice(
        "Whether to empty the table, delete the rows that match, or drop the table.",
        *("truncate", "delete", "drop"),
        when=operation.is_("deleteTable"),
    )
    restart_sequences = Flag("Also resets the table's own sequences.", when=delete_command.is_("truncate"))
    _filters = operation.is_("select") | delete_command.is_("delete")
    where = Rows("The conditions that a row must meet.", _Condition, "values", when=_filters, strict=False)
    combine_conditions = Choice("Whether all of them must hold, or any.", "AND", "OR", when=_filters, strict=False)
    sort = Rows("The order of the rows.", _SortRule, "values", when=operation.is_("select"), strict=False)
    return_all = Flag("Gives all rows, however many.", when=operation.is_("select"))
    limit = _Limit("How many rows to give at most.", 50, when=return_all.is_(False))
    options = Options(PostgresOptions, fixed=True)

    def row_to_write(self, fields: dict[str, Json]) -> tuple[dict[str, Json], list[str]]:
        """The values by column, and the columns by which a row is found. `fields` is the item's JSON."""
        raise NotImplementedError

    @property
    def must_match(self) -> bool:
        """Whether it is an error that a statement finds no row."""
        return self.operation == "update"

    @property
    def batching(self) -> str:
        return self.options.query_batching

    @property
    def large_as_numbers(self) -> bool:
        return self.options.large_numbers_output == "numbers"

    @property
    def output_columns(self) -> list[str]:
        return self.options.output_columns


_WRITES = PostgresParameters.operation.is_("insert", "update", "upsert")
_MATCHES = PostgresParameters.operation.is_("update", "upsert")
_MAPPING = "Whether the values are listed here, or are the item's fields."


class AdditionalFields(Parameters):
    mode = Choice(
        "As `queryBatching`, with `multiple` for `single`.", "multiple", "independently", "transaction", fixed=True
    )
    large_numbers_output = PostgresOptions.large_numbers_output
    query_params = Names("The item's fields that give `$1`, `$2` and so on.")


class Version1(PostgresParameters):
    columns = Names("The item's fields to write into the columns of the same names.", when=_WRITES)
    update_key = Names("The columns that find the row.", "id", when=PostgresParameters.operation.is_("update"))
    return_fields = Names("The columns to give back.", "*", when=_WRITES | PostgresParameters.operation.is_("select"))
    additional_fields = Options(AdditionalFields, fixed=True)

    def row_to_write(self, fields: dict[str, Json]) -> tuple[dict[str, Json], list[str]]:
        keys = _without_types(self.update_key) if self.operation == "update" else []
        return {column: fields.get(column) for column in (*keys, *_without_types(self.columns))}, keys

    @property
    def must_match(self) -> bool:
        return False

    @property
    def batching(self) -> str:
        mode = self.additional_fields.mode
        return super().batching if mode == "multiple" else mode

    @property
    def large_as_numbers(self) -> bool:
        return super().large_as_numbers or self.additional_fields.large_numbers_output == "numbers"

    @property
    def output_columns(self) -> list[str]:
        return super().output_columns or self.return_fields


def _without_types(columns: list[str]) -> list[str]:
    """Version 1 lists columns as `name:type`. A bound value takes the column's type by itself."""
    return [name.partition(":")[0] for name in columns]


class _ColumnValue(Parameters):
    column = Text("The column to write.")
    value = Anything("Its value.", "")


class Version2(PostgresParameters):
    data_mode = Choice(_MAPPING, "autoMapInputData", "defineBelow", when=_WRITES, strict=False)
    column_to_match_on = Names("The column that finds the row.", when=_MATCHES)
    value_to_match_on = Anything("That column's value.", "", when=_MATCHES & data_mode.is_("defineBelow"))
    values_to_send = Rows(
        "The values to write.", _ColumnValue, "values", when=data_mode.is_("defineBelow"), strict=False
    )

    def row_to_write(self, fields: dict[str, Json]) -> tuple[dict[str, Json], list[str]]:
        keys = self.column_to_match_on
        if self.data_mode == "autoMapInputData":
            return fields, keys
        row = {each.column: each.value for each in self.values_to_send}
        return row | dict.fromkeys(keys, self.value_to_match_on), keys


class _Columns(Parameters):
    IGNORED = ("schema", "attemptToConvertTypes", "convertFieldsToString", "ignoreTypeMismatchErrors")

    mapping_mode = Choice(_MAPPING, "defineBelow", "autoMapInputData", strict=False)
    value = Anything("An object with a value for each column.", when=mapping_mode.is_("defineBelow"))
    matching_columns = Names("The columns that find the row to update.")


class Version22(PostgresParameters):
    columns = Group("What to write.", _Columns, when=_WRITES, strict=False)

    def row_to_write(self, fields: dict[str, Json]) -> tuple[dict[str, Json], list[str]]:
        if (columns := self.columns).mapping_mode == "defineBelow":
            fields = convert(columns.value or {}, "object", '"columns.value"')
        return fields, columns.matching_columns
