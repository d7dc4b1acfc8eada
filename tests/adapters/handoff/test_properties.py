import base64
import json
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from routing_adapters.handoff.rendering import Renderer
from routing_adapters.handoff.visibility import Target
from routing_client import MediaPart, Message, Origin, Profile, ReasoningPart, ToolCallPart
from tests.adapters.handoff.histories import PNG
from tests.bots import client_for
from tests.referee import Referee, Reply
from tests.routes import DIALECTS, route_for, wire_of

PHOTO = MediaPart(media_type="image/png", data=base64.b64decode(PNG))
TOOL = {"type": "function", "function": {"name": "depot.stock", "parameters": {"type": "object"}}}
MINE = Origin(protocol="p", endpoint="e", model="mine")

ids = st.sampled_from(["", "aaaa11111", "call.1", "x" * 80])
text = st.sampled_from(["", " ", "words"])
content = st.lists(text | st.just(PHOTO), max_size=2)
calls = st.builds(
    ToolCallPart,
    id=ids,
    name=st.sampled_from(["stock", "depot.stock"]),
    raw_arguments=st.sampled_from(["{}", "", "[1]", '{"a']),
    opaque=st.none(),
)
replies = st.builds(
    lambda parts, origin: Message.assistant(*parts).model_copy(update={"origin": origin}),
    st.lists(text | calls | st.sampled_from([PHOTO, ReasoningPart(text="hmm")]), max_size=3),
    st.sampled_from([None, MINE, Origin(protocol="other")]),
)
histories = st.lists(
    replies
    | content.map(lambda parts: Message.user(*parts))
    | text.map(Message.system)
    | st.builds(lambda call_id, parts: Message.tool(call_id, *parts), ids, content),
    min_size=1,
    max_size=12,
)
profiles = st.builds(
    Profile,
    context_window=st.sampled_from([None, 8]),
    supports_media_in_results=st.booleans(),
    supports_later_system=st.booleans(),
    supports_tools=st.booleans(),
    requires_reply_to_results=st.booleans(),
    requires_alternation=st.booleans(),
)


def turns_of(rendering):
    return [list(turn.messages) for turn in rendering.turns]


@settings(max_examples=200)
@given(histories, profiles)
def test_a_finished_turn_never_changes_and_the_cache_changes_nothing(history, profile):
    target, cached = Target(MINE.issuer, profile), Renderer()
    whole = turns_of(Renderer().render(history, target))
    for length in [*range(1, len(history) + 1), *range(len(history), 0, -1)]:
        fresh = Renderer().render(history[:length], target)
        warm = cached.render(history[:length], target, cache_key="s")
        assert turns_of(fresh)[:-1] == whole[: len(fresh.turns) - 1]
        assert (turns_of(warm), warm.changes) == (turns_of(fresh), fresh.changes)


@settings(max_examples=200)
@given(histories, profiles)
def test_what_a_model_was_sent_is_a_prefix_of_what_follows_its_reply(history, profile):
    target = Target(MINE.issuer, profile)
    reply = Message.assistant("answer").model_copy(update={"origin": MINE})
    before, after = (
        [message for turn in Renderer().render(messages, target).turns for message in turn.messages]
        for messages in (history, [*history, reply, Message.user("next")])
    )
    assert after[: len(before) + 1] == [*before, reply]
    assert not profile.requires_alternation or all(
        a.role != b.role for a, b in pairwise(after) if a.role in ("user", "assistant")
    )


@settings(max_examples=60)
@given(histories)
def test_any_history_is_accepted_by_every_dialect(history):
    with Referee(strict=True) as referee:
        routes = {dialect: route_for(referee, dialect) for dialect in DIALECTS}
        with client_for(routes).sync as client:
            for dialect in DIALECTS:
                client.dispatch([*history, Message.assistant("so")], route=dialect, tools=[TOOL])
    assert [request.findings for request in referee.requests] == [[]] * len(DIALECTS)


steps = st.fixed_dictionaries(
    {
        "route": st.sampled_from(DIALECTS),
        "reasoning": st.booleans(),
        "calls": st.integers(0, 2),
        "image": st.booleans(),
        "interrupt": st.sampled_from([False, False, True]),
        "stream": st.booleans(),
    }
)


@settings(max_examples=30)
@given(st.lists(steps, min_size=4, max_size=10))
def test_a_conversation_survives_a_switch_at_every_step(conversation):
    with Referee(strict=True) as referee:
        routes = {dialect: route_for(referee, dialect) for dialect in DIALECTS}
        with client_for(routes).sync as client:
            said, thoughts, waiting = [], {}, []
            for n, step in enumerate(conversation):
                reply = take_step(client, referee, n, step, waiting, said)
                request = referee.requests[-1]
                sent = json.dumps(request.body)
                assert (request.dialect, request.findings) == (wire_of(step["route"]), [])
                assert [text for text in said if text not in sent] == []
                assert {thoughts[t] for t in thoughts if t in sent} <= {step["route"]}
                said += [reply.text, *(call.arguments["sku"] for call in reply.tool_calls)]
                thoughts[f"<thought {n}>"], waiting = step["route"], reply.tool_calls
    assert len(referee.requests) == len(conversation)


def take_step(client, referee, n, step, waiting, said):
    media = [PHOTO] if step["image"] and step["route"] != "deepseek" else []
    if waiting and not step["interrupt"]:
        input = [Message.tool(c.id, f"<result {n}.{i}>", *media) for i, c in enumerate(waiting)]
    else:
        input = [Message.user(f"<question {n}>", *media)]
    said += [message.text for message in input]
    referee.script(
        Reply(
            f"<answer {n}>",
            calls=[("lookup", {"sku": f"<sku {n}.{i}>"}) for i in range(step["calls"])],
            reasoning=f"<thought {n}>" if step["reasoning"] else None,
        )
    )
    client.set_active_route("s", step["route"])
    if step["stream"]:
        return list(client.get_streaming_response(input, session_id="s", tools=[TOOL]))[-1].response
    return client.get_response(input, session_id="s", tools=[TOOL])
