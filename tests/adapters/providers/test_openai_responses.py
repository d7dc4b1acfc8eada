import pytest

from routing_history.messages import MediaPart, Message, ReasoningPart
from tests.adapters.calls import ask, each_mode, results_for, sse
from tests.referee import Reply
from tests.routes import route_for

HI, NEXT = Message.user("Hi"), Message.user("Next")


def answer(streamed, *output, status="completed", **fields):
    response = {"status": status, "output": output, **fields}
    event = {"type": f"response.{status}", "response": response}
    return Reply(body=sse(event) if streamed else response)


def said(text, **fields):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "id": "msg_1", "role": "assistant", "content": content, **fields}


async def reasoned_reply(referee, adapter):
    referee.script(Reply("Looking", reasoning="hmm", calls=[("lookup", {})]))
    return (await ask(adapter)).message


async def sent_back(referee, adapter, message):
    await ask(adapter, HI, message, *(results_for(message) or [NEXT]))
    return referee.requests[-1].body["input"][1:-1]


async def test_nothing_is_stored_and_reasoning_returns_with_its_items(referee):
    adapter = route_for(referee, "responses")
    items = await sent_back(referee, adapter, await reasoned_reply(referee, adapter))
    assert [item["id"].split("_")[0] for item in items] == ["rs", "msg", "fc"]
    assert [request.body["store"] for request in referee.requests] == [False, False]


@pytest.mark.parametrize(
    "first", [(), (ReasoningPart(opaque={"type": "reasoning", "id": "rs_1"}),)]
)
async def test_ids_go_when_their_reasoning_cannot_be_sent(referee, first):
    adapter = route_for(referee, "responses")
    message = await reasoned_reply(referee, adapter)
    items = await sent_back(referee, adapter, Message.assistant(*first, *message.parts[1:]))
    assert [item.get("id") for item in items] == [None, None]


async def test_reasoning_that_led_to_nothing_is_left_out(referee):
    adapter = route_for(referee, "responses")
    message = await reasoned_reply(referee, adapter)
    items = await sent_back(referee, adapter, Message.assistant("So far", message.parts[0]))
    assert items == [{"role": "assistant", "content": "So far"}]


async def test_reasoning_that_cannot_be_replayed_is_listed(referee):
    adapter = route_for(referee, "responses")
    referee.script(Reply("Done", reasoning="hmm"))
    thought, text = (await ask(adapter)).message.parts
    bare = ReasoningPart(opaque={"type": "reasoning", "id": "rs_1"})
    for parts, kinds in (
        ((thought, text), []),
        ((bare, text), ["reasoning"]),
        (("So far", thought), ["reasoning"]),
    ):
        completion = await ask(adapter, HI, Message.assistant(*parts), NEXT)
        assert [change.kind for change in completion.changes] == kinds


async def test_phases_are_kept(referee):
    adapter = route_for(referee, "responses")
    referee.script(answer(False, said("A", phase="commentary"), said("B", phase="final_answer")))
    items = await sent_back(referee, adapter, (await ask(adapter)).message)
    assert [item["phase"] for item in items] == ["commentary", "final_answer"]


@each_mode
@pytest.mark.parametrize(
    ("reason", "expected"), [("max_output_tokens", "length"), ("content_filter", "content_filter")]
)
async def test_an_incomplete_response_does_not_raise(referee, streamed, reason, expected):
    referee.script(answer(streamed, status="incomplete", incomplete_details={"reason": reason}))
    assert (await ask(route_for(referee, "responses"), streamed=streamed)).finish_reason == expected


async def test_a_refusal_is_the_text(referee):
    referee.script(answer(False, said("", content=[{"type": "refusal", "refusal": "No"}])))
    completion = await ask(route_for(referee, "responses"))
    assert (completion.message.text, completion.finish_reason) == ("No", "content_filter")


async def test_what_a_server_tool_printed_is_readable(referee):
    outputs = [{"type": "logs", "logs": "1024"}, {"type": "image", "url": "data:image/png;AAAA"}]
    run = {"type": "code_interpreter_call", "id": "ci_1", "code": "2**10", "outputs": outputs}
    referee.script(answer(False, run, said("Done")))
    step = (await ask(route_for(referee, "responses"))).message.parts[0]
    assert (step.name, step.text) == ("code_interpreter", "code: 2**10\nlogs: 1024")


async def test_an_image_stays_in_its_tool_result(referee):
    adapter = route_for(referee, "responses")
    message = await reasoned_reply(referee, adapter)
    image = MediaPart(media_type="image/png", data=b"\x89PNG")
    await ask(adapter, HI, message, Message.tool(message.tool_calls[0].id, "Here", image))
    output = referee.requests[-1].body["input"][-1]["output"]
    assert [part["type"] for part in output] == ["input_text", "input_image"]


async def test_a_summary_setting_joins_the_effort(referee):
    adapter = route_for(referee, "responses", extra_body={"reasoning": {"summary": "auto"}})
    await ask(adapter, reasoning_effort="low")
    assert referee.requests[-1].body["reasoning"] == {"effort": "low", "summary": "auto"}
