"""A request's body within the limits, without what a caller may not set."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from starlette.requests import Request

from routing_adapters.wire import Json
from routing_adapters.wire.inward import InboundRequest
from routing_client.http.attachments import check_attachment_url
from routing_client.http.bodies import read_json
from routing_client.transcripts.settings import BOOKKEEPING, PORTABLE, refuse_service_history
from routing_history.errors import InvalidInputError
from routing_history.messages import Message

MAX_ITEMS = 50_000
MAX_TOOLS = 2_000

_OPENING = 500
"""How many characters of a prompt are searched for the signs of a side call."""
_SIDE_PROMPT = re.compile(
    r"\byou are a (title generator|context summarization assistant)"
    r"|\b(generate|write|create|suggest)\b[^.\n]{0,40}\btitle\b[^.\n]{0,60}"
    r"\b(this|the)( following)? (conversation|chat|session|thread)\b",
    re.IGNORECASE,
)
_CODEX_SIDE_CALL = re.compile(r'"request_kind"\s*:\s*"(?!turn")')


async def read_body(request: Request) -> Json:
    body = await read_json(request)
    for name, most in (("messages", MAX_ITEMS), ("input", MAX_ITEMS), ("tools", MAX_TOOLS)):
        if isinstance(listed := body.get(name), list) and len(listed) > most:
            raise InvalidInputError(f"`{name}` has {len(listed):,} entries, of at most {most:,}.")
    return body


def restricted(request: InboundRequest) -> tuple[InboundRequest, list[str]]:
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
    return replace(request, settings=settings, read_item=_checking(request.read_item)), left_out


def is_side_call(http: Request, request: InboundRequest) -> bool:
    """Whether this asks for a title or a summary, which must not decide the session's route."""
    if (said := http.headers.get("x-side-call")) is not None:
        return said.lower() in ("1", "true")
    if _CODEX_SIDE_CALL.search(http.headers.get("x-codex-turn-metadata", "")):
        return True
    if request.tools or len(request.items) > 4:
        return False
    prompts = [m.text for item in request.items[:2] for m in request.read_item(item)]
    if len(request.items) > 2:  # The opening of an ordinary chat may have asked for a title too.
        prompts = [m.text for m in request.read_item(request.items[0]) if m.role == "system"]
    return any(_SIDE_PROMPT.search(p, 0, _OPENING) for p in (request.instructions or "", *prompts))


@cache
def _checking(read_item: Callable[[Any], list[Message]]) -> Callable[[Any], list[Message]]:
    def read_and_check(item: Any) -> list[Message]:
        messages = read_item(item)
        for part in (part for message in messages for part in message.parts):
            for piece in part.content if part.type == "tool_result" else (part,):
                if piece.type == "media" and piece.url is not None:
                    check_attachment_url(piece.url)
        return messages

    return read_and_check
