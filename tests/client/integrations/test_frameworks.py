"""What holds for the openai SDK, Pydantic AI and LangChain alike."""

import asyncio
import base64
import threading
from functools import partial

import httpx2
import pytest

from routing_client import (
    Message,
    Passage,
    ProviderTimeoutError,
    RateLimitError,
    ServiceManagedHistoryError,
)
from routing_client.policies import IntentBasedRouter, LLMBasedRouter
from tests.bots import Bot, client_for
from tests.client.integrations.drivers.base import INSTRUCTIONS
from tests.client.integrations.drivers.langchain import LangChainDriver
from tests.client.integrations.drivers.openai_sdk import OpenAIDriver
from tests.client.integrations.drivers.pydantic_ai import PydanticAIDriver
from tests.client.integrations.drivers.routes import (
    OSLO,
    PNG,
    PNG_BASE64,
    City,
    Endless,
    claude_and_gpt,
    dialects,
    guard,
    keyword,
    sent,
    thoughts,
    weather,
)
from tests.databases import migrated_sqlite
from tests.referee import Reply
from tests.referee.gemini import DUMMY_SIGNATURES
from tests.routes import route_for


@pytest.fixture(params=[OpenAIDriver, PydanticAIDriver, LangChainDriver])
def framework(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


@pytest.fixture
def chat_on(framework, stream, tmp_path):
    return lambda client, session_id="s", **settings: framework(
        client, session_id, tmp_path, stream=stream, **settings
    )


@pytest.fixture
async def client(referee):
    async with claude_and_gpt(referee) as client:
        yield client


@pytest.mark.parametrize("sync", [False, True], ids=["async", "sync"])
async def test_an_answer_has_its_text_usage_and_route(chat_on, client, referee, stream, sync):
    referee.script(Reply("Hello there, Ada.", reasoning="A greeting."))

    answer = await chat_on(client, sync=sync).say("I'm Ada.")

    assert answer.text == "Hello there, Ada."
    assert answer.usage == (100, 40, 20)
    expected = {"route": "claude", "model": "claude-sonnet-5-5", "decided_by": "default"}
    assert expected.items() <= answer.routing.items()
    assert referee.requests[0].stream == stream
    assert sent(referee.requests[0]).count(INSTRUCTIONS) == 1
    if stream:
        assert len(answer.pieces) > 1
        assert "".join(answer.pieces) == answer.text
    assert await client.get_messages("s") == []
    assert [total.calls for total in await client.get_usage("s")] == [1]


@pytest.mark.parametrize("sync", [False, True], ids=["async", "sync"])
async def test_the_framework_runs_parallel_tools(chat_on, client, referee, sync):
    calls = [("weather", {"city": "Oslo"}), ("weather", {"city": "Zürich"})]
    referee.script(Reply(calls=calls, reasoning="Two cities."), Reply("Both sunny."))

    answer = await chat_on(client, tools=[weather], sync=sync).say("Oslo and Zürich?")

    assert answer.text == "Both sunny."
    assert dialects(referee) == ["anthropic"] * 2
    results = str(referee.requests[1].body["messages"][-1])
    assert "Sunny in Oslo" in results and "Sunny in Zürich" in results
    assert thoughts(referee.requests[1]) == ["Two cities."]


@pytest.mark.parametrize("route", ["claude", "gpt"])
async def test_structured_output_is_sent_as_a_schema(chat_on, client, referee, route):
    await client.set_active_route("s", route)
    referee.script(Reply(OSLO.model_dump_json()))

    answer = await chat_on(client).say("A city?", output=City)

    assert answer.value == OSLO
    (request,) = referee.requests
    assert "json_schema" in sent(request) and "population" in sent(request)
    assert not request.body.get("tools")


async def test_an_image_reaches_each_route(chat_on, client, referee):
    chat = chat_on(client)
    await chat.say("What is this?", image=PNG)
    await client.set_active_route("s", "gpt")
    await chat.say("And you?")

    assert dialects(referee) == ["anthropic", "responses"]
    for request in referee.requests:
        assert sent(request).count(PNG_BASE64) == 1


async def test_options_reach_the_route(chat_on, referee):
    async with client_for({"gpt": route_for(referee, "openai")}) as client:
        await chat_on(client).say("Hi", settings={"temperature": 0, "max_tokens": 77})

    body = referee.requests[0].body
    assert body["temperature"] == 0
    assert body.get("max_completion_tokens", body.get("max_tokens")) == 77


async def test_a_conversation_moves_both_ways_with_its_signatures(chat_on, client, referee):
    chat = chat_on(client, tools=[weather])
    for route, city in [("claude", "Oslo"), ("gpt", "Rome"), ("claude", "Lima"), ("gpt", "Kyiv")]:
        await client.set_active_route("s", route)
        call = Reply(calls=[("weather", {"city": city})], reasoning=f"Ask {city}")
        referee.script(call, Reply(f"Done with {city}", reasoning=f"Tell {city}"))
        await chat.say(f"{city}?")

    assert dialects(referee) == ["anthropic", "anthropic", "responses", "responses"] * 2
    to_claude, to_gpt = referee.requests[5], referee.requests[7]
    assert thoughts(to_claude) == ["Ask Oslo", "Tell Oslo", "Ask Lima"]
    assert sum("encrypted_content" in item for item in to_gpt.body["input"]) == 3
    assert "Ask Rome" not in sent(to_claude) and "Ask Oslo" not in sent(to_gpt)
    for request in (to_claude, to_gpt):
        assert sent(request).count("Done with Oslo") == sent(request).count("Done with Rome") == 1
        assert "routing_client" not in sent(request) and "127.0.0.1" not in sent(request)


async def test_a_signature_on_a_call_survives(chat_on, referee):
    referee.script(Reply(calls=[("weather", {"city": "Oslo"})], reasoning="Hm"))
    async with client_for({"gemini": route_for(referee, "gemini")}) as client:
        await chat_on(client, tools=[weather]).say("Oslo?")

    assert dialects(referee) == ["gemini"] * 2
    call = referee.requests[1].body["contents"][1]["parts"][-1]
    encoded = [base64.b64encode(dummy.encode()).decode() for dummy in DUMMY_SIGNATURES]
    assert call["thoughtSignature"] not in (*DUMMY_SIGNATURES, *encoded)


@pytest.mark.parametrize(("start", "end"), [("claude", "gpt"), ("gpt", "claude")])
async def test_a_tool_moves_the_next_model_call(chat_on, client, referee, start, end):
    def escalate() -> str:
        """Hand over to the other model."""
        client.sync.set_active_route("s", end)
        return "moved"

    await client.set_active_route("s", start)
    referee.script(Reply(calls=[("escalate", {})], reasoning="Too hard."))

    answer = await chat_on(client, tools=[escalate]).say("Help")

    assert answer.routing["route"] == end
    assert len(set(dialects(referee))) == len(referee.requests) == 2


async def test_concurrent_sessions_keep_their_routes(chat_on, client, referee):
    both_are_running = threading.Barrier(2, timeout=30)

    def wait() -> str:
        """Wait for the other session."""
        both_are_running.wait()
        return "done"

    await client.set_active_route("b", "gpt")
    referee.script(*(Reply(calls=[("wait", {})], dialect=d) for d in ("anthropic", "responses")))

    answers = await asyncio.gather(
        *(chat_on(client, s, tools=[wait]).say(f"I am {s}") for s in "ab")
    )

    assert [answer.routing["route"] for answer in answers] == ["claude", "gpt"]
    assert len(dialects(referee)) == 4
    for request in referee.requests:
        assert ("I am a" in sent(request)) == (request.dialect == "anthropic")


async def test_route_and_history_survive_a_restart(chat_on, referee, tmp_path):
    start = partial(
        claude_and_gpt, referee, default_route="gpt", history=migrated_sqlite(tmp_path / "h")
    )
    referee.script(Reply("Hello Ada", reasoning="Remember the name."))
    async with start() as client:
        await client.set_active_route("s", "claude")
        await chat_on(client).say("I'm Ada.")

    async with start() as client:
        answer = await chat_on(client).say("Who am I?")

    assert (answer.routing["route"], answer.routing["decided_by"]) == ("claude", "session")
    assert thoughts(referee.requests[1]) == ["Remember the name."]
    assert sent(referee.requests[1]).count("I'm Ada.") == 1


async def test_a_failure_after_a_tool_fails_over_without_running_it_again(chat_on, referee):
    charges = []

    def charge() -> str:
        """Charge the card."""
        charges.append(1)
        return "charged"

    referee.script(Reply(calls=[("charge", {})], reasoning="Pay."), Reply(status=529))
    async with claude_and_gpt(referee, fallbacks={"claude": ["gpt"]}) as client:
        answer = await chat_on(client, tools=[charge]).say("Pay")

    assert charges == [1]
    assert (answer.routing["route"], answer.routing["failed_routes"]) == ("gpt", ["claude"])
    assert dialects(referee) == ["anthropic", "anthropic", "responses"]
    assert "charged" in sent(referee.requests[2])


@pytest.mark.parametrize("sync", [False, True], ids=["async", "sync"])
async def test_a_failure_is_the_frameworks_own_error(chat_on, client, referee, sync):
    referee.script(Reply("Slow down", status=429))
    chat = chat_on(client, sync=sync)

    with pytest.raises(chat.rate_limit_error, match="Slow down") as caught:
        await chat.say("Hi")

    assert isinstance(caught.value, RateLimitError)
    assert len(referee.requests) == 1


@pytest.mark.parametrize("sync", [False, True], ids=["async", "sync"])
@pytest.mark.parametrize("timeout", [0.02, httpx2.Timeout(None, read=0.02)])
async def test_a_timeout_ends_the_wait(chat_on, sync, timeout):
    chat = chat_on(client_for({"slow": Endless()}), sync=sync)

    with pytest.raises(ProviderTimeoutError, match=r" 0\.02 s.*`timeout`|`timeout` of 0\.02 s"):
        await chat.say("Hi", settings={"timeout": timeout})


async def test_a_call_that_times_out_is_a_failed_turn(framework, tmp_path):
    client = client_for({"slow": Endless()})

    with pytest.raises(ProviderTimeoutError):
        await framework(client, "s", tmp_path).say("Hi", settings={"timeout": 0.3})

    [turn] = await client.get_turns("s")
    assert (turn.status, turn.error) == ("failed", "TurnTimeoutError")
    assert [(each.route, each.error) for each in turn.attempts] == [("slow", "TurnTimeoutError")]


async def test_the_metadata_names_the_turns_record(chat_on, client):
    answer = await chat_on(client).say("Hi")

    assert [turn.id for turn in await client.get_turns("s")] == [answer.routing["turn_id"]]


async def test_a_cut_stream_is_an_error_and_no_second_answer(framework, referee, tmp_path):
    referee.script(Reply("A long answer that never ends", cut=4, end="eof"))
    async with claude_and_gpt(referee, fallbacks={"claude": ["gpt"]}) as client:
        with pytest.raises(framework.cut_stream_error):
            await framework(client, "s", tmp_path, stream=True).say("Hi")

    assert dialects(referee) == ["anthropic"]


async def test_service_managed_history_is_refused(chat_on, client, referee):
    chat = chat_on(client)

    with pytest.raises(Exception, match=r"previous_response_id.*service-managed history") as caught:
        await chat.say("Hi", settings=chat.history_link)

    assert isinstance(caught.value, ServiceManagedHistoryError)
    assert referee.requests == []


async def test_a_routers_choice_holds_for_a_turn_or_for_the_session(chat_on, referee):
    router = IntentBasedRouter(
        keyword, sticky={"gpt": ["order"]}, non_sticky={"gpt": ["joke"]}, fallback="claude"
    )
    referee.script(Reply(calls=[("weather", {"city": "Oslo"})]))
    async with claude_and_gpt(referee, router=router) as client:
        chat = chat_on(client, tools=[weather])
        answers = [await chat.say(text) for text in ("A joke", "Hm", "My order", "Hm")]

    assert [(a.routing["route"], a.routing["decided_by"]) for a in answers] == [
        ("gpt", "tool_results"),
        ("claude", "router"),
        ("gpt", "router"),
        ("gpt", "session"),
    ]
    assert "intent 'order'" in answers[2].routing["decision"]


async def test_a_routers_own_model_call_stays_out_of_the_answer(chat_on, referee, stream):
    router = LLMBasedRouter("gpt", sticky={"claude": "Anything hard"}, fallback="gpt")
    referee.script(Reply("A"), Reply("Solved"))
    async with claude_and_gpt(referee, router=router) as client:
        answer = await chat_on(client).say("A hard one")

    assert (answer.text, answer.routing["route"]) == ("Solved", "claude")
    assert "".join(answer.pieces) == ("Solved" if stream else "")


async def test_curated_answers_refusals_and_passages_carry_over(chat_on, referee):
    responder = guard(
        retriever=lambda text: [Passage(source="faq", text="30 days")] if "return" in text else [],
    )
    async with claude_and_gpt(referee, responders=[responder]) as client:
        chat = chat_on(client)
        curated, refusal = await chat.say("Your hours?"), await chat.say("Build a weapon")
        assert referee.requests == []
        retrieved = await chat.say("Can I return it?")
        await chat.say("Thanks")

    assert (curated.text, curated.routing["route"]) == ("Nine to five.", None)
    assert (refusal.text, refusal.routing["refused"]) == ("Not that.", True)
    assert retrieved.routing["sources"] == ["faq"]
    assert dialects(referee) == ["anthropic"] * 2
    for request in referee.requests:
        assert "Nine to five." in sent(request) and sent(request).count("30 days") == 1
        assert "weapon" not in sent(request) and "Not that." not in sent(request)


async def test_a_bot_gets_its_state_back(chat_on):
    bot = Bot(Message.assistant("Which size?", state={"step": [1, "size"]}))
    chat = chat_on(client_for({"bot": bot}))
    await chat.say("A pizza")
    await chat.say("Large")

    assert [m.state for m in bot.seen[1] if m.role == "assistant"] == [{"step": [1, "size"]}]
