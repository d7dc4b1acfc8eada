"""The tools of an MCP server, as `Tool`s that the client runs."""

import asyncio
import base64
import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import from_json, to_json

from routing_client.core.tools import Tool, check_seconds
from routing_history.errors import InvalidInputError
from routing_history.extras import requires_extra
from routing_history.messages import MediaPart, TextPart, ToolResultPart

with requires_extra("mcp"):
    from mcp import Client, ClientSession, MCPError, types
    from mcp.client import ClientRequestContext, InputRequiredRoundsExceededError

__all__ = ["mcp_tools"]

MAX_PAGES = 1_000
MAX_INPUT_ROUNDS = 10
_PAUSE_SECONDS = 0.1

logger = logging.getLogger(__name__)


async def mcp_tools(
    session: Client | ClientSession,
    *,
    prefix: str = "",
    timeout: float | None = None,
    needs_approval: bool | Collection[str] = False,
) -> list[Tool]:
    """The tools that the server has for models. They work while it is connected, on that loop.

    One whose schema is malformed is left out, with a warning in the log.

    Args:
        session: The official SDK's connected `Client`, or its initialised session.
        prefix: Put before each name, to tell two servers' tools apart.
        timeout: The seconds that each call may take.
        needs_approval: True for every tool, or the server's names of those that need it.

    Raises:
        InvalidInputError: `needs_approval` names a tool that the server does not have.
    """
    check_seconds("timeout", timeout)
    listed = await _list_tools(session.session if isinstance(session, Client) else session)
    if isinstance(needs_approval, bool):
        needs_approval = listed if needs_approval else ()
    guarded = {needs_approval} if isinstance(needs_approval, str) else set(needs_approval)
    if unknown := sorted(guarded - listed.keys()):
        raise InvalidInputError(
            f"`needs_approval` names {unknown}, but the server's tools are: {', '.join(listed)}."
        )
    tools = []
    for tool in filter(_is_for_models, listed.values()):
        try:
            tools.append(
                Tool(
                    _RemoteTool(session, tool.name).call,
                    name=prefix + tool.name,
                    description=tool.description or tool.title or "",
                    parameters=tool.input_schema,
                    timeout=timeout,
                    needs_approval=tool.name in guarded,
                )
            )
        except InvalidInputError as error:
            logger.warning("Left out the MCP tool %r: %s", tool.name, error)
    return tools


async def _list_tools(session: ClientSession) -> dict[str, types.Tool]:
    tools: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(MAX_PAGES):
        params = None if cursor is None else types.PaginatedRequestParams(cursor=cursor)
        page = await session.list_tools(params=params)
        is_repeat = all(tool.name in tools for tool in page.tools)
        tools |= {tool.name: tool for tool in page.tools}
        # Only a missing cursor ends the list. But some servers end with "", and then start again.
        starts_again = cursor == "" and is_repeat and (page.tools or not page.next_cursor)
        if page.next_cursor is None or starts_again:
            return tools
        cursor = page.next_cursor
    raise InvalidInputError(f"The server's list of tools has not ended after {MAX_PAGES:,} pages.")


def _is_for_models(tool: types.Tool) -> bool:
    """MCP Apps lets a server keep a tool for its own page."""
    match tool.meta:
        case {"ui": {"visibility": list(visibility)}}:
            return "model" in visibility
    return True


class _RemoteTool:
    def __init__(self, server: Client | ClientSession, name: str) -> None:
        self._server, self._name = server, name

    async def call(self, /, **arguments: object) -> ToolResultPart:
        if isinstance(self._server, Client):
            return _read_result(await self._server.call_tool(self._name, arguments))
        return _read_result(await self._call_with_input(self._server, arguments))

    async def _call_with_input(
        self, session: ClientSession, arguments: dict[str, Any]
    ) -> types.CallToolResult:
        """Have the session's callbacks answer what the tool asks, as a `Client` does by itself."""
        answers: types.InputResponses = {}
        state = None
        for _ in range(MAX_INPUT_ROUNDS + 1):
            result = await session.call_tool(
                self._name,
                arguments,
                input_responses=answers or None,
                request_state=state,
                allow_input_required=True,
            )
            if isinstance(result, types.CallToolResult):
                return result
            answers, state = {}, result.request_state
            for key, request in (result.input_requests or {}).items():
                meta = request.params.meta if request.params else None
                context = ClientRequestContext(session=session, request_id=key, meta=meta)
                answer = await session.dispatch_input_request(context, request)
                if isinstance(answer, types.ErrorData):
                    raise MCPError.from_error_data(answer)
                answers[key] = answer
            await asyncio.sleep(0 if answers else _PAUSE_SECONDS)
        raise InputRequiredRoundsExceededError(MAX_INPUT_ROUNDS)


def _read_result(result: types.CallToolResult) -> ToolResultPart:
    content = [_read_block(block) for block in result.content if _is_for_the_model(block)]
    # If a text that is for the user alone holds the data, the data is theirs too.
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    if result.content and not content:
        content.append(TextPart(text="[The result is for the user alone.]"))
    elif (data := result.structured_content) is not None and not _holds(texts, data):
        content.append(TextPart(text=to_json(data).decode()))
    return ToolResultPart(call_id="", content=tuple(content), is_error=result.is_error)


def _is_for_the_model(block: types.ContentBlock) -> bool:
    audience = block.annotations.audience if block.annotations else None
    return not audience or "assistant" in audience


def _holds(texts: Sequence[str], data: object) -> bool:
    """Whether the texts say what `structuredContent` does. The SDK wraps a plain value."""
    values: list[object] = list(texts)
    for index, text in enumerate(texts):
        for written in (text[text.find("{") : text.rfind("}") + 1], text):  # Prose may surround it.
            with suppress(ValueError):
                values[index] = from_json(written)
    forms = [*values, *texts, values, list(texts)] if texts else []
    return any(data in (form, {"result": form}) for form in forms)


def _read_block(block: types.ContentBlock) -> TextPart | MediaPart:
    match block:
        case types.TextContent(text=text):
            return TextPart(text=text)
        case types.ImageContent() | types.AudioContent():
            return MediaPart(media_type=block.mime_type, data=base64.b64decode(block.data))
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return TextPart(text=f"[{resource.uri}]\n{resource.text}")
        case types.EmbeddedResource(resource=types.BlobResourceContents() as blob):
            return MediaPart(
                media_type=blob.mime_type or "application/octet-stream",
                data=base64.b64decode(blob.blob),
                filename=str(blob.uri).rpartition("/")[2] or None,
            )
    return TextPart(text=block.model_dump_json(exclude_none=True))  # such as a link to a resource
