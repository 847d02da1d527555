"""/api/v1/variables."""

from typing import Annotated, Literal, TypeAlias

from litestar import Controller, delete, get, post, put
from litestar.di import NamedDependency
from litestar.params import JSONBody, PathParameter
from typing_extensions import TypedDict

from app.platform.fields import doc
from app.services.variables import NewVariable, editing_variables
from app.web.api.codec import Query
from app.web.api.paging import Page, Paging
from scheduler.database import Database
from scheduler.log import Log

_Id: TypeAlias = Annotated[str, PathParameter(description="The variable's id.")]


class Variable(TypedDict):
    id: Annotated[str, doc("The variable's id.")]
    key: Annotated[str, doc("Its name in $vars.")]
    value: Annotated[str, doc("Its value.")]
    type: Annotated[Literal["string"], doc("Always string. Clients of n8n expect it.")]
    project: Annotated[None, doc("Always null. Clients of n8n expect it.")]


class VariablesQuery(Paging):
    state: Annotated[Literal["empty"] | None, doc("Only those whose value is empty.")] = None


class Variables(Controller):
    path = "/variables"

    @get()
    async def index(self, database: NamedDependency[Database], params: Query[VariablesQuery]) -> Page[Variable]:
        """List variables, by key."""
        rows = await database.fetch("variables.list", params.after, params.limit + 1, params.state == "empty")
        return params.page(rows, lambda row: row["key"], lambda row: _shown(row["id"], row["key"], row["value"]))

    @post(also_answers=[409])
    async def create(self, log: NamedDependency[Log], data: JSONBody[NewVariable]) -> Variable:
        """Create a variable."""
        async with editing_variables(log) as variables:
            return _shown(await variables.create(data), data.key, data.value)

    @put("/{variable_id:str}", status_code=204, also_answers=[409])
    async def replace(self, log: NamedDependency[Log], variable_id: _Id, data: JSONBody[NewVariable]) -> None:
        """Change a variable. Executions that have begun keep the value that they read."""
        async with editing_variables(log) as variables:
            await variables.replace(variable_id, data)

    @delete("/{variable_id:str}")
    async def remove(self, log: NamedDependency[Log], variable_id: _Id) -> None:
        """Delete a variable."""
        async with editing_variables(log) as variables:
            await variables.delete(variables.key_of(variable_id))


def _shown(variable_id: str, key: str, value: str) -> Variable:
    return {"id": variable_id, "key": key, "value": value, "type": "string", "project": None}
