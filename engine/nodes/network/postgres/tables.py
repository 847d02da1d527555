"""The operations on one table, as statements."""

from collections.abc import Iterable, Mapping

from engine.model.errors import NodeError
from engine.model.values import Json
from engine.nodes.network.postgres.parameters import NULL_TESTS, PostgresParameters
from engine.nodes.network.postgres.statement import Piece, Statement, Value, identifier, joined, statement


def table_statement(parameters: PostgresParameters, fields: dict[str, Json]) -> Statement:
    """`fields` is the item's JSON."""
    operation, options, wanted = parameters.operation, parameters.options, parameters.output_columns
    table = f"{identifier(parameters.schema)}.{identifier(parameters.table)}"
    output = "*" if not wanted or "*" in wanted else _names(wanted)
    if operation == "select":
        limit: list[Piece] = [] if parameters.return_all else [" LIMIT ", Value(parameters.limit)]
        return statement(f"SELECT {output} FROM {table}", *_where(parameters), _order(parameters), *limit)
    if operation == "deleteTable":
        return _delete(table, parameters)
    row, keys = parameters.row_to_write(fields)
    if options.replace_empty_strings:
        row = {column: None if value == "" else value for column, value in row.items()}
    if operation == "insert":
        skip = " ON CONFLICT DO NOTHING" if options.skip_on_conflict else ""
        return statement(*_insert(table, row), f"{skip} RETURNING {output}")
    changed = _changed_columns(row, keys)
    if operation == "upsert":
        updates = ", ".join(f"{name} = EXCLUDED.{name}" for name in map(identifier, changed))
        return statement(
            *_insert(table, row), f" ON CONFLICT ({_names(keys)}) DO UPDATE SET {updates} RETURNING {output}"
        )
    assignments, matches = joined(", ", _equations(changed, row)), joined(" AND ", _equations(keys, row))
    return statement(f"UPDATE {table} SET ", *assignments, " WHERE ", *matches, f" RETURNING {output}")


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


def _delete(table: str, parameters: PostgresParameters) -> Statement:
    cascade = " CASCADE" if parameters.options.cascade else ""
    match parameters.delete_command:
        case "delete":
            return statement(f"DELETE FROM {table}", *_where(parameters))
        case "drop":
            return statement(f"DROP TABLE IF EXISTS {table}{cascade}")
    return statement(f"TRUNCATE {table}{' RESTART IDENTITY' if parameters.restart_sequences else ''}{cascade}")


def _where(parameters: PostgresParameters) -> list[Piece]:
    conditions: list[list[Piece]] = []
    for each in parameters.where:
        column, test = identifier(each.column), each.condition
        operand = [] if test in NULL_TESTS else [Value(each.value)]
        conditions.append([f"{column} {'=' if test == 'equal' else test} ", *operand])
    return [" WHERE ", *joined(f" {parameters.combine_conditions} ", conditions)] if conditions else []


def _order(parameters: PostgresParameters) -> str:
    terms = [f"{identifier(each.column)} {each.direction}" for each in parameters.sort]
    return f" ORDER BY {', '.join(terms)}" if terms else ""


def _equations(columns: list[str], row: Mapping[str, Json]) -> list[list[Piece]]:
    return [[f"{identifier(column)} = ", Value(row[column])] for column in columns]


def _names(columns: Iterable[str]) -> str:
    return ", ".join(map(identifier, columns))
