import asyncio

import agent_framework as af
import pytest
from agent_framework.exceptions import ChatClientInvalidRequestException

from routing_client import InvalidInputError, ServiceManagedHistoryError, UnknownRouteError
from routing_client.integrations.agent_framework import RoutingChatClient, RoutingHistoryProvider
from tests.bots import Bot, calling, client_for, texts
from tests.client.integrations.drivers.routes import (
    Endless,
    claude_and_gpt,
    dialects,
    sent,
    thoughts,
    weather,
)
from tests.client.integrations.drivers.storing import AgentFramework
from tests.referee import Reply
from tests.routes import route_for

OSLO = ("weather", {"city": "Oslo"})
both_ways = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture
async def client(referee):
    async with claude_and_gpt(referee) as client:
        yield client
    assert [r.findings for r in referee.requests if not r.ok] == []


def agent_on(client, **settings):
    providers = [RoutingHistoryProvider(client)]
    return af.Agent(RoutingChatClient(client), context_providers=providers, **settings)


async def run(agent, input, stream=False, session=None, **arguments):
    session = session or af.AgentSession(session_id="s")
    running = agent.run(input, session=session, stream=stream, **arguments)
    return await (running.get_final_response() if stream else running)


async def roles(client):
    return [message.role for message in await client.get_messages("s")]


@both_ways
async def test_reasoning_is_shown_and_the_envelope_is_carried_once(client, referee, stream):
    referee.script(Reply(calls=[OSLO, OSLO], reasoning="Ask twice."))
    response = await run(agent_on(client, tools=[weather]), "Weather?", stream)
    thought = response.messages[0].contents[0]
    assert (thought.type, thought.text, thought.protected_data) == (
        "text_reasoning",
        "Ask twice.",
        None,
    )
    assert response.to_json().count("signature") == 1
    assert (response.text, response.finish_reason) == ("ok", "stop")


async def test_the_bare_client_needs_no_session(client):
    response = await RoutingChatClient(client).get_response([af.Message("user", ["Hi"])])
    assert (response.text, response.model) == ("ok", "claude-sonnet-5-5")
    assert response.raw_representation.route == "claude"
    assert await client.list_sessions() == []


async def test_the_model_option_names_a_route_for_one_run(client):
    agent = agent_on(client)
    for model, route in (("gpt", "gpt"), ("auto", "claude")):
        response = await run(agent, "Hi", options={"model": model})
        assert response.additional_properties["route"] == route
    with pytest.raises(UnknownRouteError, match="'claude', 'gpt'"):
        await run(agent, "Hi", options={"model": "gpt-4o"})


async def test_a_nested_agent_has_a_session_of_its_own():
    outer, inner = Bot(calling(("expert", {"task": "Think"})), "Done."), Bot("Thought.")
    client = client_for({"default": inner, "chosen": outer})
    await client.set_active_route("s", "chosen")
    await run(agent_on(client, tools=[agent_on(client, name="expert").as_tool()]), "Go")
    assert inner.last_texts == ["Think"]
    assert texts(await client.get_messages("s")) == ["Go", "", "Thought.", "Done."]


@both_ways
async def test_each_agent_of_a_workflow_follows_its_own_session(client, referee, stream):
    writer, critic = (
        af.AgentExecutor(
            agent_on(client, name=name, tools=[weather]), session=af.AgentSession(session_id=name)
        )
        for name in ("writer", "critic")
    )
    workflow = af.WorkflowBuilder(start_executor=writer).add_edge(writer, critic).build()
    await client.set_active_route("critic", "gpt")
    for _ in range(2):
        referee.script(Reply(calls=[OSLO], reasoning="Private."), Reply("Draft"), Reply("Fine"))
        running = workflow.run("Weather?", stream=stream)
        await (running.get_final_response() if stream else running)

    assert dialects(referee) == ["anthropic", "anthropic", "responses"] * 2
    assert thoughts(referee.requests[-2]) == ["Private."] * 2
    assert "Private." not in sent(referee.requests[-1])
    written = ["Weather?", "", "Sunny in Oslo", "Draft"]
    assert texts(await client.get_messages("writer")) == written * 2
    assert texts(await client.get_messages("critic")) == [*written, "Fine"] * 2


@both_ways
async def test_saving_after_each_model_call_stores_each_message_once(client, referee, stream):
    agent = agent_on(client, tools=[weather], require_per_service_call_history_persistence=True)
    for _ in range(2):
        referee.script(Reply(calls=[OSLO], reasoning="Ask."), Reply(reasoning="Tell."))
        await run(agent, "Weather?", stream)
    assert await roles(client) == ["user", "assistant", "tool", "assistant"] * 2
    assert sent(referee.requests[-1]).count('"signature"') == 3


@both_ways
@pytest.mark.parametrize("approved", [True, False])
async def test_a_call_that_waits_for_approval_keeps_its_signature(
    client, referee, stream, approved
):
    agent = agent_on(client, tools=[af.tool(weather, approval_mode="always_require")])
    session = af.AgentSession(session_id="s")
    referee.script(Reply(calls=[OSLO], reasoning="Ask."))
    [request] = (await run(agent, "Weather?", stream, session)).user_input_requests
    answer = af.Message("user", [request.to_function_approval_response(approved)])
    await run(agent, answer, stream, session)
    await run(agent, "Thanks", stream, session)
    assert await roles(client) == ["user", "assistant", "tool", "assistant", "user", "assistant"]
    for later in map(sent, referee.requests[1:]):
        assert later.count('"signature"') == 1
        assert ("Sunny in Oslo" in later) == approved


@pytest.mark.parametrize("our_store", [True, False])
async def test_a_tool_that_raises_gives_an_error_result(client, referee, our_store):
    def broken() -> str:
        raise OSError("/secret/path")

    driver = AgentFramework(our_store=our_store)
    referee.script(Reply(calls=[("broken", {})]))
    await driver.run(client, "Go", tools=[broken])
    await driver.run(client, "Again")
    assert '"is_error": true' in sent(referee.requests[-1])
    assert "/secret/path" not in sent(referee.requests[-1])


async def test_an_edit_by_middleware_wins(client, referee):
    @af.chat_middleware
    async def redact(context, call_next):
        await call_next()
        for content in context.result.messages[0].contents:
            content.text = content.text.replace("1234", "****")

    referee.script(Reply("PIN 1234", reasoning="It is 1234."))
    chat = RoutingChatClient(client, middleware=[redact])
    agent = af.Agent(chat, context_providers=[RoutingHistoryProvider(client)])
    await run(agent, "PIN?")
    await run(agent, "Thanks")
    reply = (await client.get_messages("s"))[1]
    assert (reply.text, reply.reasoning, reply.origin.route) == ("PIN ****", "", "claude")
    assert "PIN 1234" not in sent(referee.requests[-1])


@pytest.mark.parametrize("name", ["OpenAIChatCompletionClient", "OpenAIChatClient"])
async def test_a_stock_client_continues_our_log(client, referee, name):
    stock = getattr(pytest.importorskip("agent_framework_openai"), name)
    referee.script(Reply(calls=[OSLO], reasoning="Private."), Reply("Sunny.", reasoning="Private."))
    await run(agent_on(client, tools=[weather]), "Weather?")
    async with stock(model="gpt-4.1", api_key="key", base_url=referee.url("openai")) as chat:
        agent = af.Agent(chat, context_providers=[RoutingHistoryProvider(client)])
        await run(agent, "Sure?", options={"store": False})
    request = sent(referee.requests[-1])
    assert "Sunny in Oslo" in request
    assert not any(word in request for word in ("Private.", "routing_client"))
    assert texts(await client.get_messages("s"))[-2:] == ["Sure?", "ok"]


@pytest.mark.parametrize(
    "name", ["conversation_id", "previous_response_id", "conversation", "continuation_token"]
)
async def test_links_to_stored_history_are_refused(client, name):
    with pytest.raises(ServiceManagedHistoryError, match=name):
        await run(agent_on(client), "Hi", options={name: "stored"})


async def test_a_service_session_and_a_hosted_file_are_refused(client):
    with pytest.raises(ServiceManagedHistoryError, match="conversation_id"):
        await run(agent_on(client), "Hi", session=af.AgentSession(service_session_id="conv_1"))
    with pytest.raises(ServiceManagedHistoryError, match="hosted_file"):
        await run(agent_on(client), af.Message("user", [af.Content.from_hosted_file("file_1")]))


@pytest.mark.parametrize(
    ("input", "arguments", "cause"),
    [
        ("Hi", {"tools": [{"type": "web_search"}]}, "provider's own tools"),
        ("Hi", {"options": {"temperature": -1}}, "temperature"),
        (af.Message("narrator", ["Hi"]), {}, "narrator"),
    ],
)
async def test_bad_input_names_its_cause(client, input, arguments, cause):
    with pytest.raises(InvalidInputError, match=cause) as caught:
        await run(agent_on(client), input, **arguments)
    assert isinstance(caught.value, ChatClientInvalidRequestException)
    assert await roles(client) == []


async def test_tool_modes_and_a_raw_schema(referee):
    def other() -> str:
        return ""

    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    async with client_for({"chat": route_for(referee, "openai")}) as client:
        agent = agent_on(client, tools=[weather, other])
        forced = {"mode": "required", "required_function_name": "weather"}
        await run(agent, "Hi", options={"tool_choice": forced, "allow_multiple_tool_calls": False})
        allowed = {"mode": "auto", "allowed_tools": ["other"]}
        referee.script(Reply('{"n": 1}'))
        reply = await run(agent, "Hi", options={"tool_choice": allowed, "response_format": schema})
    first, second = (request.body for request in referee.requests)
    assert first["tool_choice"]["function"]["name"] == "weather"
    assert first["parallel_tool_calls"] is False
    assert [tool["function"]["name"] for tool in second["tools"]] == ["other"]
    assert (reply.value, second["response_format"]["type"]) == ({"n": 1}, "json_schema")


async def test_closing_a_stream_stops_the_model_call():
    route = Endless()

    async with agent_on(client_for({"a": route})).run("Hi", stream=True) as updates:
        async for _ in updates:
            break
    assert await asyncio.to_thread(route.stopped.wait, 10)


async def test_another_clients_hosted_tool_is_kept_as_text(client, referee):
    search = af.Content.from_mcp_server_tool_call("c", "search", arguments={"query": "fjords"})
    earlier = [af.Message("user", ["Search"]), af.Message("assistant", [search])]
    await RoutingHistoryProvider(client).save_messages("s", earlier)
    await run(agent_on(client), "Well?")
    assert "fjords" in sent(referee.requests[-1])
