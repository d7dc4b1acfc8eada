"""Where a request stands: in which session, and whether it is part of that conversation."""

import re
from collections.abc import Mapping
from typing import Any

from routing_adapters.wire.inward import InboundRequest
from routing_adapters.wire.responses.transcripts import is_from_model
from routing_client.gateway.access import Caller
from routing_client.gateway.agents import AGENTS, SESSION_HEADERS, Agent, matches
from routing_client.gateway.server_tools import WEB_SEARCH, family

_OPENING = 500
"""How many characters of a prompt are searched for the signs of a side call."""
_SIDE_PROMPT = re.compile(
    rf"\byou are a ({'|'.join(role for agent in AGENTS for role in agent.side_call_roles)})"
    r"|\b(generate|write|create|suggest)\b[^.\n]{0,40}\btitle\b[^.\n]{0,60}"
    r"\b(this|the)( following)? (conversation|chat|session|thread)\b",
    re.IGNORECASE,
)
_ANSWERS_WORTH_COMPACTING = 3
"""A compacted transcript has fewer. Refusing that too would make an agent compact for ever."""


def session_in(headers: Mapping[str, str]) -> str | None:
    return next(filter(None, map(headers.get, SESSION_HEADERS)), None)


def placement(
    request: InboundRequest,
    headers: Mapping[str, str],
    agent: Agent,
    caller: Caller,
    session: str | None,
) -> dict[str, Any]:
    """The arguments of `dispatch` that say how the request relates to its session."""
    is_side_call = _is_side_call(request, headers, agent)
    arguments: dict[str, Any] = {}
    if agent.compacts_on_overflow and not is_side_call and _is_worth_compacting(request):
        arguments["truncate"] = False
    if session is None:
        return arguments
    follows = session if agent.name and is_side_call else None
    if parent := headers.get(agent.subagent_header or ""):
        # A session that the path names is the parent's and the subagent's alike.
        follows = parent if agent.names_parent and session == session_in(headers) else session
    return arguments | {
        "follows": follows and caller.stored_id(follows),
        # A subagent in its parent's session must leave that session as it is.
        "side_call": is_side_call or follows == session,
    }


def is_search_only(request: InboundRequest) -> bool:
    return not request.tools and set(map(family, request.server_tools)) == {WEB_SEARCH}


def _is_side_call(request: InboundRequest, headers: Mapping[str, str], agent: Agent) -> bool:
    """Whether this asks for a title or a summary, which must not decide the session's route."""
    if (said := headers.get("x-side-call")) is not None:
        return said.lower() in ("1", "true")
    if matches(agent.side_call_headers, headers) or (agent.name and is_search_only(request)):
        return True
    if agent.works_with_tools and request.instructions and not request.tools:
        return True
    if (openings := agent.side_call_openings) and any(
        text.lstrip().startswith(openings) for text in _last_texts(request)
    ):
        return True
    if request.tools or len(request.items) > 4:
        return False
    prompts = [m.text for item in request.items[:2] for m in request.read_item(item)]
    if len(request.items) > 2:  # The opening of an ordinary chat may have asked for a title too.
        prompts = [m.text for m in request.read_item(request.items[0]) if m.role == "system"]
    return any(_SIDE_PROMPT.search(p, 0, _OPENING) for p in (request.instructions or "", *prompts))


def _last_texts(request: InboundRequest) -> list[str]:
    """The texts that the request ends on, if those are in the user's role."""
    last = [item for item in request.items[-3:] if _role(item) != "system"][-1:]
    messages = (m for item in last if _role(item) == "user" for m in request.read_item(item))
    return [part.text for message in messages for part in message.parts if part.type == "text"]


def _is_worth_compacting(request: InboundRequest) -> bool:
    return sum(_role(item) == "assistant" for item in request.items) >= _ANSWERS_WORTH_COMPACTING


def _role(item: Any) -> object:
    """In any format. Responses' items come in groups, one for each message."""
    if isinstance(item, list) and item:
        return _role(item[0]) or ("assistant" if is_from_model(item[0]) else "tool")
    return item.get("role") if isinstance(item, dict) else None
