import pytest
from pydantic import BaseModel

from routing_client import (
    AuthenticationError,
    Budget,
    Cascade,
    Completion,
    ConfigurationError,
    ContentBlockedError,
    Message,
    OutputSchema,
    Pool,
    Tool,
)
from tests.bots import Bot, answer, calling, client_for, texts
from tests.client.turns.test_detached import Puppet
from tests.referee import Reply
from tests.routes import route_for


def cascade(cheap, strong=None, check=None, **more):
    strong = strong or Bot("strong")
    return {
        "both": Cascade(["cheap", "strong"], check=check),
        "cheap": cheap,
        "strong": strong,
        **more,
    }


def is_good(event):
    return "bad" not in event.message.text


class Desk:
    def __init__(self):
        self.ran = []

    def find(self, name: str) -> str:
        """Find."""
        self.ran.append(name)
        return "found" if name.startswith("ok") else 1 / 0


def finding(*names):
    return [calling(("find", {"name": name})) for name in names]


async def test_a_rejected_answer_is_billed_and_recorded_but_never_shown_or_run(start, referee):
    desk = Desk()
    referee.script(Reply("bad idea", calls=[("find", {"name": "ok"})]), Reply("fine"))
    client = start(cascade(route_for(referee, "openai"), check=is_good))
    updates = [
        u async for u in client.get_streaming_response("?", session_id="s", tools=[desk.find])
    ]
    reply = updates[-1].response
    assert ("".join(u.text for u in updates), desk.ran) == ("strong", [])
    assert (reply.route, reply.decision.route, reply.usage.total_tokens) == ("strong", "both", 120)
    assert "escalated from 'cheap', as the check rejected" in reply.explain()
    assert "bad idea" not in str(await client.export_session("s"))
    assert [attempt.route for attempt in (await client.get_turns("s"))[0].attempts] == [
        "cheap",
        "strong",
    ]

    updates = [u async for u in client.get_streaming_response("Next?", session_id="s")]
    assert [(u.route, u.text) for u in updates] == [("cheap", "fine"), ("cheap", "")]
    cheap = (await client.get_report()).routes["cheap"]
    assert (cheap.turns, cheap.escalations, cheap.failed_attempts) == (1, {"check": 1}, 0)


class City(BaseModel):
    name: str


class Blocked:
    async def complete(self, request):
        return Completion(Message.assistant(), "content_filter")


@pytest.mark.parametrize(
    ("cheap", "output_type", "causes"),
    [
        (Bot(" "), None, ["empty"]),
        (Blocked(), None, ["blocked"]),
        (Bot('{"town": 1}'), City, ["format"]),
        (Bot('{"town": 1}'), OutputSchema("city", City.model_json_schema()), ["format"]),
        (Bot(ContentBlockedError("no")), None, []),
        (Bot(AuthenticationError("down")), None, []),
    ],
)
async def test_the_next_member_takes_over(cheap, output_type, causes, stream):
    client = client_for(cascade(cheap, Bot('{"name": "Oslo"}')))
    reply = await answer(client, "?", stream=stream, output_type=output_type)
    assert (reply.route, [each.cause for each in reply.escalations]) == ("strong", causes)
    assert texts(await client.get_messages("s")) == ["?", '{"name": "Oslo"}']


@pytest.mark.parametrize(
    ("names", "ran", "causes"),
    [
        (["a", "b", "c"], ["a", "b"], ["failed_calls"]),
        (["a", "ok", "a"], ["a", "ok"], ["repeated_call"]),
        (["a", "ok", "b", "ok", "ok", "ok", "ok"], ["a", "ok", "b", "ok", "ok", "ok", "ok"], []),
    ],
)
@pytest.mark.parametrize("holder", ["client", "caller"])
async def test_a_stuck_model_loses_the_rest_of_the_turn(names, ran, causes, holder):
    desk, cheap = Desk(), Bot(*finding(*names), "cheap")
    client = client_for(cascade(cheap, Bot(*finding("ok too"), "strong")))
    if holder == "client":
        await client.get_response("?", session_id="s", tools=[desk.find])
    else:
        transcript = [Message.user("?")]
        while (reply := await client.dispatch(transcript, session_id="s")).tool_calls:
            [call] = reply.tool_calls
            desk.ran.append(name := call.arguments["name"])
            told = "found" if name.startswith("ok") else "Error: no such name"
            transcript += [*reply.messages, Message.tool(call.id, told)]
    turns = await client.get_turns("s")
    assert [each.cause for turn in turns for each in turn.escalations] == causes
    assert (desk.ran, turns[-1].route) == (
        ([*ran, "ok too"], "strong") if causes else (ran, "cheap")
    )


async def test_a_denial_is_no_failure_and_a_verdict_goes_back_to_the_member_that_asked():
    client = client_for(cascade(Bot("bad"), Bot(*finding("a", "b"), "done"), check=is_good))
    turn = {"session_id": "s", "tools": [Tool(Desk().find, needs_approval=True)]}
    reply = await client.get_response("?", **turn)
    for _ in range(2):
        reply = await client.get_response(approvals={reply.tool_calls[0].id: False}, **turn)
        assert ([attempt.route for attempt in reply.attempts], reply.escalations) == (
            ["strong"],
            [],
        )


async def test_a_route_that_is_also_in_a_later_pool_is_still_checked_after_a_tool_call():
    routes = cascade(Bot(*finding("ok"), "bad"), Pool(["cheap", "big"]), is_good, big=Bot("big"))
    reply = await client_for(routes).get_response("?", session_id="s", tools=[Desk().find])
    assert (reply.text, [each.cause for each in reply.escalations]) == ("big", ["check"])


async def test_a_turn_that_is_sent_again_counts_its_failed_rounds_once():
    client = client_for(cascade(Bot(*finding("a", "b")), Bot(AuthenticationError("down"), "done")))
    turn = {"session_id": "s", "turn_id": "t", "tools": [Desk().find]}
    with pytest.raises(AuthenticationError):
        await client.get_response("?", **turn)
    for _ in range(2):
        reply = await client.get_response("?", **turn)
        assert (reply.text, len(reply.escalations)) == ("done", 1)
    assert (await client.get_report()).routes["cheap"].escalations == {"failed_calls": 1}


@pytest.mark.parametrize(
    ("result", "route"),
    [
        ('{"error": "", "rows": 3}', "cheap"),
        ('{"error": { }, "rows": 3}', "cheap"),
        ('{"error": "no table"}', "strong"),
        ('{"error": {"code": 404}}', "strong"),
    ],
)
async def test_an_empty_error_field_is_no_failure(result, route):
    def find(name: str) -> str:
        """Find."""
        return result

    client = client_for(cascade(Bot(*finding("a", "b"), "done")))
    assert (await client.get_response("?", session_id="s", tools=[find])).route == route


@pytest.mark.parametrize("check", [None, is_good])
async def test_a_stream_is_live_when_nothing_can_reject_it(check):
    live = Puppet("Once ")
    client = client_for(cascade(Bot("bad"), live, check) if check else cascade(live))
    async with client.get_streaming_response("?", session_id="s") as stream:
        assert (await anext(stream)).text == "Once "


async def test_the_last_members_answer_stands_and_fallbacks_follow_its_failure():
    async def never(event):
        return False

    routes = cascade(Pool(["one", "two"]), Bot("bad", AuthenticationError("down")), never)
    routes |= {"one": (one := Bot()), "two": (two := Bot()), "spare": Bot()}
    client = client_for(routes, fallbacks={"both": ["spare"]})
    answered = [(await client.get_response("?", session_id="s")).route for _ in range(2)]
    assert (answered, len(one.seen + two.seen)) == (["strong", "spare"], 2)


@pytest.mark.parametrize("members", [[], ["a"], ["a", "a"], "ab"])
def test_a_cascade_needs_two_members(members):
    with pytest.raises(ConfigurationError, match="two or more"):
        Cascade(members)


async def test_a_budget_may_step_down_to_the_member_whose_answer_spent_it(referee, stream):
    referee.script(Reply("bad"), Reply("second try"))
    routes = cascade(route_for(referee, "openai"), check=is_good)
    client = client_for(routes, budgets=[Budget(tokens=5, step_down="cheap")])
    reply = await answer(client, "?", stream=stream)
    assert (reply.route, reply.text) == ("cheap", "second try")
