"""A workflow's `settings`."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from engine.model.flow_control import Concurrency, KeyExpression, Priority, RateLimit

YEAR_SECONDS = 366 * 86400


class ExportModel(BaseModel):
    """An object of n8n's export format."""

    model_config = ConfigDict(alias_generator=to_camel, frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class WebhookSignature(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    scheme: Literal["github", "stripe", "standardWebhooks"] = Field(description="Whose way of signing it is.")
    credential: str = Field(min_length=1, description="The id or name of a crypto credential.")


class OncewardSettings(ExportModel):
    """What `settings.onceward` may hold. A misspelt key would be ignored in silence, so it is refused."""

    model_config = ConfigDict(extra="forbid")

    idempotency_keys: bool = Field(default=True, description="Whether calls that write get an Idempotency-Key.")
    overlap: Literal["allow", "skip", "queue", "replace"] = Field(
        default="allow", description="What a scheduled run does while an earlier one has not ended."
    )
    concurrency: Concurrency | None = Field(default=None, description="How many executions may be under way.")
    rate_limit: RateLimit | None = Field(default=None, description="How fast executions may start.")
    priority: Priority = Field(default=0, description="When every worker slot is taken, the highest goes next.")
    webhook_key: KeyExpression | None = Field(
        default=None, description="An expression by which a repeated webhook call is known."
    )
    webhook_signature: WebhookSignature | None = Field(
        default=None, description="The signature that webhook calls must have."
    )


class Settings(ExportModel):
    execution_order: Literal["v0", "v1"] = Field(
        default="v0", description="v1 runs branches depth first, and v0 breadth first."
    )
    timezone: str = Field(default="DEFAULT", description="An IANA time zone, or DEFAULT for the instance's.")
    execution_timeout: float = Field(
        default=-1, le=100 * YEAR_SECONDS, description="In seconds. There is none unless it is above 0."
    )
    error_workflow: str = Field(default="", description="The id of the workflow to start after a failure.")
    caller_policy: Literal["any", "none", "workflowsFromAList", "workflowsFromSameOwner"] = Field(
        default="any", description="Which workflows may start it as a sub-workflow."
    )
    caller_ids: str = Field(default="", description="For workflowsFromAList, their ids with commas.")
    # Any value is read, since a stored version may hold any. engine/run/check/saving.py checks them before a publish.
    save_data_success_execution: Any = Field(default="DEFAULT", description="none erases data after a success.")
    save_data_error_execution: Any = Field(default="DEFAULT", description="none erases data after a failure.")
    save_manual_executions: Any = Field(default="DEFAULT", description="false erases data after a manual run.")
    redaction_policy: Any = Field(
        default="DEFAULT", description="Whose data is erased: non-manual, manual-only or all."
    )
    onceward: OncewardSettings = Field(default=OncewardSettings(), description="The settings that Onceward adds.")

    @property
    def error_workflow_id(self) -> str | None:
        named = self.error_workflow.strip()
        return None if named in ("", "DEFAULT") else named
