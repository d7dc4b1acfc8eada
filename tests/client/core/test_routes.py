import pickle

import pytest

from routing_client import (
    ChatOptions,
    Completion,
    ConfigurationError,
    FunctionAdapter,
    InMemoryHistoryProvider,
    Message,
    ServiceManagedHistoryError,
    UnknownRouteError,
)
from tests.bots import Bot, answer, client_for, texts
from tests.routes import route_for


def two_routes(**settings):
    return client_for({"a": Bot("from a"), "b": Bot("from b")}, **settings)


@pytest.mark.parametrize(("default", "expected"), [(None, "a"), ("b", "b")])
async def test_a_new_session_is_on_the_default_which_is_never_stored(default, expected):
    client = two_routes(default_route=default)
    reply = await client.get_response("hi", session_id="s")
    assert (reply.route, reply.decision.by) == (expected, "default")
    assert await client.get_active_route("s") == expected
    assert (await client.get_session("s")).route is None


async def test_a_switch_carries_the_history_and_leaves_other_sessions_alone():
    second = Bot()
    client = client_for({"a": Bot("from a"), "b": second})
    await client.get_response("one", session_id="s")
    await client.set_active_route("s", "b")
    reply = await client.get_response("two", session_id="s")
    assert (reply.route, reply.decision.by) == ("b", "session")
    assert second.last_texts == ["one", "from a", "two"]
    assert (await client.get_session("s")).route_set_by == "application"
    assert (await client.get_response("hi", session_id="other")).route == "a"
    await client.reset_active_route("s")
    assert await client.get_active_route("s") == "a"


async def test_an_override_serves_one_turn():
    client = two_routes()
    assert (await client.get_response("hi", session_id="s", route="b")).text == "from b"
    assert (await client.get_response("hi", session_id="s")).text == "from a"


async def test_an_unknown_route_is_refused_at_once_with_the_real_ones():
    client = two_routes()
    listed = "no route 'c'. The routes are: 'a', 'b'"
    for settings in ({"default_route": "c"}, {"fallbacks": {"a": ["c"]}}, {"summarizer": "c"}):
        with pytest.raises(UnknownRouteError, match=listed):
            two_routes(**settings)
    with pytest.raises(UnknownRouteError, match=listed):
        await client.set_active_route("s", "c")
    with pytest.raises(UnknownRouteError, match=listed) as caught:
        client.get_streaming_response("hi", session_id="s", route="c")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    assert await client.list_sessions() == []


async def test_a_session_on_a_removed_route_is_never_moved_silently():
    history = InMemoryHistoryProvider()
    client = two_routes(history=history)
    await client.set_active_route("s", "b")
    client.remove_route("b")
    with pytest.raises(UnknownRouteError, match="set_active_route"):
        await client.get_response("hi", session_id="s")
    with pytest.raises(UnknownRouteError):
        await client.get_active_route("s")
    assert await client.get_messages("s") == []
    client.add_route("b", FunctionAdapter(Bot("back")))
    assert (await client.get_response("hi", session_id="s")).text == "back"


def test_routes_change_only_through_their_mutators():
    client = two_routes(default_route="a")
    with pytest.raises(TypeError):
        client.routes["c"] = FunctionAdapter(Bot())
    with pytest.raises(ConfigurationError, match="replace=True"):
        client.add_route("a", FunctionAdapter(Bot()))
    with pytest.raises(ConfigurationError, match="is the default"):
        client.remove_route("a")
    client.add_route("a", FunctionAdapter(Bot("new")), replace=True)
    assert client.sync.get_response("hi", session_id="s").text == "new"


@pytest.mark.parametrize(
    ("routes", "remedy"),
    [({}, "at least one route"), ({"a": "gpt-5"}, "PREFIX:MODEL"), ({"a": 3}, "not an adapter")],
)
def test_bad_routes_name_the_remedy(routes, remedy):
    with pytest.raises(ConfigurationError, match=remedy):
        client_for(routes)


class Minimal:
    async def complete(self, request):
        return Completion(Message.assistant(" | ".join(texts(request.messages))))


@pytest.mark.parametrize("stream", [False, True])
async def test_an_adapter_needs_one_method_and_instructions_are_sent_but_not_stored(stream):
    client = client_for({"mine": Minimal()}, instructions="Be brief.")
    reply = await answer(client, "hi", stream=stream, instructions="In French.")
    assert reply.text == "Be brief.\n\nIn French. | hi"
    assert [message.role for message in await client.get_messages("s")] == ["user", "assistant"]


class Stateful(Minimal):
    service_managed_history = True


def test_an_adapter_that_declares_service_managed_history_is_refused():
    with pytest.raises(ServiceManagedHistoryError, match="cannot move"):
        client_for({"theirs": Stateful()})
    client = two_routes()
    with pytest.raises(ServiceManagedHistoryError, match="'theirs'"):
        client.add_route("theirs", Stateful())
    assert list(client.routes) == ["a", "b"]


@pytest.mark.parametrize(
    ("dialect", "body"),
    [
        ("responses", {"store": True}),
        ("responses", {"previous_response_id": "resp_1"}),
        ("responses", {"conversation": "conv_1"}),
        ("anthropic", {"thread": {"type": "create"}}),
        ("gemini", {"previous_response_id": "resp_1"}),
    ],
)
async def test_service_managed_history_is_refused_on_a_route_and_on_a_call(referee, dialect, body):
    stateful = route_for(referee, dialect, extra_body=body)
    with pytest.raises(ServiceManagedHistoryError, match=next(iter(body))):
        client_for({"a": stateful})
    client = client_for({"a": route_for(referee, dialect)})
    with pytest.raises(ServiceManagedHistoryError):
        await client.get_response("hi", session_id="s", options=ChatOptions(extra_body=body))
    with pytest.raises(ServiceManagedHistoryError):
        ChatOptions(**body)
    assert referee.requests == []


@pytest.mark.parametrize(
    "settings",
    [
        {"fallbacks": ["b"]},
        {"retry": 3},
        {"max_tool_rounds": None},
        {"instructions": ["x"]},
        {"responders": 3},
        {"router": 3},
        {"history": 3},
    ],
    ids=str,
)
def test_a_setting_of_the_wrong_type_is_named(settings):
    with pytest.raises(ConfigurationError, match=next(iter(settings))):
        two_routes(**settings)
