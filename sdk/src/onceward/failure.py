"""The input of a function that is another's `error_workflow`."""

from pydantic import AliasPath, BaseModel, ConfigDict, Field


class Failure(BaseModel):
    model_config = ConfigDict(populate_by_name=True)

    workflow_id: str = Field(validation_alias=AliasPath("workflow", "id"))  # a function's is its name
    execution_id: str = Field(validation_alias=AliasPath("execution", "id"))
    url: str = Field(validation_alias=AliasPath("execution", "url"))  # of the execution in the console
    message: str = Field(validation_alias=AliasPath("execution", "error", "message"))
    traceback: str | None = Field(default=None, validation_alias=AliasPath("execution", "error", "stack"))
