"""Calls are booked at what the provider bills, and a spent budget closes only what costs money."""

import json
import threading

import genai_prices
import pytest

from routing_client import (
    AnthropicAdapter,
    Budget,
    BudgetExceededError,
    GeminiAdapter,
    LiteLLMAdapter,
    Message,
    OpenAIChatAdapter,
    Pool,
)
from tests.adapters.stand_in import stand_in
from tests.bots import client_for
from tests.referee import Reply
from tests.routes import route_for

FREE, PAID = {"input": 0, "output": 0}, {"input": 1_000, "output": 1_000}
TOKENS = {"input_tokens": 6_000, "output_tokens": 100}


def chat(usage=None, **fields):
    counts = {"prompt_tokens": 6_000, "completion_tokens": 100, **(usage or {})}
    return {"choices": [{"message": {"content": "Hi"}}], "usage": counts, **fields}


def response(*steps, **fields):
    said = {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}
    return {"output": [*steps, said], "usage": TOKENS, **fields}


def gemini(usage=None, **candidate):
    counts = {"promptTokenCount": 6_000, "candidatesTokenCount": 100, **(usage or {})}
    return {
        "candidates": [{"content": {"parts": [{"text": "Hi"}]}, **candidate}],
        "usageMetadata": counts,
    }


def search(action):
    return {"type": "web_search_call", "action": {"type": action}}


def list_price(model, context=None, **units):
    usage = genai_prices.Usage(**TOKENS | units)
    return pytest.approx(
        float(genai_prices.calc_price(usage, model, price_context=context).total_price)
    )


FLEX, RETRIEVED = {"service_tier": "flex"}, {"toolUsePromptTokenCount": 9_000}
SEARCHED = {"groundingMetadata": {"webSearchQueries": ["news"]}}
READ_A_PAGE = {"urlContextMetadata": {"urlMetadata": [{"retrievedUrl": "https://example.com"}]}}


@pytest.mark.parametrize(
    ("dialect", "model", "body", "priced"),
    [
        (
            "openai",
            "gpt-audio",
            chat(
                {
                    "prompt_tokens_details": {"audio_tokens": 5_000},
                    "completion_tokens_details": {"audio_tokens": 80},
                }
            ),
            {"input_audio_tokens": 5_000, "output_audio_tokens": 80},
        ),
        ("openai", "gpt-5-nano", chat(**FLEX), {"context": FLEX}),
        ("responses", "gpt-5-nano", response(**FLEX), {"context": FLEX}),
        (
            "responses",
            "gpt-6-luna",
            response(
                search("search"),
                search("open_page"),
                search("find_in_page"),
                {"type": "file_search_call"},
            ),
            {"web_searches": 1, "storage_searches": 1},
        ),
        (
            "anthropic",
            "claude-opus-4-8",
            {"content": [{"type": "text", "text": "Hi"}], "usage": TOKENS | {"speed": "fast"}},
            {"context": {"speed": "fast"}},
        ),
        ("native gemini", "models/gemini-3.8-flash", gemini(), {}),
        (
            "native gemini",
            "gemini-4-neon",
            gemini({"trafficType": "ON_DEMAND_FLEX"}),
            {"context": FLEX},
        ),
        ("native gemini", "gemini-3.8-flash", gemini(RETRIEVED, **SEARCHED), {"web_searches": 1}),
        (
            "native gemini",
            "gemini-3.8-flash",
            gemini(RETRIEVED, **READ_A_PAGE),
            {"input_tokens": 15_000},
        ),
    ],
)
async def test_the_price_library_is_told_all_that_was_reported(
    referee, dialect, model, body, priced
):
    referee.script(Reply(body=body))
    async with client_for({"main": route_for(referee, dialect, model)}) as client:
        cost, model = (await client.dispatch("Hi")).usage.cost, model.removeprefix("models/")
    assert cost == list_price(model, **priced)
    assert not priced or cost != list_price(model)


async def test_the_cheapest_member_is_found_at_the_requests_own_price(referee):
    routes = {
        "pool": Pool(["gpt", "claude"], strategy="cheapest"),
        "gpt": route_for(referee, "responses", "gpt-6-sol"),
        "claude": route_for(referee, "anthropic", "claude-sonnet-4-6"),
    }
    async with client_for(routes) as client:
        short, long = [await client.dispatch("word " * words) for words in (1, 400_000)]
    assert (short.route, long.route) == ("gpt", "claude")


CLAUDES_START = [
    {
        "type": "message_start",
        "message": {"usage": {"input_tokens": 10, "cache_read_input_tokens": 5_990}},
    },
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "Hi"}},
]
CLAUDES_DELTA = [{"type": "content_block_delta", "index": 0, "delta": {"text": "Hi"}}]
CHATS_START = chat(
    {"prompt_tokens_details": {"cached_tokens": 5_990}}, choices=[{"delta": {"content": "Hi"}}]
)


@pytest.mark.parametrize(
    ("adapter", "model", "events"),
    [
        (AnthropicAdapter, "claude-sonnet-4-5", CLAUDES_START),
        (LiteLLMAdapter, "anthropic/claude-sonnet-4-5", CLAUDES_START + CLAUDES_DELTA),
        (GeminiAdapter, "gemini-3.8-flash", [gemini({"cachedContentTokenCount": 5_990})]),
        (OpenAIChatAdapter, "gpt-5-nano", [CHATS_START]),
    ],
)
async def test_a_stopped_call_is_billed_by_the_counts_that_had_come(adapter, model, events):
    over = threading.Event()

    def stream():
        yield from (f"data: {json.dumps(event)}\n\n".encode() for event in events)
        over.wait(30)

    with stand_in(lambda request: (200, stream())) as server:
        route = adapter(model, base_url=server.url, api_key="k")
        async with client_for({"main": route}) as client:
            async with client.get_streaming_response("Hi", session_id="s") as updates:
                await anext(updates)
            [total] = await client.get_usage("s")
        over.set()
    model, written = model.removeprefix("anthropic/"), total.usage.output_tokens
    assert total.usage.cost == list_price(model, cache_read_tokens=5_990, output_tokens=written)


@pytest.fixture
async def spent(referee):
    """A client whose session "s" has spent its dollars."""
    prices = {"paid": PAID, "own": FREE, "spare": FREE}
    routes = {
        name: route_for(referee, "openai", name, price=price) for name, price in prices.items()
    }
    routes["pool"] = Pool(["paid", "own"], strategy="ordered")
    routes["small"] = route_for(referee, "openai", "small", price=FREE, context_window=2_000)
    settings = {"fallbacks": {"own": ["paid", "spare"], "spare": ["paid"]}, "summarizer": "paid"}
    async with client_for(routes, budgets=[Budget(usd=0.01, tokens=5_000)], **settings) as client:
        await client.get_response("Hi", session_id="s")
        yield client


@pytest.mark.parametrize(
    ("route", "outages", "answers"),
    [
        ("paid", 0, None),
        ("own", 0, "own"),
        ("pool", 0, "own"),
        ("own", 3, "spare"),
        ("spare", 3, None),
    ],
)
async def test_spent_dollars_leave_free_routes_open(spent, referee, route, outages, answers):
    referee.script(*[Reply(status=503)] * outages)
    if answers:
        assert (await spent.get_response("Hi", session_id="s", route=route)).route == answers
    else:
        with pytest.raises(BudgetExceededError):
            await spent.get_response("Hi", session_id="s", route=route)
    assert "paid" not in [request.model for request in referee.requests[1:]]


async def test_a_free_route_goes_on_without_a_paid_summary_until_the_tokens_are_spent(
    spent, referee
):
    await spent.add_messages("s", [Message.user("Calm. " * 200), Message.assistant("So.")] * 8)
    referee.script(Reply(more_input=5_000))
    assert (await spent.get_response("Hi", session_id="s", route="small")).route == "small"
    with pytest.raises(BudgetExceededError):
        await spent.get_response("Hi", session_id="s", route="own")
