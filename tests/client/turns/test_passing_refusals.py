"""History is left out only while the route refuses it."""

from contextlib import suppress

import pytest

from routing_client import BadRequestError, Completion, Delta, Message, OverloadedError
from routing_history.memory import InMemoryHistoryProvider
from routing_history.sessions import Commit
from tests.bots import answer, client_for, texts
from tests.referee import Reply
from tests.routes import route_for

ALLERGY = "I am allergic to penicillin."
REFUSED = BadRequestError("Something went wrong.", status=400)
BLOCKED = Completion(Message.assistant("Well,"), "content_filter")
both_ways = pytest.mark.parametrize("stream", [False, True])


class Model:
    """Acts out its `script`. After that it gives `refusal` to a request with a `banned` text."""

    def __init__(self, banned=(), refusal=REFUSED):
        self.script, self.banned, self.refusal, self.seen = [], set(banned), refusal, []

    async def complete(self, request):
        self.seen.append(seen := texts(request.messages))
        is_banned = any(text in said for text in self.banned for said in seen)
        outcome = self.script.pop(0) if self.script else self.refusal if is_banned else None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome or Completion(Message.assistant("knows" if ALLERGY in seen else "forgot"))

    async def stream(self, request):
        completion = await self.complete(request)
        yield Delta(completion.message.text)
        yield completion


async def told(model, *said, **settings):
    client = client_for({"a": model}, **settings)
    turns = [[Message.user(text), Message.assistant("Noted.")] for text in said or [ALLERGY]]
    await client.add_messages("s", [message for turn in turns for message in turn])
    return client


async def chat(client, turns):
    return [await client.get_response(f"Question {n}", session_id="s") for n in range(turns)]


@both_ways
async def test_after_one_stray_refusal_the_same_request_is_sent_again(referee, stream):
    client = await told(route_for(referee, "openai"))
    referee.script(Reply("upstream request failed", status=400), Reply("Rice."))
    reply = await answer(client, "A snack?", stream=stream)
    assert (reply.text, reply.changes) == ("Rice.", [])
    assert referee.requests[0].body == referee.requests[1].body


@pytest.mark.parametrize("strays", [2, 3])
async def test_the_answer_to_a_probe_is_not_shown_if_the_refusal_has_passed(strays):
    client = await told(model := Model())
    model.script = [REFUSED] * strays
    updates = [update async for update in client.get_streaming_response("Hi", session_id="s")]
    assert "".join(update.text for update in updates) == "knows"
    assert updates[-1].response.changes == []


@pytest.mark.parametrize(
    "outage", [[REFUSED] * 6, [REFUSED, REFUSED, None, *[OverloadedError("down")] * 3]]
)
async def test_the_turn_after_an_outage_has_the_whole_history(outage):
    client = await told(model := Model())
    model.script = list(outage)
    while model.script:
        with suppress(BadRequestError):
            await chat(client, 1)
    assert (await chat(client, 1))[0].text == "knows"


async def test_a_confirmed_refusal_is_streamed_once_and_ends_with_its_cause():
    client = await told(model := Model(banned=[ALLERGY]))
    updates = client.get_streaming_response("Hi", session_id="s")
    assert "".join([update.text async for update in updates]) == "forgot"
    model.banned.clear()
    assert (await chat(client, 5))[-1].text == "knows"


async def test_in_the_end_only_the_cause_is_left_out_and_few_requests_are_refused():
    others = [f"Fact {n}." for n in range(6)]
    client = await told(model := Model(banned=["POISON"]), ALLERGY, "POISON", *others)
    await chat(client, 100)
    assert {ALLERGY, *others} <= set(model.seen[-1])
    assert len(model.seen) < 135


@both_ways
async def test_a_turn_that_was_blocked_once_stays_in_the_history(stream):
    client = client_for({"a": (model := Model())})
    model.script = [BLOCKED]
    assert (await answer(client, ALLERGY, stream=stream)).finish_reason == "content_filter"
    assert (await answer(client, "Hi", stream=stream)).text == "knows"


@both_ways
async def test_turns_that_are_always_blocked_are_left_out_and_no_others(stream):
    client = await told(Model(banned=["POISON"], refusal=BLOCKED))
    for text in ("POISON", "More POISON"):
        assert (await answer(client, text, stream=stream)).finish_reason == "content_filter"
    assert {(await answer(client, "Hi", stream=stream)).text for _ in range(12)} == {"knows"}


async def test_what_the_first_release_noted_after_one_refusal_is_sent_again():
    client = await told(Model(), history=(history := InMemoryHistoryProvider()))
    note = {
        "model": "Model",
        "withheld": [["messages", 0, 2]],
        "withheld_to": {"position": 2, "digest": "c6f8b134923533a3"},
    }
    await history.commit(Commit(session_id="s", notes={"route:a": note}))
    assert (await chat(client, 1))[0].text == "knows"
