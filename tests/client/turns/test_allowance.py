"""`max_tokens` gives way to what a route can give, before any history does."""

import json

import pytest

from routing_client import AnthropicAdapter, ChatOptions, Message, OpenAIChatAdapter
from tests.adapters.stand_in import stand_in
from tests.bots import client_for

AGENTS_ALLOWANCE = ChatOptions(max_tokens=32_000)
TURN = [Message.user("The ferry timetable. " * 200), Message.assistant("Read.")]
ANSWER = {
    "choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}],
    "content": [{"type": "text", "text": "Hi"}],
}


def refusing(wording, fits):
    """A server that refuses, in these words, what does not fit. Its window is 32,768."""

    def answer(request):
        read, out = len(json.dumps(request.json["messages"])) // 4, request.json["max_tokens"]
        if fits(read, out):
            return 200, ANSWER
        said = wording.format(read=read, out=out, total=read + out, least=32_769 - out)
        return 400, {"error": {"message": said}}

    return stand_in(answer)


async def ask(client, turns, session_id="s", options=AGENTS_ALLOWANCE):
    reply = await client.dispatch([*TURN * turns, "Hi"], session_id=session_id, options=options)
    return [change.kind for change in reply.changes]


@pytest.mark.parametrize(
    "wording",
    [
        "max_tokens is too large: {out}. This model supports at most 8192 completion tokens.",
        "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
        "<400> InternalError.Algo.InvalidParameter: Range of max_tokens should be [1, 8192]",
        "max_tokens: {out} > 8192, which is the maximum allowed for claude-3-5-haiku-20241022",
        "`max_completion_tokens` must be less than or equal to `8,192`",
        "maxOutputTokens of {out}, but the supported range is 1 (inclusive) to 8193 (exclusive)",
        "max_completion_tokens is limited for this model",
        "The maximum tokens you requested exceeds the model limit of 8192.",
        "max_tokens参数非法:限制数值范围[1,8192]",
        "#/max_gen_len: {out} is not less or equal to 8192",
    ],
)
async def test_a_servers_own_limit_is_learnt_from_one_refusal(wording):
    with refusing(wording, lambda read, out: out <= 8_192) as server:
        async with client_for({"a": OpenAIChatAdapter("house", base_url=server.url)}) as client:
            assert await ask(client, 2) == await ask(client, 2, "another") == ["option"]
    refused, *answered = (request.json["max_tokens"] for request in server.requests)
    assert refused == 32_000 and len(answered) == 2 and min(answered) >= 8_000


@pytest.mark.parametrize(
    "wording",
    [
        "This model's maximum context length is 32768 tokens. However, you requested {total} "
        "tokens ({read} in the messages, {out} in the completion).",
        "This model's maximum context length is 32768 tokens. However, you requested {out} output "
        "tokens and your prompt contains at least {least} input tokens.",
        "input length and `max_tokens` exceed context limit: {read} + {out} > 32768",
        "`inputs` tokens + `max_new_tokens` must be <= 32768. Given: {read} `inputs` tokens",
        "Your request exceeded model token limit: 32768 (requested: {total})",
        "The sum of prompt length ({read}) and max_tokens ({out}) must not exceed 32768",
        "max_total_tokens ({total}) must be less than or equal to max_seq_len (32768)",
        "Please reduce the length of the messages or completion.",
    ],
)
@pytest.mark.parametrize(("turns", "is_cut"), [(20, False), (40, True)])
async def test_an_overflow_costs_history_only_if_the_input_is_too_long(wording, turns, is_cut):
    with refusing(wording, lambda read, out: read + out <= 32_768) as server:
        async with client_for({"a": OpenAIChatAdapter("house", base_url=server.url)}) as client:
            assert ("window" in await ask(client, turns)) == is_cut
    assert server.requests[-1].json["max_tokens"] >= 1_024


@pytest.mark.parametrize("turns", [0, 20])
async def test_a_known_window_is_never_overdrawn(turns):
    with refusing("", lambda read, out: read + out <= 32_768) as server:
        route = OpenAIChatAdapter("house", base_url=server.url, context_window=32_768)
        async with client_for({"a": route}) as client:
            assert "window" not in await ask(client, turns)
    assert len(server.requests) == 1


async def test_the_limit_that_messages_demands_is_lowered_too():
    with refusing("max_tokens: {out} > 4096", lambda read, out: out <= 4_096) as server:
        async with client_for({"a": AnthropicAdapter("house", base_url=server.url)}) as client:
            await ask(client, 1, options=None)
    assert [request.json["max_tokens"] for request in server.requests] == [8_192, 4_096]


async def test_what_one_request_has_left_is_no_limit_for_the_others():
    wording = "max_tokens must be at most 2000 for this prompt"
    with refusing(wording, lambda read, out: read < 100 or out <= 2_000) as server:
        async with client_for({"a": OpenAIChatAdapter("house", base_url=server.url)}) as client:
            await ask(client, 1)
            await ask(client, 0, "another")
    assert [request.json["max_tokens"] for request in server.requests] == [32_000, 2_000, 32_000]
