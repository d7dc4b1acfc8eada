import sys
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

import pytest
from mcp import Client, ClientSession, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client
from mcp.server import Server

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


def tool(name, schema=None, **fields):
    return types.Tool(name=name, input_schema={"type": "object", **(schema or {})}, **fields)


def text(words, *audience):
    return types.TextContent(text=words, annotations=types.Annotations(audience=list(audience)))


def server_with(pages, call=None):
    """`pages` has a page's tools and the next cursor, by cursor."""

    async def on_list(context, params):
        tools, cursor = pages[params.cursor if params else None]
        return types.ListToolsResult(tools=tools, next_cursor=cursor)

    async def on_call(context, params):
        return call(params)

    return Server("shop", on_list_tools=on_list, on_call_tool=on_call)


async def told_to_the_model(connection):
    client = client_for({"a": (bot := Bot(calling(("order", {})), "ok"))})
    await client.get_response("Go", session_id="s", tools=await mcp_tools(connection))
    return bot.last_texts[-1]


@pytest.mark.parametrize(
    "pages",
    [
        {None: ([tool("one")], ""), "": ([tool("two")], None)},
        {None: ([tool("one")], "x"), "x": ([], "y"), "y": ([tool("two")], None)},
        dict.fromkeys((None, ""), ([tool("one"), tool("two")], "")),
        {
            None: (
                [tool("one"), tool("pay", _meta={"ui": {"visibility": ["app"]}}), tool("two")],
                None,
            )
        },
        {None: ([tool("one"), tool("bad", {"properties": {"a": {"type": 3}}}), tool("two")], None)},
    ],
)
async def test_every_usable_tool_for_models_is_offered_once(pages):
    async with Client(server_with(pages)) as connection:
        assert [each.name for each in await mcp_tools(connection)] == ["one", "two"]


@pytest.mark.parametrize(
    ("content", "data", "told"),
    [
        ([text("Found 1.")], {"boat": "Tern"}, 'Found 1.\n{"boat":"Tern"}'),
        ([text('Here: { "boat": "Tern" }')], {"boat": "Tern"}, 'Here: { "boat": "Tern" }'),
        ([text("1"), text("2")], {"result": [1, 2]}, "1\n2"),
        ([text("Tern")], {"result": "Tern"}, "Tern"),
        ([text("Made.", "assistant"), text('{"pin": 4711}', "user")], {"pin": 4711}, "Made."),
        ([text("PIN 4711", "user")], {"pin": 4711}, "[The result is for the user alone.]"),
    ],
)
async def test_the_model_gets_what_is_meant_for_it_once(content, data, told):
    result = types.CallToolResult(content=content, structured_content=data)
    async with Client(server_with({None: ([tool("order")], None)}, lambda _: result)) as connection:
        assert await told_to_the_model(connection) == told


@pytest.mark.parametrize("with_session", [False, True])
async def test_a_tool_that_asks_for_input_is_answered(with_session):
    form = {"type": "object", "properties": {"size": {"type": "string"}}}
    question = types.ElicitRequest(
        params=types.ElicitRequestFormParams(message="Size?", requested_schema=form)
    )

    def call(params):
        if not params.input_responses:
            return types.InputRequiredResult(input_requests={"q": question}, request_state="hat")
        size = params.input_responses["q"].content["size"]
        return types.CallToolResult(content=[text(f"{params.request_state} {size}")])

    async def ask_the_user(context, params):
        return types.ElicitResult(action="accept", content={"size": "M"})

    server = server_with({None: ([tool("order")], None)}, call)
    async with Client(server, elicitation_callback=ask_the_user) as connection:
        assert (
            await told_to_the_model(connection.session if with_session else connection) == "hat M"
        )
