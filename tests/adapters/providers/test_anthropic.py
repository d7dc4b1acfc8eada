import json

import pytest

from routing_adapters.errors import ContextOverflowError
from routing_adapters.protocol import OutputSchema, ToolDeclaration
from routing_history.messages import Message, ToolCallPart
from tests.adapters.calls import LOOKUP, ask, each_mode, reported, results_for, sse
from tests.referee import Reply
from tests.routes import route_for

HI, NEXT = Message.user("Hi"), Message.user("Next")
MANUAL = "claude-sonnet-4-5"
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"q": "x"}}
PAGE = {"type": "web_search_result", "title": "Oslo", "url": "u", "encrypted_content": "sealed"}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [PAGE]}
CALL = {"type": "tool_use", "id": "toolu_1", "name": "lookup", "input": {}}
TEXT = {"type": "text", "text": "So far"}


def answer(streamed, stop_reason, *blocks):
    usage = {"input_tokens": 10, "output_tokens": 2}
    if not streamed:
        return Reply(body={"content": blocks, "stop_reason": stop_reason, "usage": usage})
    events = [{"type": "message_start", "message": {"usage": usage}}]
    for index, block in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
    events.append({"type": "message_delta", "delta": {"stop_reason": stop_reason}})
    return Reply(body=sse(*events, {"type": "message_stop"}))


@pytest.mark.parametrize(
    "model",
    [
        *("claude-3-haiku-20240307", "claude-3-7-sonnet-latest", "claude-opus-4-20250514", MANUAL),
        *("claude-haiku-4-5", "claude-opus-4-6", "claude-opus-4-8", "claude-sonnet-5"),
        *("claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-5-5", "claude-fable-5-2", "qwen3"),
    ],
)
async def test_every_option_is_accepted_on_every_model(referee, model):
    adapter = route_for(referee, "anthropic", model)
    for effort in (None, "none", "minimal", "max"):
        for limit, choice in ((None, None), (1, "auto"), (1500, None), (10**6, "required")):
            options = {"reasoning_effort": effort, "max_tokens": limit, "tool_choice": choice}
            completion = await ask(adapter, tools=[LOOKUP], temperature=0.2, **options)
            assert "temperature" in reported(completion)


async def test_sampling_options_reach_a_compatible_server_once_its_profile_says_so(referee):
    plain = await ask(route_for(referee, "anthropic", "qwen3"), temperature=0, top_p=0.5)
    assert "supports_sampling" in reported(plain)
    assert not {"temperature", "top_p"} & referee.requests[-1].body.keys()

    adapter = route_for(
        referee,
        "anthropic",
        "qwen3",
        profile={"supports_sampling": True},
        extra_headers={"anthropic-version": "2023-06-01"},  # The referee takes them with this.
    )
    assert not (await ask(adapter, temperature=0, top_p=0.5)).changes
    sent = referee.requests[-1].body
    assert (sent["temperature"], sent["top_p"]) == (0, 0.5)


@pytest.mark.parametrize(
    ("model", "effort", "thinking", "level"),
    [
        (MANUAL, "low", "enabled", None),
        (MANUAL, "none", "disabled", None),
        ("claude-3-5-haiku-latest", "high", None, None),
        ("claude-opus-4-6", "xhigh", "adaptive", "high"),
        ("us.anthropic.claude-opus-4-8-v1:0", "xhigh", "adaptive", "xhigh"),
        ("claude-sonnet-5-5", "none", "between_tools", None),
        ("claude-opus-5-5", "none", "adaptive", "low"),
    ],
)
async def test_effort_in_each_generations_terms(referee, model, effort, thinking, level):
    await ask(route_for(referee, "anthropic", model), reasoning_effort=effort)
    sent = referee.requests[-1].body
    assert sent.get("thinking", {}).get("type") == thinking
    assert sent.get("output_config", {}).get("effort") == level


@pytest.mark.parametrize(
    "settings",
    [
        {"options": {"reasoning_effort": "low"}},
        {"extra_body": {"thinking": {"type": "enabled", "budget_tokens": 2000}}},
    ],
)
async def test_manual_thinking_waits_for_a_foreign_tool_loop_to_end(referee, settings):
    adapter = route_for(referee, "anthropic", MANUAL, **settings)
    loop = [HI, Message.assistant(ToolCallPart(id="c", name="lookup")), Message.tool("c", "42")]
    for history in (loop, [*loop, NEXT]):
        assert "tool loop" in reported(await ask(adapter, *history))
    assert not (await ask(adapter, *loop, Message.assistant("Done"), NEXT)).changes
    assert referee.requests[-1].body["thinking"]["type"] == "enabled"


async def test_manual_thinking_goes_on_in_its_own_tool_loop(referee):
    adapter = route_for(referee, "anthropic", MANUAL, options={"reasoning_effort": "low"})
    referee.script(Reply(reasoning="hmm", calls=[("lookup", {})]), Reply(calls=[("lookup", {})]))
    history = [HI]
    for _ in range(3):
        message = (await ask(adapter, *history)).message
        history += [message, *results_for(message)]
    assert [request.body["thinking"]["type"] for request in referee.requests] == ["enabled"] * 3


async def test_the_instructions_and_the_last_block_are_cached(referee):
    await ask(route_for(referee, "anthropic"), HI, Message.assistant("Yes"), NEXT, system="Hi.")
    sent = referee.requests[-1].body
    blocks = [*sent["system"], *(message["content"][-1] for message in sent["messages"])]
    assert ["cache_control" in block for block in blocks] == [True, False, False, True]


async def test_caching_can_be_lengthened_or_turned_off(referee):
    await ask(route_for(referee, "anthropic", profile={"cache_ttl": "1h"}))
    await ask(route_for(referee, "anthropic", profile={"prompt_caching": False}), system="Hi.")
    longer, off = (json.dumps(request.body) for request in referee.requests)
    assert '"ttl": "1h"' in longer
    assert "cache_control" not in off


@each_mode
async def test_a_paused_turn_is_resumed_as_one_reply(referee, streamed):
    adapter = route_for(referee, "anthropic")
    referee.script(
        answer(streamed, "pause_turn", SEARCH), answer(streamed, "end_turn", FOUND, TEXT)
    )
    completion = await ask(adapter, streamed=streamed)
    assert referee.requests[1].body["messages"][-1] == {"role": "assistant", "content": [SEARCH]}
    assert (completion.finish_reason, completion.usage.input_tokens) == ("stop", 20)
    assert [p.text for p in completion.message.parts] == ["q: x", "title: Oslo\nurl: u", "So far"]

    await ask(adapter, HI, completion.message, NEXT)
    assert referee.requests[-1].body["messages"][1]["content"] == [SEARCH, FOUND, TEXT]


async def test_unsigned_thinking_is_left_out_and_listed(referee):
    adapter = route_for(referee, "anthropic")
    referee.script(answer(False, "end_turn", {"type": "thinking", "thinking": "hmm"}, TEXT))
    completion = await ask(adapter, HI, (await ask(adapter)).message, NEXT)
    assert "without a signature" in reported(completion)
    assert "hmm" not in json.dumps(referee.requests[-1].body)


async def test_endless_pauses_end_and_the_open_step_is_retold(referee):
    adapter = route_for(referee, "anthropic")
    referee.script(*[answer(False, "pause_turn", SEARCH)] * 11)
    completion = await ask(adapter)
    assert (completion.finish_reason, len(referee.requests)) == ("length", 11)
    assert "as text" in reported(await ask(adapter, HI, completion.message, NEXT))
    assert "server_tool_use" not in json.dumps(referee.requests[-1].body)


async def test_a_step_that_waits_for_our_tools_goes_back_intact(referee):
    adapter = route_for(referee, "anthropic")
    referee.script(answer(False, "tool_use", SEARCH, CALL))
    message = (await ask(adapter)).message
    await ask(adapter, HI, message, *results_for(message))
    assert referee.requests[-1].body["messages"][1]["content"] == [SEARCH, CALL]


@each_mode
@pytest.mark.parametrize(
    ("stop_reason", "expected"),
    [
        ("max_tokens", "length"),
        ("model_context_window_exceeded", "length"),
        ("refusal", "content_filter"),
        ("schema_enforcement_failed", "error"),
    ],
)
async def test_limits_and_refusals_do_not_raise(referee, streamed, stop_reason, expected):
    referee.script(answer(streamed, stop_reason, TEXT, CALL))
    completion = await ask(route_for(referee, "anthropic"), streamed=streamed)
    assert (completion.message.text, completion.finish_reason) == ("So far", expected)


@each_mode
async def test_a_window_with_no_room_to_answer_is_an_overflow(referee, streamed):
    referee.script(answer(streamed, "model_context_window_exceeded"))
    with pytest.raises(ContextOverflowError):
        await ask(route_for(referee, "anthropic"), streamed=streamed)


@each_mode
@pytest.mark.parametrize(
    ("schema", "arguments", "value"),
    [
        (LOOKUP.parameters, {"q": "é"}, {"q": "é"}),
        ({"type": "array", "items": {"type": "integer"}}, {"answer": [1]}, [1]),
    ],
)
async def test_an_older_model_gives_structured_output_as_a_call(
    referee, streamed, schema, arguments, value
):
    referee.script(Reply("Here it is:", calls=[("final_answer", arguments)]))
    adapter = route_for(referee, "anthropic", "claude-sonnet-4-0")
    completion = await ask(adapter, output=OutputSchema("Query", schema), streamed=streamed)
    assert referee.requests[-1].body["tool_choice"] == {"type": "tool", "name": "final_answer"}
    assert (json.loads(completion.message.text), completion.finish_reason) == (value, "stop")
    assert completion.message.tool_calls == []


async def test_only_twenty_tools_are_strict(referee):
    tools = [ToolDeclaration(f"t{n}", "", LOOKUP.parameters, strict=True) for n in range(22)]
    completion = await ask(route_for(referee, "anthropic"), tools=tools)
    assert sum("strict" in tool for tool in referee.requests[-1].body["tools"]) == 20
    assert len(completion.changes) == 2


async def test_blank_stop_sequences_are_left_out(referee):
    completion = await ask(route_for(referee, "anthropic"), stop=["\n", "END"])
    assert referee.requests[-1].body["stop_sequences"] == ["END"]
    assert "stop" in reported(completion)
