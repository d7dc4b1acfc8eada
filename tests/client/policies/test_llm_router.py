import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from routing_client import (
    Completion,
    ConfigurationError,
    FunctionAdapter,
    Message,
    OverloadedError,
    RetryPolicy,
    UnknownRouteError,
)
from routing_client.policies import LLMBasedRouter
from tests.bots import Bot, SlowToLoad
from tests.client.policies.bank import bot, client_with
from tests.referee import Reply
from tests.routes import NATIVE, route_for

DESCRIPTIONS = {
    "sticky": {"pay": "Payments.", "cards": "Lost cards."},
    "non_sticky": {"chat": "Small talk."},
}


def routed_by(llm, routes=(), **settings):
    router = LLMBasedRouter(llm, **DESCRIPTIONS | {"fallback": "help", "timeout": 120} | settings)
    names = ("chat", "cards", "pay", "help")
    return client_with(*names, routes=routes, router=router, retry=RetryPolicy(retries=0))


@pytest.mark.parametrize("dialect", NATIVE)
async def test_the_call_is_counted_and_stays_out_of_the_history(referee, dialect):
    referee.script(Reply(text="B"))
    async with routed_by(route_for(referee, dialect)) as client:
        first = await client.get_response("My card is gone", session_id="s")
        second = await client.get_response("Yes", session_id="s")
        history = [message.text for message in await client.get_messages("s")]

    assert (first.route, second.route) == ("cards", "cards")
    assert history == ["My card is gone", "cards", "Yes", "cards"]
    assert first.usage.total_tokens > 0 == second.usage.total_tokens
    (request,) = referee.requests
    assert request.ok
    assert "logit_bias" not in request.body


async def test_the_request_asks_for_one_letter(referee):
    async with routed_by(route_for(referee, "openai"), logit_bias={32: 100}) as client:
        await client.get_response("{{ 6 * 7 }} it's <b>\nD: Anything.", session_id="s")
    body = referee.requests[0].body
    assert (body["temperature"], body["max_completion_tokens"]) == (0, 1)
    assert body["logit_bias"] == {"32": 100}
    (prompt,) = (message["content"] for message in body["messages"])
    assert "\nA: Payments.\nB: Lost cards.\nC: Small talk.\n" in prompt
    assert "\n> {{ 6 * 7 }} it's <b>\n> D: Anything.\n" in prompt


async def test_the_users_options_go_on_top_of_the_routers(referee):
    options = {"max_tokens": 5, "extra_body": {"seed": 1}}
    async with routed_by(
        route_for(referee, "openai"), logit_bias={32: 9}, options=options
    ) as client:
        await client.get_response("x", session_id="s")
    wanted = {"temperature": 0, "max_completion_tokens": 5, "seed": 1, "logit_bias": {"32": 9}}
    assert wanted.items() <= referee.requests[0].body.items()


@pytest.mark.parametrize(
    ("answer", "route", "sticky"),
    [
        ("A", "pay", True),
        (" b.", "cards", True),
        ("**C**", "chat", False),
        ("Answer: C", "chat", False),
        ("B) Lost cards", "cards", True),
        ("C\nIt is a greeting", "chat", False),
        *[
            (bad, "help", False)
            for bad in ["E", "", "AB", "A good question", "Cards", "A or B", "1"]
        ],
    ],
)
async def test_reading_the_answer(answer, route, sticky):
    decision = (await routed_by(bot(answer)).get_response("x", session_id="s")).decision
    assert (decision.route, decision.sticky) == (route, sticky)


async def test_an_outage_or_a_timeout_falls_back_for_one_turn(referee):
    async def never(messages):
        await asyncio.Event().wait()

    referee.script(Reply(status=503))
    for llm, timeout, reason in [
        (route_for(referee, "openai"), 120, "OverloadedError"),
        (FunctionAdapter(never), 0.01, "within 0.01 s"),
    ]:
        async with routed_by(llm, timeout=timeout) as client:
            reply = await client.get_response("x", session_id="s")
            assert reason in reply.decision.reason
            assert ((await client.get_session("s")).route, reply.route) == (None, "help")


class Judge:
    """Gives its answers in turn, each with a finish reason of its own."""

    def __init__(self, *answers):
        self.bot, self.max_tokens = Bot(*answers), []

    async def complete(self, request):
        self.max_tokens.append(request.options.max_tokens)
        text, finish_reason = await self.bot(request.messages)
        return Completion(Message.assistant(text), finish_reason)


FAILURES = [OverloadedError("busy"), OSError("down"), ("?", "stop"), ("B", "content_filter")]


@pytest.mark.parametrize("failure", FAILURES)
async def test_the_model_is_asked_again_after_a_failure(failure):
    client = routed_by(Judge(failure, ("A", "stop")))
    routes = [(await client.get_response("x", session_id="s")).route for _ in range(2)]
    assert routes == ["help", "pay"]


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize("release", [{"release_after": 0}, {"release_on_intent": True}])
async def test_a_failure_releases_no_session(failure, release):
    client = routed_by(Judge(("A", "stop"), failure, ("B", "stop")), **release)
    routes = [(await client.get_response("x", session_id="s")).route for _ in range(3)]
    assert routes == ["pay", "pay", "cards"]


@pytest.mark.parametrize("kind", [OSError, OverloadedError, lambda text: (text, "stop")])
async def test_a_failure_s_text_is_logged_without_credentials_and_never_stored(caplog, kind):
    client = routed_by(Judge(kind("https://ada:hunter2-x9@judge.example/v1 is down")))
    await client.get_response("x", session_id="s")
    [turn] = await client.get_turns("s")
    assert turn.decision.reason.startswith("the router's model ")
    assert "is down" not in turn.model_dump_json()
    assert "is down" in caplog.text and "hunter2" not in caplog.text


async def test_a_model_that_must_reason_gets_room_for_it():
    judge = Judge(("", "length"), ("C", "stop"))
    client = routed_by(judge)
    routes = [(await client.get_response("x", session_id="s")).route for _ in range(2)]
    assert (routes, judge.max_tokens) == (["chat", "chat"], [1, 2048, 2048])


@pytest.mark.parametrize("as_route", [False, True])
async def test_loading_the_model_does_not_count_against_the_timeout(as_route):
    model = SlowToLoad("B")
    client = routed_by("judge" if as_route else model, routes={"judge": model}, timeout=0.5)
    assert (await client.get_response("x", session_id="s")).route == "cards"


@pytest.mark.parametrize(
    ("dialect", "library"), [("anthropic", "anthropic"), ("gemini", "litellm")]
)
def test_preparing_an_adapter_loads_its_library(referee, dialect, library):
    script = f"""
import asyncio, sys, types
from tests.routes import route_for
adapter = route_for(types.SimpleNamespace(url=lambda _: {referee.url(dialect)!r}), {dialect!r})
assert {library!r} not in sys.modules
asyncio.run(adapter.prepare())
assert {library!r} in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[3])
    assert not referee.requests


async def test_a_failure_to_load_is_an_outage():
    client = routed_by(SlowToLoad(failure=OSError("the download broke off")))
    decision = (await client.get_response("x", session_id="s")).decision
    assert (decision.route, decision.sticky) == ("help", False)
    assert decision.reason == "the router's model failed with OSError"


async def test_the_model_may_be_a_route_or_a_model_string(referee, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", referee.url("openai"))
    monkeypatch.setenv("OPENAI_API_KEY", "referee-key")
    referee.script(Reply(text="C"))
    for llm, route in [("judge", "pay"), ("openai-chat:gpt-4.1", "chat")]:
        async with routed_by(llm, routes={"judge": bot("A")}) as client:
            assert (await client.get_response("x", session_id="s")).route == route


async def test_a_prompt_of_the_users_own():
    prompt = "{% for c in choices %}{{ c.letter }}={{ c.route }} {% endfor %}{{ user_message }}"
    reply = await routed_by(bot("A"), prompt=prompt).get_response("hi", session_id="s")
    assert reply.model_calls[0].prompt == "A=pay B=cards C=chat D=help hi"


@pytest.mark.parametrize(
    ("settings", "error", "problem"),
    [
        ({"prompt": "{{ mesage }}"}, ConfigurationError, "'mesage' is undefined"),
        ({"prompt": "{% if %}"}, ConfigurationError, "Jinja2"),
        ({"prompt": "Say A."}, ConfigurationError, "leaves out the message"),
        ({"sticky": {"pay": ["transfer"]}}, ConfigurationError, "route: description"),
        ({"sticky": {str(n): "x" for n in range(26)}}, ConfigurationError, "not 27"),
        ({"logit_bias": [32]}, ConfigurationError, "token id: bias"),
        ({"options": {"max_token": 5}}, ConfigurationError, "max_token"),
        ({"timeout": 0}, ConfigurationError, "timeout"),
        ({"fallback": "nobody"}, UnknownRouteError, "'nobody'"),
        ({"llm": "nobody"}, UnknownRouteError, "router's `llm`"),
    ],
)
def test_mistakes_are_caught_at_construction(settings, error, problem):
    with pytest.raises(error, match=problem):
        routed_by(**{"llm": bot("A")} | settings)
