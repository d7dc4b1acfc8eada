import sys
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from routing_client import InvalidInputError
from routing_client.integrations.mcp import mcp_tools
from tests.bots import Bot, calling, client_for
from tests.servers import free_port, serving

SERVER = str(Path(__file__).with_name("mcp_server.py"))


@asynccontextmanager
async def connected(transport):
    with ExitStack() as stack:
        if transport == "http":
            stack.enter_context(serving([sys.executable, SERVER, port := free_port()], port))
            streams = streamable_http_client(f"http://127.0.0.1:{port}/mcp")
        else:
            streams = stdio_client(StdioServerParameters(command=sys.executable, args=[SERVER]))
        async with streams as (read, write, *_), ClientSession(read, write) as session:
            await session.initialize()
            yield session


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_a_servers_tools_give_text_images_and_errors(transport):
    client = client_for(
        {"a": Bot(calling(("add", {"self": 2}), ("photo", {}), ("refund", {})), "ok")}
    )
    async with connected(transport) as session:
        with pytest.raises(InvalidInputError, match="refnud"):
            await mcp_tools(session, needs_approval=["refnud"])
        tools = await mcp_tools(session, needs_approval=["refund"])
        [call] = (await client.get_response("Go", session_id="s", tools=tools)).tool_calls
        await client.get_response(session_id="s", tools=tools, approvals={call.id: True})
    results = {r.name: r for m in await client.get_messages("s") for r in m.tool_results}
    assert (results["add"].text, results["photo"].content[0].media_type) == ("3", "image/png")
    assert results["refund"].is_error and "the till is closed" in results["refund"].text
