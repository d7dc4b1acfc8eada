"""A request's body within the limits, without what a caller may not set."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from starlette.requests import Request

from routing_adapters.wire import Json
from routing_adapters.wire.inward import InboundRequest
from routing_client.gateway.agents import BILLING_LINE, Agent
from routing_client.gateway.notices import with_notices_apart
from routing_client.http.attachments import check_attachment_url
from routing_client.http.bodies import read_json
from routing_client.transcripts.settings import BOOKKEEPING, PORTABLE, refuse_service_history
from routing_history.errors import InvalidInputError
from routing_history.messages import Message

MAX_ITEMS = 50_000
MAX_TOOLS = 2_000


async def read_body(request: Request) -> Json:
    body = await read_json(request)
    for name, most in (("messages", MAX_ITEMS), ("input", MAX_ITEMS), ("tools", MAX_TOOLS)):
        if isinstance(listed := body.get(name), list) and len(listed) > most:
            raise InvalidInputError(f"`{name}` has {len(listed):,} entries, of at most {most:,}.")
    return body


def restricted(request: InboundRequest, agent: Agent) -> tuple[InboundRequest, list[str]]:
    """The request with only the settings that mean the same on every route, and the others' names.

    The others include `extra_body`, through which a caller could reach a provider's own fields.
    """
    refuse_service_history(request.settings)
    given = {name: value for name, value in request.settings.items() if value is not None}
    settings = {
        name: value for name, value in given.items() if name in PORTABLE or name in BOOKKEEPING
    }
    if not request.tools and settings.get("tool_choice") in ("auto", "required"):
        del settings["tool_choice"]  # It was about server tools.
    left_out = [name for name in given if name not in PORTABLE and name not in BOOKKEEPING]
    if given.get("store") is False:
        left_out.remove("store")
    instructions = request.instructions and BILLING_LINE.sub("", request.instructions)
    read_item = _reader(request.read_item, agent)
    return replace(
        request, settings=settings, instructions=instructions, read_item=read_item
    ), left_out


@cache
def _reader(
    read_item: Callable[[Any], list[Message]], agent: Agent
) -> Callable[[Any], list[Message]]:
    def read_and_check(item: Any) -> list[Message]:
        messages = with_notices_apart(read_item(item), agent)
        for part in (part for message in messages for part in message.parts):
            for piece in part.content if part.type == "tool_result" else (part,):
                if piece.type == "media" and piece.url is not None:
                    check_attachment_url(piece.url)
        return messages

    return read_and_check
