import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain.agents.structured_output import (
    ProviderStrategy,
    StructuredOutputValidationError,
    ToolStrategy,
)
from langchain_core import exceptions
from langchain_core.load import dumps, loads
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, trim_messages
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from typing_extensions import TypedDict

import routing_client
from routing_client import InvalidInputError, Message, RetryPolicy, RouteChoice, ToolCallPart
from routing_client.integrations.langchain import RoutingChatModel
from tests.bots import Bot, client_for
from tests.client.integrations.drivers.routes import (
    OSLO,
    PNG,
    PNG_BASE64,
    City,
    Endless,
    claude_and_gpt,
    dialects,
    guard,
    sent,
    thoughts,
    weather,
)
from tests.referee import Reply
from tests.routes import route_for

MOVED = {"configurable": {"thread_id": "moved"}}


class Place(TypedDict):
    name: str
    population: int


@pytest.fixture
def client(referee):
    client = claude_and_gpt(referee, responders=[guard()])
    with client.sync:
        client.sync.set_active_route("moved", "gpt")
        yield client


@pytest.fixture
def model(client):
    return RoutingChatModel(client)


def merged(chunks):
    first, *rest = chunks
    return sum(rest, first)


async def test_every_way_of_calling_finds_the_thread(model, client, referee):
    chain = ChatPromptTemplate([("user", "{text}")]) | model.bind_tools([weather])
    for runnable, given in ((model, "Hi"), (chain, {"text": "Hi"})):
        runnable.invoke(given, MOVED)
        runnable.batch([given], MOVED)
        list(runnable.stream(given, MOVED))
        await runnable.ainvoke(given, MOVED)
        assert [chunk async for chunk in runnable.astream(given, MOVED)]
    await client.aclose()

    assert dialects(referee) == ["responses"] * 10


def test_a_bound_session_and_a_named_route_win(client, model, referee):
    RoutingChatModel(client, "other").invoke("Hi", MOVED)
    model.bind(session_id="moved").invoke("Hi")
    model.invoke("Hi", MOVED, model="claude")

    assert dialects(referee) == ["anthropic", "responses", "anthropic"]


def test_a_call_without_a_session_stores_nothing(client, model):
    assert model.invoke("Hi").response_metadata["decided_by"] == "default"
    assert [session.id for session in client.sync.list_sessions()] == ["moved"]


@pytest.mark.parametrize("node", ["tools", "actions"])
def test_what_a_tool_asks_is_outside_the_session(client, model, referee, node):
    client.sync.set_active_route("own", "gpt")

    def research() -> str:
        """Ask others."""
        create_agent(model).invoke({"messages": ["Nested"]})
        model.invoke("Direct")
        create_agent(model).invoke({"messages": ["Own"]}, {"configurable": {"thread_id": "own"}})
        model.invoke("Own", {"configurable": {"thread_id": "own"}})
        return "done"

    graph = StateGraph(MessagesState).add_node(node, ToolNode([research])).add_edge(START, node)
    call = AIMessage("", tool_calls=[{"id": "1", "name": "research", "args": {}}])
    graph.compile().invoke({"messages": [call]}, MOVED)

    assert dialects(referee) == ["anthropic", "anthropic", "responses", "responses"]
    assert client.sync.get_usage("moved") == []


def test_a_subgraph_shares_the_session(model, referee):
    graph = StateGraph(MessagesState).add_node("expert", create_agent(model))

    graph.add_edge(START, "expert").compile().invoke({"messages": ["Hi"]}, MOVED)

    assert dialects(referee) == ["responses"]


@pytest.mark.filterwarnings("ignore::langchain_core._api.LangChainBetaWarning")
@pytest.mark.parametrize("version", ["v0", "v1"])
@pytest.mark.parametrize("way", ["invoke", "stream", "events"])
def test_a_signature_survives_merging_and_serialisation(client, referee, version, way):
    model = RoutingChatModel(client, output_version=version).bind_tools([weather])
    referee.script(Reply("Let me look.", [("weather", {"city": "Oslo"})], "I should ask."))
    asking = {
        "invoke": lambda: model.invoke("Hi"),
        "stream": lambda: merged(model.stream("Hi")),
        "events": lambda: model.stream_events("Hi", version="v3").output,
    }[way]()
    result = ToolMessage("Sunny", tool_call_id=asking.tool_calls[0]["id"])

    model.invoke(["Hi", loads(dumps(asking), allowed_objects="messages"), result])

    assert dialects(referee) == ["anthropic"] * 2
    assert thoughts(referee.requests[1]) == ["I should ask."]
    assert asking.response_metadata["route"] == "claude"
    blocks = {block["type"]: block for block in asking.content_blocks}
    assert blocks["reasoning"]["reasoning"] == "I should ask."
    assert asking.text == "Let me look."


def test_another_models_history_and_an_edit_are_sent_as_they_read(model, referee):
    referee.script(Reply("Original", reasoning="Hm"))
    edited = model.invoke("Hi").model_copy(update={"content": "Edited"})
    foreign = AIMessage([{"type": "thinking", "thinking": "Secret", "signature": "x"}, "Foreign"])

    model.invoke(["Hi", edited, "And?", foreign, "Go on"])

    assert dialects(referee) == ["anthropic"] * 2
    words = ("Original", "Secret", "Edited", "Foreign")
    assert [word for word in words if word in sent(referee.requests[1])] == ["Edited", "Foreign"]


def test_the_envelope_stays_behind_when_a_stock_model_takes_over(model, referee):
    stock = ChatOpenAI(model="gpt-4.1", base_url=referee.url("openai"), api_key="referee-key")
    referee.script(Reply("Hello", reasoning="Hm"))

    stock.invoke(["Hi", model.invoke("Hi"), "Go on"])

    assert referee.requests[1].body["messages"][1] == {"role": "assistant", "content": "Hello"}


def test_a_calls_options_win_over_the_models(referee, caplog):
    with (client := client_for({"gpt": route_for(referee, "openai")})).sync:
        model = RoutingChatModel(
            client, temperature=1, stop_sequences=["END"], extra_body={"seed": 1}, api_key="hunter2"
        )
        model.invoke("Hi", temperature=0)

    body = referee.requests[0].body
    assert (body["temperature"], body["stop"], body["seed"]) == (0, ["END"], 1)
    assert "Left out 'api_key'" in caplog.text
    assert "hunter2" not in caplog.text + repr(model) + dumps(model) + sent(referee.requests[0])


def test_a_malformed_call_is_an_invalid_tool_call_and_goes_back():
    call = ToolCallPart(id="1", name="weather", raw_arguments="Oslo")
    bot = Bot(Message.assistant(call, state=1))
    model = RoutingChatModel(client_for({"bot": bot}))

    asking = model.invoke("Hi")
    model.invoke(["Hi", asking, ToolMessage("Bad", tool_call_id="1", status="error")])

    assert (asking.tool_calls, asking.invalid_tool_calls[0]["args"]) == ([], "Oslo")
    assert bot.seen[1][1].tool_calls == [call]
    assert bot.seen[1][2].tool_results[0].is_error


@pytest.mark.parametrize(
    "block",
    [
        {"type": "image", "base64": PNG_BASE64, "mime_type": "image/png"},
        {"type": "image", "source_type": "base64", "data": PNG_BASE64, "mime_type": "image/png"},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG_BASE64}"}},
        {"type": "image_url", "image_url": f"data:image/png;base64,{PNG_BASE64}"},
        {
            "type": "image",
            "source": {"type": "base64", "media_type": "image/png", "data": PNG_BASE64},
        },
        {"type": "file", "file": {"file_data": f"data:image/png;base64,{PNG_BASE64}"}},
    ],
)
def test_each_spelling_of_an_attachment_is_read(block):
    bot = Bot()

    RoutingChatModel(client_for({"bot": bot})).invoke([HumanMessage([block])])

    assert [(part.media_type, part.data) for part in bot.seen[0][0].parts] == [("image/png", PNG)]


@pytest.mark.parametrize(
    "block", [{"type": "hologram"}, {"type": "image", "base64": "A", "mime_type": "image/png"}]
)
def test_an_unreadable_block_is_named(model, block):
    with pytest.raises(InvalidInputError, match=f"block of type '{block['type']}'"):
        model.invoke([HumanMessage([block])])


@pytest.mark.parametrize("method", ["json_schema", "json_mode", "function_calling"])
@pytest.mark.parametrize(
    "schema", [City, Place, City.model_json_schema(), convert_to_openai_tool(City)]
)
def test_structured_output_by_each_method(model, referee, schema, method):
    call = Reply(calls=[(getattr(schema, "__name__", "City"), OSLO.model_dump())])
    referee.script(*[call if method == "function_calling" else Reply(OSLO.model_dump_json())] * 2)
    structured = model.with_structured_output(schema, method=method)

    values = [structured.invoke("A city?"), list(structured.stream("A city?"))[-1]]

    assert values == [OSLO if schema is City else OSLO.model_dump()] * 2
    assert dialects(referee) == ["anthropic"] * 2
    assert "population" in sent(referee.requests[0])


def test_json_mode_needs_no_schema(model, referee):
    referee.script(Reply('```json\n{"a": 1}\n```'))

    assert model.with_structured_output(method="json_mode").invoke("Hi", MOVED) == {"a": 1}
    assert referee.requests[0].body["text"]["format"]["schema"]["type"] == "object"


def test_include_raw_reports_a_malformed_answer(model, referee):
    referee.script(Reply('{"name": "Oslo"}'))

    result = model.with_structured_output(City, include_raw=True).invoke("A city?")

    assert (result["raw"].text, result["parsed"]) == ('{"name": "Oslo"}', None)
    assert isinstance(result["parsing_error"], exceptions.OutputParserException)


@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
@pytest.mark.parametrize(("text", "answer"), [("A weapon", "Not that"), ("Your hours?", "Nine")])
def test_a_responders_text_is_not_a_parsing_error(model, referee, method, text, answer):
    structured = model.with_structured_output(City, method=method)

    for call in (structured.invoke, lambda text: list(structured.stream(text))):
        with pytest.raises(exceptions.ModelRefusalError, match=answer):
            call(text)

    assert referee.requests == []


def test_a_structured_agents_thread_goes_on_once_its_refusal_is_added(model, referee):
    agent = create_agent(model, response_format=City, checkpointer=InMemorySaver())
    with pytest.raises(StructuredOutputValidationError) as caught:
        agent.invoke({"messages": ["A weapon"]}, MOVED)
    referee.script(Reply(OSLO.model_dump_json()))

    state = agent.invoke({"messages": [caught.value.ai_message, "A city?"]}, MOVED)

    assert state["structured_response"] == OSLO
    assert "weapon" not in sent(referee.requests[0])


@pytest.mark.parametrize("mode", ["values", "messages"])
@pytest.mark.parametrize("strategy", [ProviderStrategy, ToolStrategy])
def test_a_thread_goes_on_without_the_replies_that_it_dropped(referee, tmp_path, strategy, mode):
    saver = InMemorySaver()

    def say(text):  # Each time after a restart.
        client = claude_and_gpt(referee, responders=[guard()], history=f"sqlite:///{tmp_path}/h")
        model = RoutingChatModel(client)
        agent = create_agent(model, response_format=strategy(City), checkpointer=saver)
        with client.sync:
            list(agent.stream({"messages": [text]}, MOVED, stream_mode=mode))
            assert "A weapon" not in str(client.sync.export_session("moved"))
        return agent.get_state(MOVED).values["structured_response"]

    for text in ("A weapon", "Your hours?", "A weapon"):
        with pytest.raises((StructuredOutputValidationError, exceptions.ModelRefusalError)):
            say(text)
    call = Reply(calls=[("City", OSLO.model_dump())], reasoning="Hm")
    answer = call if strategy is ToolStrategy else Reply(OSLO.model_dump_json(), reasoning="Hm")
    referee.script(answer, answer)

    assert [say("A city?"), say("Again")] == [OSLO, OSLO]
    assert dialects(referee) == ["anthropic"] * 2
    for request in map(sent, referee.requests):
        assert "weapon" not in request and request.count("Nine to five.") == 1


def test_a_tool_may_return_blocks_of_its_own(model, referee):
    def search() -> list:
        """Search."""
        return [{"type": "json", "json": {"city": "Zürich"}}, {"type": "text", "text": "One hit"}]

    referee.script(Reply(calls=[("search", {})]))
    create_agent(model, [search]).invoke({"messages": ["Search"]})

    result = str(referee.requests[1].body["messages"][-1])
    assert '{"city": "Zürich"}' in result and "One hit" in result


def test_tokens_are_counted_without_a_tokenizer(model):
    messages = [HumanMessage("word " * 80), HumanMessage("Hi")]

    assert trim_messages(messages, token_counter=model, max_tokens=50) == messages[1:]
    assert 80 <= model.get_num_tokens("word " * 80) <= 120
    assert model.get_num_tokens_from_messages([], tools=[weather]) > 0


def test_settings_that_came_from_chat_openai_need_no_warning(client, referee, caplog):
    model = RoutingChatModel(client, reasoning={"effort": "low"}, store=False, user="ada")
    referee.script(Reply(OSLO.model_dump_json()))

    model.with_structured_output(City).invoke("A city?")

    assert referee.requests[0].body["output_config"]["effort"] == "low"
    assert "Left out" not in caplog.text


def test_a_model_that_cannot_be_forced_is_reminded_to_call(model, referee):
    referee.script(Reply("It is Oslo."), Reply(calls=[("City", OSLO.model_dump())], reasoning="Hm"))
    agent = create_agent(model, [weather], response_format=ToolStrategy(City))

    state = agent.invoke({"messages": ["A city?"]})

    assert state["structured_response"] == OSLO
    assert dialects(referee) == ["anthropic"] * 2
    assert "by calling one of the tools" in sent(referee.requests[1])
    assert state["messages"][1].usage_metadata["input_tokens"] == 200

    referee.script(Reply(calls=[("City", OSLO.model_dump())]))
    assert agent.invoke({"messages": [*state["messages"], "Again"]})["structured_response"] == OSLO


def test_a_model_that_never_calls_does_not_keep_an_agent_looping(model, referee):
    with pytest.raises(exceptions.ModelRefusalError, match="A tool call was required"):
        create_agent(model, response_format=ToolStrategy(City)).invoke({"messages": ["A city?"]})

    assert len(referee.requests) == 2


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.invoke("Hi", previous_response_id="resp_1"),
        lambda model: model.bind(conversation="conv_1").invoke("Hi"),
        lambda model: RoutingChatModel(model.client, use_previous_response_id=True),
        lambda model: model.invoke([HumanMessage([{"type": "file", "file_id": "file-1"}])]),
    ],
)
def test_whatever_a_provider_keeps_is_refused(model, call):
    with pytest.raises(routing_client.ServiceManagedHistoryError):
        call(model)


@pytest.mark.parametrize(
    ("ours", "theirs", "retryable"),
    [
        (routing_client.OverloadedError, exceptions.ModelAPIError, True),
        (routing_client.ProviderTimeoutError, exceptions.ModelTimeoutError, True),
        (routing_client.ProviderConnectionError, exceptions.ModelConnectionError, True),
        (routing_client.QuotaExceededError, exceptions.ModelPermissionDeniedError, False),
        (routing_client.AuthenticationError, exceptions.ModelAuthenticationError, False),
        (routing_client.ContextOverflowError, exceptions.ContextOverflowError, False),
        (routing_client.BadRequestError, exceptions.ModelInvalidRequestError, False),
    ],
)
def test_failures_have_the_frameworks_types(ours, theirs, retryable):
    client = client_for({"bot": Bot(ours("No"))}, retry=RetryPolicy(retries=0))

    with pytest.raises(theirs) as caught:
        RoutingChatModel(client).invoke("Hi")

    assert caught.value.is_retryable == retryable
    assert isinstance(caught.value, ours)


def test_a_stream_is_live_and_closing_it_stops_the_turn():
    route = Endless()
    chunks = RoutingChatModel(client_for({"slow": route})).stream("Hi")

    assert next(chunks).text == "First"
    chunks.close()

    assert route.stopped.wait(10)


def test_a_middlewares_summary_does_not_decide_the_route():
    def router(request):
        return RouteChoice("b", sticky=True) if len(request.messages[-1].text) > 100 else None

    client = client_for({"a": Bot(), "b": (other := Bot())}, router=router)
    model = RoutingChatModel(client)
    summaries = SummarizationMiddleware(model, trigger=("messages", 3), keep=("messages", 1))
    agent = create_agent(model, middleware=[summaries], checkpointer=InMemorySaver())
    for text in ("One", "Two"):
        state = agent.invoke({"messages": [text]}, {"configurable": {"thread_id": "s"}})

    assert state["messages"][0].additional_kwargs["lc_source"] == "summarization"
    assert (client.sync.get_active_route("s"), len(other.seen)) == ("a", 1)
