import agents
import pytest
from agents import Agent, ModelSettings, RunConfig, Runner, function_tool
from agents.extensions.handoff_filters import remove_all_tools
from openai import AsyncOpenAI
from pydantic import BaseModel

from routing_client import (
    AuthenticationError,
    Completion,
    InvalidInputError,
    Message,
    RouteChoice,
    ServiceManagedHistoryError,
    Verdict,
)
from routing_client.integrations.openai_agents import RoutingModel, RoutingSession
from tests.bots import Bot, calling, client_for, texts
from tests.client.integrations.drivers.routes import (
    City,
    claude_and_gpt,
    guard,
    sent,
    weather,
)
from tests.client.integrations.drivers.storing import OpenAIAgents
from tests.referee import Reply

OSLO, ROME = ("weather", {"city": "Oslo"}), ("weather", {"city": "Rome"})
OSLO_CITY = City(name="Oslo", population=7)


@pytest.fixture
async def client(referee):
    async with claude_and_gpt(referee) as client:
        yield client


@pytest.fixture(params=["whole", "streamed"])
def driver(request):
    return OpenAIAgents(stream=request.param == "streamed")


def agent_on(client, name="assistant", **settings):
    settings.setdefault("tools", [function_tool(weather)])
    return Agent(name=name, model=RoutingModel(client, "s"), **settings)


async def roles(client):
    return [message.role for message in await client.get_messages("s")]


def test_run_sync_with_a_list_as_history(referee):
    referee.script(Reply(calls=[OSLO], reasoning="Ask."), Reply(reasoning="Tell."))
    client = claude_and_gpt(referee)
    first = Runner.run_sync(agent_on(client), "Weather?")
    again = [*first.to_input_list(), {"role": "user", "content": "Thanks"}]
    assert Runner.run_sync(agent_on(client), again).final_output == "ok"
    assert sent(referee.requests[-1]).count('"signature"') == 2
    assert str(again).count("signature") == 2


async def test_stream_events_follow_the_responses_api(client, referee):
    referee.script(Reply("Looking.", calls=[OSLO], reasoning="Ask."))
    result = Runner.run_streamed(agent_on(client), "Weather?")
    events = [event async for event in result.stream_events()]
    raw = [event.data for event in events if event.type == "raw_response_event"]
    first = raw[: [event.type for event in raw].index("response.completed") + 1]
    assert [event.sequence_number for event in first] == list(range(len(first)))
    for stage in ("added", "done"):
        items = [e for e in first if e.type == f"response.output_item.{stage}"]
        assert [(e.output_index, e.item.type) for e in items] == list(
            enumerate(["reasoning", "message", "function_call"])
        )
    assert "".join(e.delta for e in first if e.type.endswith("summary_text.delta")) == "Ask."
    assert first[-1].response.metadata["route"] == "claude"
    names = [event.name for event in events if event.type == "run_item_stream_event"]
    assert (names.count("tool_called"), names.count("reasoning_item_created")) == (1, 1)


@pytest.mark.parametrize("history", ["whole", "without tools", "nested"])
@pytest.mark.parametrize("route", ["claude", "gpt"])
async def test_handoffs(driver, client, referee, history, route):
    await client.set_active_route("s", route)
    handoff = agents.handoff(
        agent_on(client, "expert", instructions="You are the expert."),
        input_filter=remove_all_tools if history == "without tools" else None,
        nest_handoff_history=history == "nested",
    )
    calls = [("transfer_to_expert", {}), OSLO]
    referee.script(Reply("Passing on.", calls=calls, reasoning="Private."))
    triage = agent_on(client, handoffs=[handoff])
    outcome = await driver.run_agent(triage, "Help", session=RoutingSession(client, "s"))
    assert outcome.result.last_agent.name == "expert"
    assert "Passing on." in sent(referee.requests[-1])
    assert not any("routing_client" in sent(request) for request in referee.requests)
    assert referee.requests[-1].ok
    stored = (await client.get_messages("s"))[1]
    assert stored.origin.route == route
    if history == "without tools":  # The SDK filters what it stores, too.
        assert await roles(client) == ["user", "assistant", "assistant"]
        assert "Private." not in sent(referee.requests[-1])
    else:
        assert await roles(client) == ["user", "assistant", "tool", "tool", "assistant"]
        assert stored.parts[0].opaque


async def test_an_approval_survives_the_run_states_serialisation(driver, client, referee):
    @function_tool(needs_approval=True)
    def pay() -> str:
        return "paid"

    agent = agent_on(client, tools=[pay, function_tool(weather)])
    session = RoutingSession(client, "s")
    referee.script(Reply("One moment.", calls=[("pay", {}), OSLO], reasoning="Pay."))
    paused = (await driver.run_agent(agent, "Pay", session=session)).result
    state = await agents.RunState.from_string(agent, paused.to_state().to_string())
    state.approve(state.get_interruptions()[0])
    await driver.run_agent(agent, state, session=session)
    await driver.run_agent(agent, "Thanks", session=session)
    assert [sent(request).count('"signature"') for request in referee.requests] == [0, 1, 1]
    assert await roles(client) == [
        "user",
        "assistant",
        "tool",
        "tool",
        "assistant",
        "user",
        "assistant",
    ]


@pytest.mark.parametrize("stock", [agents.OpenAIChatCompletionsModel, agents.OpenAIResponsesModel])
async def test_a_stock_model_continues_our_log_and_we_continue_it(client, referee, stock):
    session = RoutingSession(client, "s")
    await client.add_messages("s", Message.user("Hello.", name="Ada"))
    referee.script(Reply(calls=[OSLO], reasoning="Private."), Reply("Sunny.", reasoning="Private."))
    await Runner.run(agent_on(client), "Weather?", session=session)
    async with AsyncOpenAI(api_key="key", base_url=referee.url("openai")) as openai:
        referee.script(Reply(calls=[ROME]))
        config = RunConfig(
            model=stock("gpt-4.1", openai), model_settings=ModelSettings(store=False)
        )
        await Runner.run(agent_on(client), "And Rome?", session=session, run_config=config)
    request = sent(referee.requests[-1])
    assert "Sunny in Oslo" in request
    assert not any(word in request for word in ("Private.", "routing_client"))
    await Runner.run(agent_on(client), "Thanks", session=session)
    assert "Sunny in Rome" in sent(referee.requests[-1])
    assert all(request.ok for request in referee.requests)


async def test_a_nested_agent_does_not_inherit_the_session(driver):
    outer, inner = Bot(calling(("expert", {"input": "Think"})), "Done."), Bot("Thought.")
    client = client_for({"default": inner, "chosen": outer})
    await client.set_active_route("s", "chosen")
    expert = Agent(name="expert", model=RoutingModel(client, None))
    agent = agent_on(client, tools=[expert.as_tool("expert", "Thinks.")])
    await driver.run_agent(agent, "Go", session=RoutingSession(client, "s"))
    assert inner.last_texts == ["Think"]
    assert texts(await client.get_messages("s")) == ["Go", "", "Thought.", "Done."]


async def test_a_nested_agent_with_its_own_run_config_escapes_the_runs_model():
    outer, inner = Bot(calling(("expert", {"input": "Think"})), "Done."), Bot("Thought.")
    client = client_for({"default": inner, "chosen": outer})
    await client.set_active_route("s", "chosen")
    unbound = RunConfig(model=RoutingModel(client, None))
    tool = Agent(name="expert").as_tool("expert", "Thinks.", run_config=unbound)
    bound = RunConfig(model=RoutingModel(client, "s"))
    await Runner.run(Agent(name="outer", tools=[tool]), "Go", run_config=bound)
    assert inner.last_texts == ["Think"]


@pytest.mark.parametrize(
    "input", ["Hi", [{"role": "system", "content": "Mind."}, {"role": "user", "content": "Hi"}]]
)
async def test_a_run_that_is_tried_again_stores_and_sends_its_input_once(
    driver, client, referee, input
):
    referee.script(*[Reply("Bad key", status=401)] * 2, Reply(reasoning="At last."))
    for _ in range(2):
        with pytest.raises(AuthenticationError):
            await driver.run(client, input)
    await driver.run(client, input)
    await driver.run(client, "Thanks")
    assert texts(await client.get_messages("s")).count("Hi") == 1
    assert [sent(request).count('"Hi"') for request in referee.requests] == [1] * 4


async def test_an_exchange_that_is_added_twice_is_stored_twice():
    client = client_for({"bot": Bot()}, responders=[guard()])
    exchange = (await Runner.run(agent_on(client), "Your hours?")).to_input_list()
    for _ in range(2):
        await RoutingSession(client, "s").add_items(exchange)
    assert texts(await client.get_messages("s")) == ["Your hours?", "Nine to five."] * 2


async def test_pop_item_is_a_recorded_retraction(client, referee):
    referee.script(
        Reply("Looking.", calls=[OSLO, ROME], reasoning="Ask."), Reply("Sunny.", reasoning="Tell.")
    )
    session = RoutingSession(client, "s")
    await Runner.run(agent_on(client), "Weather?", session=session)
    items = await session.get_items()
    assert len(items) == 7
    assert await session.get_items(limit=2) == items[-2:]
    assert await session.get_items(limit=0) == []
    for left in reversed(range(7)):
        popped = await session.pop_item()
        assert popped.get("call_id") == items[left].get("call_id")
        assert len(await session.get_items()) == left
    assert await session.pop_item() is None
    assert "Sunny." in str(await client.export_session("s"))


async def test_a_limit_that_splits_a_tool_round_still_gives_a_valid_request(client, referee):
    referee.script(Reply("Looking.", calls=[OSLO, ROME], reasoning="Ask."))
    await Runner.run(agent_on(client), "Weather?", session=RoutingSession(client, "s"))
    for limit in range(1, 6):
        await client.fork_session("s", str(limit))
        settings = agents.SessionSettings(limit=limit)
        session = RoutingSession(client, str(limit), session_settings=settings)
        await Runner.run(agent_on(client), "Thanks", session=session)
        assert "Weather?" not in sent(referee.requests[-1])
    assert all(request.ok for request in referee.requests)


async def test_clearing_keeps_the_applications_route_and_frees_the_routers():
    client = client_for({"a": Bot(), "b": Bot()}, router=lambda _: RouteChoice("b", sticky=True))
    await client.set_active_route("pinned", "b")
    for session_id, route in (("pinned", "b"), ("routed", "a")):
        await OpenAIAgents().run(client, "Hi", session_id)
        await RoutingSession(client, session_id).clear_session()
        assert await client.get_messages(session_id) == []
        assert await client.get_active_route(session_id) == route
    await RoutingSession(client, "never used").clear_session()
    assert await client.get_session("never used") is None


@pytest.mark.parametrize(
    "arguments",
    [
        {"previous_response_id": "resp_1"},
        {"conversation_id": "conv_1"},
        {"auto_previous_response_id": True},
        {"run_config": RunConfig(model_settings=ModelSettings(extra_args={"conversation": "c"}))},
        {"input": [{"type": "item_reference", "id": "msg_1"}]},
        {"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "file_1"}]}]},
        {"input": [{"role": "user", "content": [{"type": "input_image", "file_id": "file_1"}]}]},
    ],
)
async def test_links_to_stored_history_are_refused(driver, client, referee, arguments):
    referee.script(Reply(calls=[OSLO]))
    with pytest.raises(ServiceManagedHistoryError):
        await driver.run_agent(agent_on(client), **{"input": "Hi"} | arguments)


@pytest.mark.parametrize(
    ("settings", "input", "cause"),
    [
        ({"tools": [agents.WebSearchTool()]}, "Hi", "web_search"),
        ({"prompt": {"id": "pmpt_1"}}, "Hi", "stored at OpenAI"),
        ({}, [{"role": "user"}], "'content' is missing"),
        ({}, [{"role": "narrator", "content": "Hi"}], "narrator"),
    ],
)
async def test_bad_input_names_its_cause(client, settings, input, cause):
    with pytest.raises(InvalidInputError, match=cause) as caught:
        await Runner.run(agent_on(client, **settings), input)
    assert isinstance(caught.value, agents.UserError)


async def test_a_curated_answer_in_place_of_an_output_type_is_a_refusal(driver):
    class Forecast(BaseModel):
        degrees: int

    class Declining:
        async def respond(self, request):
            return Verdict(Message.assistant("Ask the met office."))

    client = client_for({"a": Bot()}, responders=[Declining()])
    with pytest.raises(agents.ModelRefusalError, match="met office"):
        await driver.run(client, "Forecast?", output_type=Forecast)


async def test_a_session_goes_on_after_a_refusal_in_place_of_an_output_type(driver, referee):
    referee.script(Reply(OSLO_CITY.model_dump_json()))
    async with claude_and_gpt(referee, responders=[guard()]) as client:
        with pytest.raises(agents.ModelRefusalError, match="Not that"):
            await driver.run(client, "A weapon", output_type=City)
        assert (await driver.run(client, "A city?", output_type=City)).text == OSLO_CITY
        assert await roles(client) == ["user", "assistant"] * 2
    assert "weapon" not in sent(referee.requests[0])


async def test_the_sdks_own_session_goes_on_after_a_refusal_that_it_dropped(driver, referee):
    driver.our_store = False
    referee.script(*[Reply(OSLO_CITY.model_dump_json(), reasoning="Hm")] * 2)
    async with claude_and_gpt(referee, responders=[guard()]) as client:
        for _ in range(2):
            with pytest.raises(agents.ModelRefusalError, match="Not that"):
                await driver.run(client, "A weapon", output_type=City)
        for text in ("A city?", "Again"):
            assert (await driver.run(client, text, output_type=City)).text == OSLO_CITY
        assert await roles(client) == []
    assert not any("weapon" in sent(request) for request in referee.requests)


@pytest.mark.parametrize("our_store", [True, False])
async def test_a_handled_refusal_is_stored_once(driver, referee, our_store):
    handled = agents.RunErrorHandlerResult(OSLO_CITY, include_in_history=False)
    referee.script(Reply(OSLO_CITY.model_dump_json()))
    async with claude_and_gpt(referee, responders=[guard()]) as client:
        agent = agent_on(client, output_type=City)
        session = RoutingSession(client, "s") if our_store else agents.SQLiteSession("s")
        for text in ("A weapon", "A weapon", "A city?"):
            handlers = {"model_refusal": lambda _: handled}
            await driver.run_agent(agent, text, session=session, error_handlers=handlers)
        assert [item["role"] for item in await session.get_items()] == ["user", "assistant"] * 3
        assert len(await roles(client)) == (6 if our_store else 0)
    [request] = referee.requests
    assert "weapon" not in sent(request)


@pytest.mark.parametrize(
    ("reason", "error"),
    [("content_filter", agents.ModelRefusalError), ("length", agents.ModelBehaviorError)],
)
async def test_an_answer_that_never_began_raises_as_the_sdks_models_do(driver, reason, error):
    class Silent:
        async def complete(self, request):
            return Completion(Message.assistant(), reason)

    with pytest.raises(error):
        await driver.run(client_for({"a": Silent()}), "Hi")


async def test_another_models_hosted_tool_is_kept_as_text(client, referee):
    session = RoutingSession(client, "s")
    search = {"type": "web_search_call", "id": "ws_1", "action": {"query": "fjords"}}
    await session.add_items([{"role": "user", "content": "Search"}, search])
    await Runner.run(agent_on(client), "Well?", session=session)
    assert "fjords" in sent(referee.requests[-1])


async def test_the_sdks_retry_policy_reads_our_errors(driver, client, referee):
    retry = agents.ModelRetrySettings(
        max_retries=1, backoff={"initial_delay": 0}, policy=agents.retry_policies.http_status([429])
    )
    referee.script(Reply("Busy", status=429))
    outcome = await driver.run(client, "Hi", retry=retry, reasoning={"effort": "low"})
    assert outcome.text == "ok"
    assert referee.requests[-1].body["output_config"] == {"effort": "low"}
