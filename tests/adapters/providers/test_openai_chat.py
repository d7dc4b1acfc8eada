import pytest

from routing_adapters.errors import UnsupportedInputError
from routing_adapters.protocol import OutputSchema
from routing_client import RoutePersistingRoutingChatClient
from routing_history.messages import MediaPart, Message, ToolCallPart
from tests.adapters.calls import LOOKUP, ask, each_mode, reported, results_for, sse
from tests.referee import Reply
from tests.routes import route_for

OUTPUT = OutputSchema("Query", LOOKUP.parameters)
GPT_MODELS = (
    *("gpt-4o", "gpt-4.1", "o3", "o4-mini", "gpt-5", "gpt-5-mini", "gpt-5-chat-latest", "gpt-5.1"),
    *("gpt-5.1-codex", "gpt-5.2", "gpt-5.2-chat-latest", "gpt-5.4-mini", "gpt-5.5", "gpt-5.6-sol"),
    *("gpt-6-luna", "gpt-6.1-terra"),
)


def answer(streamed, finish_reason="stop", **message):
    choice = {"finish_reason": finish_reason, "delta" if streamed else "message": message}
    return Reply(body=sse({"choices": [choice]}) if streamed else {"choices": [choice]})


@pytest.mark.parametrize("dialect", ["openai", "responses"])
@pytest.mark.parametrize("model", GPT_MODELS)
async def test_every_option_is_accepted_on_every_model(referee, dialect, model):
    adapter = route_for(referee, dialect, model)
    options = {"temperature": 0.2, "top_p": 0.5, "max_tokens": 1, "stop": list("abcde")}
    for effort in (None, "none", "minimal", "max"):
        for tools in ((), [LOOKUP]):
            completion = await ask(
                adapter, tools=tools, tool_choice="lookup", reasoning_effort=effort, **options
            )
            sent = referee.requests[-1].body
            assert ("temperature" in sent) != ("temperature" in reported(completion))
            assert "stop" in reported(completion)


@pytest.mark.parametrize(
    ("model", "asked", "effort", "limit"),
    [
        ("gpt-4.1", "none", None, 1),
        ("gpt-4.1", "high", None, 1),
        ("gpt-5-mini", "none", "minimal", 16),
        ("gpt-5.1", "none", "none", 16),
        ("gpt-5.1", "minimal", "low", 16),
        ("gpt-5.1", "max", "high", 16),
        ("gpt-5.6-sol", "max", "xhigh", 16),
        ("o3", "none", "low", 2048),
    ],
)
async def test_the_nearest_effort_and_the_least_limit(referee, model, asked, effort, limit):
    await ask(route_for(referee, "openai", model), reasoning_effort=asked, max_tokens=1)
    sent = referee.requests[-1].body
    assert (sent.get("reasoning_effort"), sent["max_completion_tokens"]) == (effort, limit)


async def test_options_that_a_model_takes_are_sent_as_given(referee):
    options = {"temperature": 0, "top_p": 0.5, "stop": ["x"], "parallel_tool_calls": False}
    adapter = route_for(referee, "openai", "llama3.2:1b")
    completion = await ask(adapter, tools=[LOOKUP], max_tokens=9, **options)
    assert referee.requests[-1].body.items() >= (options | {"max_tokens": 9}).items()
    assert not completion.changes


async def test_tools_turn_reasoning_off_where_chat_refuses_both(referee):
    completion = await ask(route_for(referee, "openai", "gpt-5.6-sol"), tools=[LOOKUP])
    assert referee.requests[-1].body["reasoning_effort"] == "none"
    assert "Responses" in reported(completion)
    with pytest.raises(UnsupportedInputError, match="OpenAIResponsesAdapter"):
        await ask(route_for(referee, "openai", "gpt-6-astra"), tools=[LOOKUP])


async def test_a_model_without_structured_output_says_so(referee):
    with pytest.raises(UnsupportedInputError, match="structured output"):
        await ask(route_for(referee, "openai", "o1-mini"), output=OUTPUT)
    assert referee.requests == []


@each_mode
@pytest.mark.parametrize(
    ("finish_reason", "message", "expected"),
    [
        ("length", {"content": "No"}, "length"),
        ("content_filter", {"content": "No"}, "content_filter"),
        ("stop", {"content": None, "refusal": "No"}, "content_filter"),
    ],
)
async def test_limits_and_refusals_do_not_raise(
    referee, streamed, finish_reason, message, expected
):
    referee.script(answer(streamed, finish_reason, **message))
    completion = await ask(route_for(referee, "openai"), streamed=streamed)
    assert (completion.message.text, completion.finish_reason) == ("No", expected)
    assert completion.usage.cost is None


@each_mode
@pytest.mark.parametrize("place", [{}, {"index": 0}])
async def test_calls_without_ids_or_distinct_indexes_stay_apart(referee, streamed, place):
    calls = [{**place, "function": {"name": "f", "arguments": a}} for a in ('{"n":1}', {"n": 2})]
    referee.script(answer(streamed, tool_calls=calls))
    completion = await ask(route_for(referee, "openai"), streamed=streamed)
    first, second = completion.message.tool_calls
    assert (first.arguments, second.arguments) == ({"n": 1}, {"n": 2})
    assert len({first.id, second.id} - {""}) == 2
    assert completion.finish_reason == "tool_calls"


@each_mode
@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
async def test_reasoning_and_signatures_go_back_in_their_own_fields(referee, streamed, field):
    signed = {"google": {"thought_signature": "c2ln"}}
    call = {"id": "c1", "function": {"name": "f", "arguments": "{}"}, "extra_content": signed}
    details = [{"type": "reasoning.encrypted", "data": "abc"}]
    referee.script(answer(streamed, tool_calls=[call], reasoning_details=details, **{field: "hm"}))
    adapter = route_for(referee, "openai", "qwen3")
    message = (await ask(adapter, streamed=streamed)).message
    await ask(adapter, Message.user("Hi"), message, *results_for(message))
    assert referee.requests[-1].body["messages"][1] == {
        "role": "assistant",
        "content": None,
        "tool_calls": [call | {"type": "function"}],
        "reasoning_details": details,
        field: "hm",
    }


async def test_a_server_that_ignores_stream_still_answers(referee):
    referee.script(answer(False, content="Whole"))
    assert (await ask(route_for(referee, "openai"), streamed=True)).message.text == "Whole"


@each_mode
@pytest.mark.parametrize(
    ("dialect", "model"),
    [
        ("deepseek", "deepseek-v4-pro"),
        ("deepseek", "deepseek-reasoner"),
        ("mistral", "mistral-large-latest"),
        ("openai", "o1-mini"),
    ],
)
async def test_a_foreign_history_continues_on_a_fussy_server(referee, dialect, model, streamed):
    adapter = route_for(referee, "openai", model, base_url=referee.url(dialect))
    pdf = MediaPart(media_type="application/pdf", data=b"%PDF-1.7")
    call = ToolCallPart(id="toolu_01A", name="lookup")
    step = [Message.assistant(call), Message.tool(call.id, "42")]
    history = [Message.user("Read", pdf, name="ada"), *step, Message.user("Again"), *step]
    options = {"max_tokens": 50, "tool_choice": "required", "reasoning_effort": "low"}
    async with RoutePersistingRoutingChatClient({"r": adapter}, instructions="Hi.") as client:
        await client.add_messages("s", history)
        call = {"session_id": "s", "tools": [LOOKUP], "options": options}
        if streamed:
            *_, last = [update async for update in client.get_streaming_response("Go", **call)]
        reply = last.response if streamed else await client.get_response("Go", **call)
    assert reply.text == "ok"


async def test_deepseek_is_asked_for_json_in_the_instructions(referee):
    adapter = route_for(referee, "openai", "deepseek-v4-pro", base_url=referee.url("deepseek"))
    await ask(adapter, output=OUTPUT, system="Be brief.", reasoning_effort="none")
    sent = referee.requests[-1].body
    assert sent["response_format"] == {"type": "json_object"}
    assert sent["thinking"] == {"type": "disabled"}
    assert sent["messages"][0]["content"].startswith("Be brief.\n\nAnswer with JSON")
