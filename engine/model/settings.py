"""What `settings.onceward` says about the calls to a workflow's Webhook nodes."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class WebhookSignature(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    scheme: Literal["github", "stripe", "standardWebhooks"] = Field(description="Whose way of signing it is.")
    credential: str = Field(min_length=1, description="The id or name of a crypto credential.")
