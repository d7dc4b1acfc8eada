"""A caller's settings, as a route, options and an output type."""

import logging
from collections.abc import Collection, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from routing_adapters.errors import ServiceManagedHistoryError
from routing_adapters.options import ChatOptions
from routing_adapters.protocol import OutputSchema
from routing_adapters.providers.service_state import service_managed_field
from routing_adapters.wire.chat.inbound import read_response_format
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.errors import UnknownRouteError
from routing_client.core.tools import describe_problems
from routing_history.errors import InvalidInputError

logger = logging.getLogger(__name__)

AUTO = "auto"
"""The model name that leaves the choice of route to the session."""

_SYNONYMS = {
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "stop_sequences": "stop",
}
PORTABLE = frozenset({*ChatOptions.model_fields, *_SYNONYMS, "reasoning"} - {"extra_body"})
"""The settings that mean the same on every route."""
BOOKKEEPING = ("user", "metadata", "safety_identifier")
"""The settings that do not change an answer, so leaving them out needs no report."""


def read_route(client: RoutePersistingRoutingChatClient, model: str | None) -> str | None:
    """The route that a `model` setting names, or None to follow the session."""
    if model is None or model == AUTO:
        return None
    if model not in client.routes:
        raise UnknownRouteError(model, client.routes, f"{AUTO!r} follows the session.")
    return model


def refuse_service_history(settings: Mapping[str, Any], *own_names: str) -> None:
    """Refuse the providers' links to stored history, and the framework's `own_names` for them."""
    own = next((name for name in own_names if settings.get(name)), None)
    if name := own or service_managed_field("chat", settings):
        raise ServiceManagedHistoryError(f"The option `{name}`")


def read_options(settings: Mapping[str, Any], *, harmless: Collection[str] = ()) -> ChatOptions:
    """Options from OpenAI-style settings, in which None means unset.

    A setting that only some providers know is left out with a warning, unless it is `harmless`.
    """
    refuse_service_history(settings)
    given = {_SYNONYMS.get(k, k): value for k, value in settings.items() if value is not None}
    if "tool_choice" in given:
        given["tool_choice"] = _read_tool_choice(given["tool_choice"])
    if isinstance(given.get("reasoning"), Mapping | BaseModel):  # As in the Responses API.
        given.setdefault("reasoning_effort", dict(given.pop("reasoning")).get("effort"))
    if given.get("store") is False:  # No route stores.
        del given["store"]
    portable = {name: given.pop(name) for name in ChatOptions.model_fields if name in given}
    if ignored := sorted(given.keys() - {*harmless, *BOOKKEEPING}):
        logger.warning(
            "Left out %s, which not every route understands. Use a route's `extra_body`.",
            ", ".join(map(repr, ignored)),
        )
    try:
        options = ChatOptions.model_validate(portable)
    except ValidationError as error:
        raise InvalidInputError(f"Invalid options: {describe_problems(error)}") from None
    refuse_service_history(options.extra_body or {})
    return options


def _read_tool_choice(choice: object) -> str:
    match choice:
        case str(name) | {"function": {"name": str(name)}} | {"name": str(name)}:
            return name
    raise InvalidInputError(
        f"`tool_choice` is {choice!r}. Use 'auto', 'none', 'required' or one function."
    )


def read_output_type(given: object) -> OutputSchema | None:
    """The schema of a pydantic model, a JSON schema or a `response_format`.

    `dispatch` is never given the model itself, because the framework parses the answer.
    """
    if isinstance(given, type) and issubclass(given, BaseModel):
        given = given.model_json_schema()
    formats = ("text", "json_object", "json_schema")
    if isinstance(given, Mapping) and given.get("type") not in formats:
        return OutputSchema(given.get("title") or "answer", given)
    return read_response_format(given)
