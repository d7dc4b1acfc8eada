"""Which request fields would leave part of a conversation where only the provider can read it."""

from collections.abc import Mapping
from typing import Any, Literal

from routing_adapters.errors import ServiceManagedHistoryError

Api = Literal["chat", "responses", "anthropic", "gemini"]

# Refused on every API, since a gateway passes them on to the one that knows them.
_LINKS = (
    "previous_response_id",
    "conversation",
    "conversation_id",
    "thread",
    "cachedContent",
    "cached_content",
    "previous_interaction_id",
)
# Allowed: Chat Completions' `store` only logs, and Anthropic's `container` holds files, not turns.
_FIELDS: dict[Api, tuple[str, ...]] = {
    "chat": _LINKS,
    "responses": (*_LINKS, "store", "background", "context_management"),
    "anthropic": (*_LINKS, "compaction"),
    "gemini": _LINKS,
}


def service_managed_field(api: Api, body: Mapping[str, Any] | None) -> str | Literal[False]:
    """The name of the first field of `body` that turns service-managed history on."""
    if not body:
        return False
    for name in _FIELDS[api]:
        if body.get(name):
            return name
    if any(kind == "item_reference" for kind in _types(body.get("input"))):
        return "item_reference"
    # Anthropic's other edits only hide old blocks from one request.
    management = body.get("context_management")
    edits = management.get("edits") if isinstance(management, Mapping) else management
    if any(kind.startswith("compact") for kind in _types(edits)):
        return "context_management"
    return False


def refuse_service_state(api: Api, body: Mapping[str, Any] | None) -> None:
    if name := service_managed_field(api, body):
        raise ServiceManagedHistoryError(f"`{name}` in `extra_body`")


def _types(items: object) -> list[str]:
    listed = items if isinstance(items, list | tuple) else ()
    return [str(item.get("type")) for item in listed if isinstance(item, Mapping)]
