"""The tools of an MCP server, as `Tool`s that the client runs."""

import base64
from collections.abc import Collection

from pydantic_core import to_json

from routing_client.core.tools import Tool
from routing_history.errors import InvalidInputError
from routing_history.extras import requires_extra
from routing_history.messages import MediaPart, TextPart, ToolResultPart

with requires_extra("mcp"):
    from mcp import ClientSession, types

__all__ = ["mcp_tools"]

MAX_PAGES = 1_000


async def mcp_tools(
    session: ClientSession,
    *,
    prefix: str = "",
    timeout: float | None = None,
    needs_approval: bool | Collection[str] = False,
) -> list[Tool]:
    """The server's tools. They work while the session is open, on its event loop.

    Args:
        session: An initialised session of the official SDK.
        prefix: Put before each name, to tell two servers' tools apart.
        timeout: The seconds that each call may take.
        needs_approval: True for every tool, or the server's names of those that need it.

    Raises:
        InvalidInputError: `needs_approval` names a tool that the server does not have.
    """
    listed = await _list_tools(session)
    names = [tool.name for tool in listed]
    if isinstance(needs_approval, bool):
        needs_approval = names if needs_approval else ()
    guarded = {needs_approval} if isinstance(needs_approval, str) else set(needs_approval)
    if unknown := sorted(guarded - set(names)):
        raise InvalidInputError(
            f"`needs_approval` names {unknown}, but the server's tools are: {', '.join(names)}."
        )
    return [
        Tool(
            _RemoteTool(session, tool.name).call,
            name=prefix + tool.name,
            description=tool.description or tool.title or "",
            parameters=tool.input_schema,
            timeout=timeout,
            needs_approval=tool.name in guarded,
        )
        for tool in listed
    ]


async def _list_tools(session: ClientSession) -> list[types.Tool]:
    tools, params = list[types.Tool](), None
    for _ in range(MAX_PAGES):
        page = await session.list_tools(params=params)
        tools += page.tools
        if not page.next_cursor:
            return tools
        params = types.PaginatedRequestParams(cursor=page.next_cursor)
    raise InvalidInputError(f"The server's list of tools has not ended after {MAX_PAGES:,} pages.")


class _RemoteTool:
    def __init__(self, session: ClientSession, name: str) -> None:
        self._session, self._name = session, name

    async def call(self, /, **arguments: object) -> ToolResultPart:
        result = await self._session.call_tool(self._name, arguments)
        content = [_read_block(block) for block in result.content]
        if result.structured_content is not None and not any(p.type == "text" for p in content):
            content.insert(0, TextPart(text=to_json(result.structured_content).decode()))
        return ToolResultPart(call_id="", content=tuple(content), is_error=result.is_error)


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
