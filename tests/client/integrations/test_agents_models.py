"""What Agent Framework and the OpenAI Agents SDK must both do, on our store and on their own."""

import asyncio
import pickle
from itertools import product

import pytest
from pydantic import BaseModel

from routing_client import (
    AuthenticationError,
    Completion,
    Message,
    Passage,
    ServiceManagedHistoryError,
    StreamCutError,
    ToolCallPart,
    Verdict,
)
from routing_client.policies import IntentBasedRouter, PartialIntentResponder
from tests.bots import Bot, calling, client_for
from tests.client.integrations.drivers.routes import (
    PNG_BASE64,
    claude_and_gpt,
    sent,
    weather,
)
from tests.client.integrations.drivers.storing import DRIVERS
from tests.referee import Reply
from tests.routes import DIALECTS, route_for

OSLO, ROME = ("weather", {"city": "Oslo"}), ("weather", {"city": "Rome"})


@pytest.fixture(
    params=product(DRIVERS, ("whole, on our store", "streamed, on theirs")),
    ids=lambda p: f"{p[0].__name__}, {p[1]}",
)
def driver(request):
    kind, mode = request.param
    return kind(stream="streamed" in mode, our_store="our store" in mode)


@pytest.fixture
async def client(referee):
    async with claude_and_gpt(referee) as client:
        yield client
    assert [r.findings for r in referee.requests if not r.ok] == []


async def test_text_usage_and_route(driver, client, referee):
    referee.script(Reply("Hello there", reasoning="A greeting."))
    outcome = await driver.run(client, "Hi")
    assert (outcome.text, outcome.tokens) == ("Hello there", (100, 40, 20))
    assert (outcome.metadata["route"], outcome.metadata["decided_by"]) == ("claude", "default")
    assert outcome.deltas == (["Hello", " there"] if driver.stream else [])
    assert "Be brief." in str(referee.requests[0].body["system"])
    assert [total.calls for total in await client.get_usage("s")] == [1]


@pytest.mark.parametrize("our_store", [False, True])
async def test_signatures_go_back_to_their_issuer_alone(driver, client, referee, our_store):
    driver.our_store = our_store
    for route in ("claude", "gpt", "claude", "gpt"):
        await client.set_active_route("s", route)
        referee.script(
            Reply(calls=[OSLO, ROME], reasoning=f"{route} plans"),
            Reply("Once more.", calls=[OSLO], reasoning=f"{route} doubts"),
            Reply("Sunny.", reasoning=f"{route} concludes"),
        )
        outcome = await driver.run(client, "Weather?", tools=[weather])
        assert (outcome.text, outcome.metadata["route"]) == ("Sunny.", route)
        assert outcome.tokens == (300, 120, 60)
    claude, gpt = sent(referee.requests[8]), sent(referee.requests[11])
    assert claude.count('"signature"') == gpt.count('"encrypted_content"') == 5
    assert (claude.count("Sunny in Rome"), gpt.count("Sunny in Rome")) == (3, 4)
    assert "gpt plans" not in claude
    assert "claude plans" not in gpt
    assert not any("routing_client" in sent(request) for request in referee.requests)
    turn = ["user", "assistant", "tool", "tool", "assistant", "tool", "assistant"]
    stored = [message.role for message in await client.get_messages("s")]
    assert stored == (turn * 4 if driver.our_store else [])


@pytest.mark.parametrize(("start", "end"), [("claude", "gpt"), ("gpt", "claude")])
async def test_a_tool_moves_the_next_model_call(driver, client, referee, start, end):
    async def escalate() -> str:
        await client.set_active_route("s", end)
        return "moved"

    await client.set_active_route("s", start)
    referee.script(Reply(calls=[("escalate", {})], reasoning="Too hard."))
    outcome = await driver.run(client, "Help", tools=[escalate])
    assert outcome.metadata["route"] == end
    assert "moved" in sent(referee.requests[1])


@pytest.mark.parametrize("kind", DRIVERS)
@pytest.mark.parametrize("stream", [False, True])
async def test_a_tour_of_every_dialect(kind, stream, referee):
    driver = kind(stream=stream)
    async with client_for({name: route_for(referee, name) for name in DIALECTS}) as client:
        for name in DIALECTS * 2:
            await client.set_active_route("s", name)
            thought = None if name in ("openai", "mistral") else "Hm."
            referee.script(Reply(calls=[OSLO, ROME], reasoning=thought), Reply(reasoning=thought))
            assert (await driver.run(client, "Weather?", tools=[weather])).metadata["route"] == name
    assert [r.findings for r in referee.requests if not r.ok] == []


async def test_structured_output(driver, client, referee):
    class Forecast(BaseModel):
        city: str
        degrees: int

    for route in client.routes:
        await client.set_active_route("s", route)
        referee.script(Reply('{"city": "Oslo", "degrees": 3}', reasoning="Cold."))
        outcome = await driver.run(client, "Forecast?", output_type=Forecast)
        assert driver.value(outcome) == Forecast(city="Oslo", degrees=3)
        assert '"degrees": {' in sent(referee.requests[-1])


async def test_images_from_the_user_and_from_a_tool(driver, client, referee):
    def photo():
        return driver.tool_picture()

    referee.script(Reply(calls=[("photo", {})]))
    await driver.run(client, driver.picture("Compare."), tools=[photo])
    await client.set_active_route("s", "gpt")
    await driver.run(client, "And now?")
    claude, gpt = map(sent, referee.requests[1:])
    assert claude.count(f'"data": "{PNG_BASE64}"') == gpt.count('"input_image"') == 2


async def test_options(driver, referee, caplog):
    async with client_for({"chat": route_for(referee, "openai")}) as client:
        options = {"temperature": 0.2, "max_tokens": 50, "tool_choice": "none"}
        await driver.run(client, "Hi", tools=[weather], store=False, **options)
        assert "Left out" not in caplog.text
        await driver.run(client, "Hi", presence_penalty=0.5)
    body = referee.requests[0].body
    assert (body["temperature"], body["tool_choice"]) == (0.2, "none")
    assert body.get("max_tokens", body.get("max_completion_tokens")) == 50
    assert "Left out 'presence_penalty'" in caplog.text


async def test_concurrent_sessions_keep_their_routes(driver):
    both_in = asyncio.Barrier(2)

    async def bot(messages):
        await both_in.wait()
        return " ".join(m.text for m in messages if m.role == "user")

    client = client_for({"a": bot, "b": bot})
    await client.set_active_route("two", "b")
    for word in ("x", "y"):
        outcomes = await asyncio.gather(
            driver.run(client, word + "1", "one"), driver.run(client, word + "2", "two")
        )
    assert [(o.metadata["route"], o.text) for o in outcomes] == [("a", "x1 y1"), ("b", "x2 y2")]


async def test_route_and_history_survive_a_restart(driver, referee, tmp_path):
    history = f"sqlite:///{tmp_path}/chats.db"
    async with claude_and_gpt(referee, history=history) as client:
        await client.set_active_route("s", "gpt")
        referee.script(Reply("Hello, Ada.", reasoning="A name."))
        await driver.run(client, "I'm Ada.")
    async with claude_and_gpt(referee, history=history) as client:
        assert (await driver.run(client, "Who am I?")).metadata["route"] == "gpt"
    assert all(s in sent(referee.requests[1]) for s in ("Hello, Ada.", '"encrypted_content"'))


async def test_failover_after_a_tool_does_not_run_it_again(driver, referee):
    payments = []

    def pay() -> str:
        payments.append(1)
        return "paid"

    overloaded = Reply("Overloaded", status=529, dialect="anthropic")
    referee.script(Reply(calls=[("pay", {})], reasoning="Pay."), overloaded)
    async with claude_and_gpt(referee, fallbacks={"claude": ["gpt"]}) as client:
        outcome = await driver.run(client, "Pay", tools=[pay])
    assert (outcome.metadata["route"], outcome.metadata["failed_routes"]) == ("gpt", ["claude"])
    assert payments == [1]
    assert "paid" in sent(referee.requests[-1])


async def test_an_error_is_both_ours_and_the_frameworks(driver, client, referee):
    referee.script(Reply("Bad key", status=401))
    with pytest.raises(driver.error, match="Bad key") as caught:
        await driver.run(client, "Hi")
    assert isinstance(caught.value, AuthenticationError)
    assert (caught.value.route, caught.value.status) == ("claude", 401)
    caught.value.run_data = None  # The SDK's own addition holds the live agent.
    assert type(pickle.loads(pickle.dumps(caught.value))) is type(caught.value)


@pytest.mark.parametrize("kind", DRIVERS)
async def test_a_cut_stream_raises_and_stores_no_reply(kind, client, referee):
    referee.script(Reply("Hello there", cut=3))
    with pytest.raises(StreamCutError):
        await kind(stream=True).run(client, "Hi")
    assert "assistant" not in [message.role for message in await client.get_messages("s")]


@pytest.mark.parametrize(
    "options", [{"store": True}, {"extra_body": {"previous_response_id": "resp_1"}}]
)
async def test_service_managed_history_is_refused(driver, client, referee, options):
    with pytest.raises(ServiceManagedHistoryError, match="cannot move to another") as caught:
        await driver.run(client, "Hi", **options)
    assert isinstance(caught.value, driver.request_error)
    assert referee.requests == []


async def test_the_calls_of_an_answer_cut_short_are_not_run(driver):
    class Truncating:
        async def complete(self, request):
            call = ToolCallPart(id="c", name="weather", raw_arguments='{"city": "Os')
            return Completion(Message.assistant("Let me look.", call), "length")

    outcome = await driver.run(client_for({"a": Truncating()}), "Weather?", tools=[weather])
    assert outcome.text == "Let me look."


async def test_a_model_that_reuses_its_call_ids_loses_nothing(driver):
    bot = Bot(calling(OSLO), calling(ROME), "Done.", calling(OSLO), "Done again.")
    client = client_for({"bot": bot})
    await driver.run(client, "Twice", tools=[weather])
    await driver.run(client, "Once", tools=[weather])
    results = [(r.call_id, r.name, r.text) for m in bot.seen[-1] for r in m.tool_results]
    assert results == [("call0", "weather", f"Sunny in {c}") for c in ("Oslo", "Rome", "Oslo")]


async def test_a_bots_state_comes_back_even_from_a_silent_reply(driver):
    def count(messages):
        last = next((m.state for m in reversed(messages) if m.state), 0)
        return Message.assistant(str(last) if last == 2 else "", state=last + 1)

    client = client_for({"bot": count})
    assert [(await driver.run(client, f"Go {n}")).text for n in range(3)] == ["", "", "2"]


def first_word(text):
    return {"intent": text.split()[0].lower(), "confidence": 1.0}


async def test_a_router_decides_once_for_each_turn(driver, referee):
    router = IntentBasedRouter(
        first_word, sticky={"gpt": ["billing"]}, non_sticky={"gpt": ["aside"]}, fallback="claude"
    )
    referee.script(Reply(calls=[OSLO]))
    async with claude_and_gpt(referee, router=router) as client:
        for text in ("Aside please", "Hello", "Billing please", "Hello"):
            outcome = await driver.run(client, text, tools=[weather])
    assert [r.dialect == "responses" for r in referee.requests] == [True, True, False, True, True]
    assert outcome.metadata["decided_by"] == "session"


async def test_curated_answers_and_refusals(driver, referee):
    responder = PartialIntentResponder(
        first_word, answers={"hours": "Nine to five."}, refusals={"gossip": "I won't."}
    )
    async with claude_and_gpt(referee, responders=[responder]) as client:
        curated = await driver.run(client, "Hours please")
        refused = await driver.run(client, "Gossip about Bob")
        await driver.run(client, "Thanks")
    assert (curated.text, curated.metadata["route"]) == ("Nine to five.", None)
    assert (refused.text, refused.metadata["refused"]) == ("I won't.", True)
    [request] = map(sent, referee.requests)
    assert "Nine to five." in request
    assert "Bob" not in request


async def test_retrieved_passages_stay_with_their_turn(driver, referee):
    class Retrieving:
        async def respond(self, request):
            found = [Passage(source="faq.md", text="Doors open at nine.")]
            return Verdict(passages=found) if request.text == "When?" else None

    referee.script(Reply(calls=[OSLO], reasoning="Check."), Reply(reasoning="Fine."))
    async with claude_and_gpt(referee, responders=[Retrieving()]) as client:
        await driver.run(client, "When?", tools=[weather])
        await driver.run(client, "Thanks", tools=[weather])
    assert [sent(r).count("Doors open") for r in referee.requests] == [1, 1, 1]
