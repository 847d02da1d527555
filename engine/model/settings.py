"""What `settings.onceward` says about the calls to a workflow's Webhook nodes."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field


class WebhookSignature(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    scheme: Literal["github", "stripe", "standardWebhooks"]
    credential: Annotated[str, Field(min_length=1)]  # the id or the name of one of the type `crypto`
