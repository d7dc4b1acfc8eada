import pytest

from routing_client import (
    Message,
    OverloadedError,
    Passage,
    RouteChoice,
    UnknownRouteError,
    Verdict,
)
from tests.bots import Bot, answer, calling, client_for, texts
from tests.referee import Reply
from tests.routes import route_for

LOOKUP = {"type": "function", "function": {"name": "lookup"}}


class ByFirstWord:
    """Routes to the first word of the message, for good if the message ends in "!"."""

    def __init__(self):
        self.asked = 0

    async def choose(self, request):
        self.asked += 1
        return RouteChoice(request.text.split()[0], request.text.endswith("!"), "intent", 0.9)


class Gate:
    async def respond(self, request):
        if "attack" in request.text:
            return Verdict(Message.assistant("No.", refused=True))
        if "hours" in request.text:
            return Verdict(Message.assistant("Nine to five."), intent="hours", score=0.8)
        return Verdict(passages=[Passage(source="fees.md", text=f"About {request.text}")])


async def test_a_sticky_choice_is_stored_until_the_route_says_that_it_has_finished():
    router, booking = ByFirstWord(), Bot("When?", Message.assistant("Booked.", finished=True))
    client = client_for({"chat": Bot(), "book": booking}, router=router)
    first = await client.get_response("book it!", session_id="s")
    assert str(first.decision) == (
        "route 'book', chosen by the router for the session; intent 'intent'; score 0.90"
    )
    assert (await client.get_session("s")).route_set_by == "router"
    assert (await client.get_response("chat tomorrow", session_id="s")).text == "Booked."
    assert router.asked == 1
    assert (await client.get_response("chat now", session_id="s")).route == "chat"
    assert (await client.get_session("s")).route is None


async def test_finishing_never_releases_a_route_that_the_application_set():
    client = client_for({"chat": Bot(), "book": Bot(Message.assistant("Done.", finished=True))})
    await client.set_active_route("s", "book")
    await client.get_response("hi", session_id="s")
    assert await client.get_active_route("s") == "book"


async def test_a_sticky_choice_does_not_overwrite_a_switch_made_during_its_turn():
    async def switches(messages):
        await client.set_active_route("s", "b")
        return "ok"

    client = client_for({"a": switches, "b": Bot()}, router=ByFirstWord())
    await client.get_response("a please!", session_id="s")
    assert await client.get_active_route("s") == "b"


async def test_a_plain_function_is_a_router():
    client = client_for({"a": Bot(), "b": Bot()}, router=lambda request: request.text or None)
    assert (await client.get_response("b", session_id="s")).route == "b"
    assert (await client.get_response("", session_id="s")).decision.by == "default"
    with pytest.raises(UnknownRouteError, match="The router chose it"):
        await client.get_response("c", session_id="s")


@pytest.mark.parametrize("stream", [False, True])
async def test_responders_answer_first_and_a_refused_message_is_never_replayed(stream):
    bot = Bot()
    client = client_for({"a": bot}, responders=[Gate()])
    await client.set_active_route("s", "a")
    curated = await answer(client, "hours?", stream=stream)
    assert (curated.route, curated.decision.intent, curated.attempts) == (None, "hours", [])
    await answer(client, "attack", stream=stream)
    reply = await answer(client, "fees", stream=stream)
    assert [source.source for source in reply.sources] == ["fees.md"]
    assert bot.last_texts[:2] + bot.last_texts[3:] == ["hours?", "Nine to five.", "fees"]
    assert "> About fees" in bot.last_texts[2]
    assert "attack" in texts(await client.get_messages("s"))


async def test_passages_stand_where_they_stood_so_that_signatures_hold(referee):
    referee.script(Reply(reasoning="a", calls=[("lookup", {})]), Reply(reasoning="b"))
    client = client_for({"a": route_for(referee, "anthropic")}, responders=[Gate()])
    transcript = [Message.user("fees")]
    for _ in range(3):
        reply = await client.dispatch(transcript, tools=[LOOKUP])
        results = [Message.tool(call.id, "7") for call in reply.tool_calls]
        transcript += [*reply.messages, *(results or [Message.user("more")])]
    assert [request.ok for request in referee.requests] == [True] * 3
    assert str(referee.requests[-1].body).count("About fees") == 1


async def test_dispatch_stores_the_route_and_usage_but_no_messages_and_runs_no_tools():
    def lookup() -> None:
        raise AssertionError("dispatch must not run a tool")

    client = client_for({"a": Bot(), "b": Bot(calling(("lookup", {})))}, router=ByFirstWord())
    reply = await client.dispatch("b please!", session_id="s", tools=[lookup])
    assert [call.name for call in reply.tool_calls] == ["lookup"]
    assert (await client.get_active_route("s"), await client.get_messages("s")) == ("b", [])
    assert [(total.route, total.calls) for total in await client.get_usage()] == [("b", 1)]


@pytest.mark.parametrize("keeps_origin", [True, False])
async def test_tool_results_return_to_their_route_unless_the_session_has_moved(keeps_origin):
    router = ByFirstWord()
    asking = calling(("lookup", {}))
    client = client_for({"a": Bot(), "b": Bot(asking, "ok"), "c": Bot()}, router=router)
    reply = await client.dispatch("b once", session_id="s", tools=[LOOKUP])
    transcript = [
        "b once",
        reply.messages[0] if keeps_origin else asking,
        Message.tool("call0", "7"),
    ]
    continued = await client.dispatch(transcript, session_id="s")
    assert (continued.route, continued.decision.by, router.asked) == ("b", "tool_results", 1)
    await client.set_active_route("s", "c")
    assert (await client.dispatch(transcript, session_id="s")).route == "c"


async def test_a_bots_state_returns_to_it_alone_and_cannot_be_changed_in_the_log():
    def counter(messages, request):
        state = next((m.state for m in reversed(messages) if m.state), {"n": 0})
        state["n"] += 1
        return Message.assistant(f"{request.session_id}{state['n']}", state=state)

    other = Bot()
    client = client_for({"counter": counter, "other": other})
    for route in ("counter", "other", "counter"):
        reply = await client.get_response("hi", session_id="s", route=route)
    assert reply.text == "s2"
    assert [message.state for message in other.seen[0]] == [None] * 3
    assert (await client.get_messages("s"))[1].state == {"n": 1}


async def test_side_calls_are_retried_and_counted_and_a_recorded_step_is_not_repeated():
    async def script(messages, request):
        await request.context.ask("llm", "classify", task="classify")
        await request.context.record(calling(("book", {})))
        raise OverloadedError("after the action")

    spare = Bot()
    routes = {"script": script, "llm": Bot(OverloadedError("once"), "booking"), "spare": spare}
    client = client_for(routes, fallbacks={"script": ["spare"]})
    with pytest.raises(OverloadedError, match="after the action") as caught:
        await client.get_response("hi", session_id="s")
    assert [attempt.route for attempt in caught.value.attempts] == ["llm", "script"]
    assert [message.private for message in await client.get_messages("s")] == [False, True]
    assert [total.route for total in await client.get_usage("s")] == ["llm"]
    await client.get_response("again", session_id="s", route="spare")
    assert [texts(seen) for seen in spare.seen] == [["hi", "again"]]
