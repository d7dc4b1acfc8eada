import asyncio
import socket

import pytest

import routing_client as rc
from tests.bots import Bot, SlowToLoad, answer, calling, client_for, texts
from tests.referee import Reply
from tests.routes import DIALECTS, route_for, wire_of

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")

QUOTA = {
    "anthropic": Reply("Your credit balance is too low", status=400),
    "gemini": Reply(
        status=429,
        body={"error": {"code": 429, "details": [{"violations": [{"quotaId": "RequestsPerDay"}]}]}},
    ),
}
FAULTS = {
    "rate limit": (Reply(status=429), rc.RateLimitError, 3),
    "overload": (Reply(status=503), rc.OverloadedError, 3),
    "timeout": (Reply(status=408), rc.ProviderTimeoutError, 3),
    "cut": (Reply(cut=0), (rc.ProviderConnectionError, rc.StreamCutError), 3),
    "authentication": (Reply(status=401), rc.AuthenticationError, 1),
    "quota": (Reply(status=429, code="insufficient_quota"), rc.QuotaExceededError, 1),
    "overflow": (Reply("maximum context length is 8", status=400), rc.ContextOverflowError, 1),
}


def with_spare(primary, spare=None, **settings):
    routes = {"main": primary, "spare": spare or Bot("spare")}
    return client_for(routes, fallbacks={"main": ["spare"]}, **settings)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("dialect", DIALECTS)
async def test_each_fault_is_retried_if_passing_and_then_fails_over(
    referee, dialect, fault, stream
):
    failure, cause, tries = FAULTS[fault]
    referee.script(*[QUOTA.get(dialect, failure) if fault == "quota" else failure] * tries)
    client = with_spare(route_for(referee, dialect))
    reply = await answer(client, "hi", stream=stream)
    assert (reply.text, reply.route, reply.decision.route) == ("spare", "spare", "main")
    assert [attempt.route for attempt in reply.attempts] == ["main"] * tries + ["spare"]
    assert all(isinstance(attempt.error, cause) for attempt in reply.attempts[:-1])
    assert len(referee.requests) == tries
    assert await client.get_active_route("s") == "main"


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_an_unreachable_route_fails_over(referee, dialect):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        reply = await answer(
            with_spare(route_for(referee, dialect, base_url=url)), "hi", stream=False
        )
    assert isinstance(reply.attempts[0].error, rc.ProviderConnectionError)
    assert reply.route == "spare"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
async def test_a_bad_request_does_not_fail_over_and_saves_no_message(referee, dialect, stream):
    referee.script(Reply("no such field", status=400))
    client = with_spare(route_for(referee, dialect))
    with pytest.raises(rc.BadRequestError, match="no such field") as caught:
        await answer(client, "hi", stream=stream)
    assert [attempt.route for attempt in caught.value.attempts] == ["main"]
    assert await client.get_messages("s") == []


@pytest.mark.parametrize("end", ["error", "eof", "drop"])
@pytest.mark.parametrize("dialect", DIALECTS)
async def test_a_stream_fails_over_before_its_content_and_raises_after(referee, dialect, end):
    referee.script(*[Reply(cut=0 if "gemini" in dialect else 1, end=end)] * 3)
    reply = await answer(with_spare(route_for(referee, dialect)), "hi", stream=True)
    assert reply.text == "spare"

    first_text = {"anthropic": 3, "responses": 4, "gemini": 1}.get(wire_of(dialect), 2)
    referee.script(Reply("halfway!", cut=first_text, end=end))
    client, seen = with_spare(route_for(referee, dialect)), []
    with pytest.raises(rc.ProviderError) as caught:
        async for update in client.get_streaming_response("hi", session_id="s"):
            seen.append(update.text)
    assert ("".join(seen), len(caught.value.attempts)) == ("half", 1)
    assert await client.get_messages("s") == []


async def test_the_final_error_has_every_attempt():
    client = with_spare(Bot(rc.RateLimitError("slow")), Bot(rc.AuthenticationError("key")))
    with pytest.raises(rc.AuthenticationError) as caught:
        await client.get_response("hi", session_id="s")
    assert [attempt.route for attempt in caught.value.attempts] == ["main"] * 3 + ["spare"]
    assert caught.value.route == "spare"


async def test_without_fallbacks_no_other_route_sees_the_text():
    other = Bot()
    client = client_for({"main": Bot(rc.OverloadedError("down")), "other": other})
    with pytest.raises(rc.OverloadedError):
        await client.get_response("hi", session_id="s")
    assert other.seen == []


async def test_a_tool_runs_once_and_the_fallback_keeps_the_turn():
    runs = []

    def pay(amount: int) -> str:
        runs.append(amount)
        return "paid"

    main = Bot(calling(("pay", {"amount": 1})), rc.QuotaExceededError("empty"), "main is back")
    spare = Bot(calling(("pay", {"amount": 2})), "done")
    client = with_spare(main, spare, retry=rc.RetryPolicy(cooldown=0))
    reply = await client.get_response("go", session_id="s", tools=[pay])
    assert (runs, reply.text, len(main.seen)) == ([1, 2], "done", 2)
    assert (await client.get_response("again", session_id="s")).text == "main is back"


async def test_a_dead_route_cools_down_but_is_still_the_last_resort():
    main = Bot(rc.AuthenticationError("key"), "main")
    client = with_spare(main, Bot("spare", "spare", rc.AuthenticationError("key")))
    await client.get_response("hi", session_id="first")
    reply = await client.get_response("hi", session_id="second")
    assert [attempt.route for attempt in reply.attempts] == ["spare"]
    assert (await client.get_response("hi", session_id="third")).text == "main"
    assert (await client.get_response("hi", session_id="fourth")).attempts[0].route == "main"


async def test_a_fallback_gets_its_own_options_and_not_the_calls_extra_body(referee):
    referee.script(Reply(status=401))
    spare = route_for(referee, "anthropic", options=rc.ChatOptions(max_tokens=77))
    client = with_spare(route_for(referee, "openai"), spare)
    options = rc.ChatOptions(temperature=0.2, extra_body={"seed": 1})
    reply = await client.get_response("hi", session_id="s", options=options)
    first, second = (request.body for request in referee.requests)
    assert (first["seed"], first["temperature"], second["max_tokens"]) == (1, 0.2, 77)
    assert not {"seed", "temperature"} & set(second)
    assert any("temperature" in change.detail for change in reply.changes)


async def test_a_fallback_that_cannot_read_the_input_is_passed_over(referee):
    routes = {"main": Bot(rc.QuotaExceededError("empty")), "blind": route_for(referee, "deepseek")}
    client = client_for(routes | {"last": Bot()}, fallbacks={"main": ["blind", "last"]})
    photo = rc.Message.user(rc.MediaPart(media_type="image/png", data=b"\x89PNG"))
    reply = await client.get_response(photo, session_id="s")
    assert isinstance(reply.attempts[1].error, rc.UnsupportedInputError)
    assert (reply.route, referee.requests) == ("last", [])


async def test_a_cancellation_does_not_fail_over():
    started, spare = asyncio.Event(), Bot()

    async def hangs(messages):
        started.set()
        await asyncio.Event().wait()

    client = with_spare(hangs, spare)
    turn = asyncio.create_task(client.get_response("hi", session_id="s"))
    await started.wait()
    turn.cancel()
    with pytest.raises(asyncio.CancelledError):
        await turn
    assert (spare.seen, texts(await client.get_messages("s"))) == ([], [])


def test_waits_are_jittered_grow_and_are_capped():
    policy = rc.RetryPolicy()
    first = {policy.delay(1, None) for _ in range(20)}
    assert len(first) > 1
    assert 0.25 <= min(first) <= max(first) <= 0.5 <= policy.delay(2, None) <= 1
    assert 1 <= policy.delay(1, retry_after=1) <= 1.2
    assert policy.delay(1, retry_after=3600) == 2
    assert policy.delay(5000, None) <= 2


async def test_a_cooling_route_is_still_tried_when_its_fallback_refuses_the_request():
    main = Bot(rc.AuthenticationError("key"), "main")
    client = with_spare(main, Bot("spare", rc.BadRequestError("no such model")))
    await client.get_response("hi", session_id="s")
    assert (await client.get_response("hi", session_id="s")).text == "main"


async def test_a_slow_fault_is_not_retried_while_there_is_a_fallback():
    spare = Bot(rc.ProviderTimeoutError("slow"), "spare")
    retry = rc.RetryPolicy(patience=0, max_delay=0)
    client = with_spare(Bot(rc.ProviderTimeoutError("slow")), spare, retry=retry)
    reply = await client.get_response("hi", session_id="s")
    assert [attempt.route for attempt in reply.attempts] == ["main", "spare", "spare"]


async def test_loading_a_route_does_not_use_up_the_patience_for_it():
    main = SlowToLoad(rc.OverloadedError("busy"), "main")
    client = with_spare(main, retry=rc.RetryPolicy(patience=0.5, max_delay=0))
    reply = await client.get_response("hi", session_id="s")
    assert [attempt.route for attempt in reply.attempts] == ["main", "main"]


async def test_a_route_that_fails_to_load_slowly_is_listed_and_fails_over():
    main = SlowToLoad(failure=rc.ProviderConnectionError("the download broke off"))
    client = with_spare(main, retry=rc.RetryPolicy(patience=0.5, max_delay=0))
    reply = await client.get_response("hi", session_id="s")
    assert [attempt.route for attempt in reply.attempts] == ["main", "spare"]
    assert reply.attempts[0].error is main.failure
