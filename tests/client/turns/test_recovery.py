"""Whatever is in the log, a later valid message gets an answer."""

import asyncio
import json
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from routing_client import (
    BadRequestError,
    Completion,
    MediaPart,
    Message,
    OpenAIChatAdapter,
    ReasoningPart,
    ToolCallPart,
    Usage,
)
from routing_client.calls.recovery import MAX_REQUESTS
from tests.adapters.stand_in import stand_in
from tests.bots import client_for
from tests.referee import Reply
from tests.routes import DIALECTS, route_for

BAD = "POISON"


def png(width, height=4):
    Image.new("RGB", (width, height)).save(file := BytesIO(), "PNG")
    return MediaPart(media_type="image/png", data=file.getvalue())


def tool_turn(arguments="{}", result="fine"):
    call = ToolCallPart(id="c1", name="read", raw_arguments=arguments)
    return [
        Message.user("Read"),
        Message.assistant(call),
        Message.tool("c1", result),
        Message.assistant("Done"),
    ]


TURNS = {
    "clean": [Message.user("Hi"), Message.assistant("Hello")],
    "long": [Message.user("word " * 2_000), Message.assistant("Noted")],
    "user text": [Message.user(BAD), Message.assistant("Hm")],
    "unanswered": [Message.user(BAD)],
    "answer": [Message.user("Hi"), Message.assistant(BAD)],
    "reasoning": [Message.user("Hi"), Message.assistant(ReasoningPart(text=BAD), "Hello")],
    "url": [
        Message.user("See", MediaPart(media_type="image/png", url=f"https://example.com/{BAD}")),
        Message.assistant("Seen"),
    ],
    "arguments": tool_turn(arguments=json.dumps({"q": BAD})),
    "result": tool_turn(result=BAD),
}


def chat(text, finish="stop"):
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": finish}]}


@pytest.fixture(scope="module")
def picky():
    """A provider that refuses with `refusal` a request that holds BAD or is over `limit` bytes."""

    def judge(request):
        is_bad = BAD.encode() in request.body or len(request.body) > server.limit
        return server.refusal if is_bad else chat("Four")

    with stand_in(judge) as server:
        yield server


@settings(max_examples=60)
@given(
    kinds=st.lists(st.sampled_from(list(TURNS)), max_size=10),
    words=st.text("bcdfghjklmnpqrstvwxz ", min_size=1, max_size=40),
    status=st.sampled_from([400, 413, 422, None]),
    limit=st.sampled_from([2_000, 15_000, 10**6]),
)
def test_a_plain_message_is_answered_after_any_history(picky, kinds, words, status, limit):
    history = [message for kind in kinds for message in TURNS[kind]]
    picky.limit, picky.requests[:] = limit, []
    picky.refusal = (
        (status, {"error": {"message": words}}) if status else chat("", "content_filter")
    )

    async def converse():
        async with client_for({"a": OpenAIChatAdapter("m", base_url=picky.url)}) as client:
            await client.add_messages("s", history)
            reply = await client.get_response("2 + 2?", session_id="s")
            spent = len(picky.requests)
            assert (reply.text, spent <= MAX_REQUESTS) == ("Four", True)
            assert spent == 1 or reply.changes
            await client.get_response("And?", session_id="s")
            assert len(picky.requests) == spent + 1, "the recovery was not remembered"
            assert (await client.get_messages("s"))[: len(history)] == history

    asyncio.run(converse())


async def test_a_request_that_is_itself_bad_costs_six_requests_and_no_history(picky):
    picky.limit, picky.refusal, picky.requests[:] = 10**6, (400, {"error": {"message": "zzz"}}), []
    async with client_for({"a": OpenAIChatAdapter("m", base_url=picky.url)}) as client:
        await client.add_messages("s", [*TURNS["long"] * 5, *tool_turn()])
        with pytest.raises(BadRequestError, match="zzz"):
            await client.get_response(BAD, session_id="s")
        assert len(picky.requests) <= 6
        assert not (await client.get_response("Hi", session_id="s")).changes


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_a_long_turn_finishes_in_a_small_window(referee, dialect):
    rounds = 200 if dialect in ("openai", "anthropic") else 40

    def read() -> str:
        """Read a page."""
        return "The keeper trimmed the lamp at dusk. " * 220

    referee.script(*[Reply(calls=[("read", {})], reasoning="Next.")] * rounds, Reply("ANSWER"))
    routes = {
        "a": route_for(
            referee, dialect, context_window=32_000, options={"reasoning_effort": "low"}
        ),
        "small": route_for(referee, "openai", context_window=2_000),
    }
    async with client_for(routes) as client:
        reply = await client.get_response("TASK", session_id="s", tools=[read], max_tool_rounds=200)
        await client.get_response("Thanks", session_id="s", route="small")
    bodies = [json.dumps(request.body) for request in referee.requests]
    assert (reply.text, len(bodies)) == ("ANSWER", rounds + 2)
    assert all("TASK" in body and len(body) < 32_000 * 5 for body in bodies)
    assert "ANSWER" in bodies[-1]


async def test_an_image_over_a_known_limit_is_scaled_down(referee):
    async with client_for({"a": route_for(referee, "anthropic")}) as client:
        await client.add_messages(
            "s", [Message.user("Look", png(9_000)), Message.assistant("Wide")]
        )
        preview = await client.preview_route("s", "a")
        await client.get_response("And?", session_id="s")
    assert [change.kind for change in preview.changes] == ["media"]
    assert (
        referee.requests[0].body["messages"][0]["content"][1]["source"]["media_type"]
        == "image/jpeg"
    )


async def test_the_estimate_follows_the_providers_count():
    class Dense:
        async def complete(self, request):
            size = sum(len(message.text) for message in request.messages)
            return Completion(Message.assistant("ok"), usage=Usage(input_tokens=size // 2))

    client = client_for({"a": Dense()})
    await client.get_response("word " * 2_000, session_id="s")
    assert 4_400 < (await client.preview_route("s", "a")).estimated_tokens < 6_000
