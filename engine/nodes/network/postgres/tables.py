"""The operations on one table, as statements."""

from collections.abc import Iterable, Mapping

from engine.context.parameters import choice, field_names, rows
from engine.model.conversion import as_text
from engine.model.errors import NodeError
from engine.model.values import Json
from engine.nodes.network.postgres.statement import Piece, Statement, Value, identifier, joined, statement

DELETE_COMMANDS = ("truncate", "delete", "drop")
_COMPARISONS = ("equal", "!=", "LIKE", ">", "<", ">=", "<=")
_NULL_TESTS = ("IS NULL", "IS NOT NULL")
_COLUMN_MAPPER_FROM = 2.2


def table_statement(operation: str, parameters: dict[str, Json], fields: dict[str, Json], version: float) -> Statement:
    """`fields` is the item's JSON."""
    options = parameters.get("options") or {}
    table = f"{_located(parameters.get('schema', 'public'))}.{_located(parameters.get('table'))}"
    wanted = field_names(options.get("outputColumns") or parameters.get("returnFields"))
    output = "*" if not wanted or "*" in wanted else _names(wanted)
    if operation == "select":
        return statement(f"SELECT {output} FROM {table}", *_where(parameters), _order(parameters), *_limit(parameters))
    if operation == "deleteTable":
        return _delete(table, parameters, options)
    row, keys = _row(parameters, fields, version)
    if options.get("replaceEmptyStrings"):
        row = {column: None if value == "" else value for column, value in row.items()}
    if operation == "insert":
        skip = " ON CONFLICT DO NOTHING" if options.get("skipOnConflict") else ""
        return statement(*_insert(table, row), f"{skip} RETURNING {output}")
    changed = _changed_columns(row, keys)
    if operation == "upsert":
        updates = ", ".join(f"{name} = EXCLUDED.{name}" for name in map(identifier, changed))
        return statement(
            *_insert(table, row), f" ON CONFLICT ({_names(keys)}) DO UPDATE SET {updates} RETURNING {output}"
        )
    assignments, matches = joined(", ", _equations(changed, row)), joined(" AND ", _equations(keys, row))
    return statement(f"UPDATE {table} SET ", *assignments, " WHERE ", *matches, f" RETURNING {output}")


def _row(parameters: dict[str, Json], fields: dict[str, Json], version: float) -> tuple[dict[str, Json], list[str]]:
    """The values by column, and the columns by which a row is found."""
    if version >= _COLUMN_MAPPER_FROM:
        mapper = parameters.get("columns") or {}
        is_automatic = mapper.get("mappingMode") == "autoMapInputData"
        return fields if is_automatic else mapper.get("value") or {}, field_names(mapper.get("matchingColumns"))
    if version < 2:
        updates = parameters.get("operation") == "update"
        keys = _untyped(parameters.get("updateKey", "id")) if updates else []
        return {column: fields.get(column) for column in (*keys, *_untyped(parameters.get("columns")))}, keys
    keys = field_names(parameters.get("columnToMatchOn"))
    if choice(parameters, "dataMode", "autoMapInputData", "defineBelow") == "autoMapInputData":
        return fields, keys
    row = {as_text(each.get("column")): each.get("value", "") for each in rows(parameters, "valuesToSend", "values")}
    return row | dict.fromkeys(keys, parameters.get("valueToMatchOn", "")), keys


def _untyped(columns: Json) -> list[str]:
    """Version 1 lists columns as `name:type`. A bound value takes the column's type by itself."""
    return [name.partition(":")[0] for name in field_names(columns)]


def _changed_columns(row: Mapping[str, Json], keys: list[str]) -> list[str]:
    if not keys:
        raise NodeError("no column to match on is chosen")
    if missing := [key for key in keys if key not in row]:
        raise NodeError(f"there is no value for the column to match on, {_names(missing)}")
    if changed := [column for column in row if column not in keys]:
        return changed
    raise NodeError("there are no values to write besides those to match on")


def _insert(table: str, row: Mapping[str, Json]) -> list[Piece]:
    if not row:
        return [f"INSERT INTO {table} DEFAULT VALUES"]
    return [f"INSERT INTO {table} ({_names(row)}) VALUES (", *joined(", ", ([Value(v)] for v in row.values())), ")"]


def _delete(table: str, parameters: dict[str, Json], options: dict[str, Json]) -> Statement:
    cascade = " CASCADE" if options.get("cascade") else ""
    match choice(parameters, "deleteCommand", *DELETE_COMMANDS):
        case "delete":
            return statement(f"DELETE FROM {table}", *_where(parameters))
        case "drop":
            return statement(f"DROP TABLE IF EXISTS {table}{cascade}")
    return statement(f"TRUNCATE {table}{' RESTART IDENTITY' if parameters.get('restartSequences') else ''}{cascade}")


def _where(parameters: dict[str, Json]) -> list[Piece]:
    conditions: list[list[Piece]] = []
    for each in rows(parameters, "where", "values"):
        column, test = identifier(each.get("column")), choice(each, "condition", *_COMPARISONS, *_NULL_TESTS)
        operand = [] if test in _NULL_TESTS else [Value(each.get("value", ""))]
        conditions.append([f"{column} {'=' if test == 'equal' else test} ", *operand])
    combinator = choice(parameters, "combineConditions", "AND", "OR")
    return [" WHERE ", *joined(f" {combinator} ", conditions)] if conditions else []


def _order(parameters: dict[str, Json]) -> str:
    rules = rows(parameters, "sort", "values")
    terms = [f"{identifier(each.get('column'))} {choice(each, 'direction', 'ASC', 'DESC')}" for each in rules]
    return f" ORDER BY {', '.join(terms)}" if terms else ""


def _limit(parameters: dict[str, Json]) -> list[Piece]:
    return [] if parameters.get("returnAll") else [" LIMIT ", Value(parameters.get("limit", 50))]


def _equations(columns: list[str], row: Mapping[str, Json]) -> list[list[Piece]]:
    return [[f"{identifier(column)} = ", Value(row[column])] for column in columns]


def _names(columns: Iterable[str]) -> str:
    return ", ".join(map(identifier, columns))


def _located(locator: Json) -> str:
    return identifier(locator.get("value") if isinstance(locator, dict) else locator)
