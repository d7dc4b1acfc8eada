"""Options that mean the same on every route."""

from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from routing_adapters.errors import ServiceManagedHistoryError
from routing_history.messages import Value

ReasoningEffort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]

_HISTORY_LINKS = ("store", "previous_response_id", "conversation", "conversation_id", "thread")


class ChatOptions(Value):
    """Set on a route or a call; the call's win. A route translates or drops what it refuses."""

    max_tokens: int | None = Field(default=None, gt=0)
    temperature: float | None = Field(default=None, ge=0)
    top_p: float | None = Field(default=None, ge=0, le=1)
    stop: tuple[str, ...] | None = None
    reasoning_effort: ReasoningEffort | None = None
    tool_choice: str | None = None
    """One of "auto", "none" and "required", or the name of a tool."""
    parallel_tool_calls: bool | None = None
    prompt_cache_key: str | None = None
    """Tells OpenAI which requests share a prefix. Other providers need none."""
    cache_ttl: Literal["5m", "1h"] | None = None
    """How long Anthropic keeps the prompt cached. Other providers decide for themselves."""
    extra_body: dict[str, Any] | None = Field(default=None, repr=False)
    """Provider-specific fields. A call's go to the chosen route and not to its fallbacks."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_history_links(cls, fields: Any) -> Any:
        for name in _HISTORY_LINKS if isinstance(fields, dict) else ():
            if fields.get(name):
                raise ServiceManagedHistoryError(f"The option `{name}`")
        return fields

    @field_validator("stop", mode="before")
    @classmethod
    def _accept_one_stop(cls, stop: Any) -> Any:
        return (stop,) if isinstance(stop, str) else stop

    def overlaid(self, other: "ChatOptions | None") -> "ChatOptions":
        """These options, with whatever `other` sets on top."""
        if other is None:
            return self
        update = {name: value for name, value in other if value is not None}
        if self.extra_body and other.extra_body:
            update["extra_body"] = self.extra_body | other.extra_body
        return self.model_copy(update=update)
