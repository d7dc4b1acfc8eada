import asyncio
import gc
import threading
import weakref
from functools import partial

import pytest
from pydantic import BaseModel

from routing_client import (
    ChatOptions,
    InvalidInputError,
    MediaPart,
    Message,
    OverloadedError,
    ServerToolPart,
    StructuredOutputError,
    Tool,
    ToolCallPart,
    ToolLimitError,
)
from tests.bots import Bot, answer, calling, client_for
from tests.referee import Reply
from tests.routes import DIALECTS, route_for

DECLARED = {"type": "function", "function": {"name": "ask_user", "parameters": {"type": "object"}}}


class Place(BaseModel):
    city: str


def weather(place: Place, days: int = 1) -> dict:
    """Look up the weather.

    Args:
        days: How far ahead.
    """
    return {"city": place.city, "days": days}


async def result_of(tool, arguments, name=None):
    bot = Bot(calling((name or tool.__name__, arguments)), "done")
    reply = await client_for({"a": bot}).get_response("go", session_id="s", tools=[tool])
    assert reply.text == "done"
    return bot.seen[-1][-1].tool_results[0]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
async def test_a_tool_loop_on_every_dialect(referee, dialect, stream):
    referee.script(Reply(calls=[("weather", {"place": {"city": "Oslo"}})]), Reply("Cold."))
    client = client_for({"a": route_for(referee, dialect)})
    reply = await answer(client, "Weather?", stream=stream, tools=[weather])
    assert reply.text == "Cold."
    assert [message.role for message in reply.messages] == ["assistant", "tool", "assistant"]
    assert reply.messages[1].text == '{"city":"Oslo","days":1}'
    assert (await client.get_messages("s"))[1:] == reply.messages
    assert [(q.ok, q.stream) for q in referee.requests] == [(True, stream)] * 2
    assert "How far ahead." in str(referee.requests[0].body)
    [total] = await client.get_usage("s")
    assert (total.route, total.calls, total.usage.input_tokens) == ("a", 2, 200)
    assert (reply.usage.cached_tokens, reply.usage.output_tokens) == (80, 40)


async def test_sync_and_async_calls_run_concurrently():
    barrier = threading.Barrier(13, timeout=20)

    def blocking() -> int:
        return barrier.wait()

    async def waiting() -> int:
        return await asyncio.to_thread(barrier.wait)

    bot = Bot(calling(*[("blocking", {})] * 12, ("waiting", {})), "done")
    await client_for({"a": bot}).get_response("go", session_id="s", tools=[blocking, waiting])
    assert sorted(int(message.text) for message in bot.seen[-1][2:]) == list(range(13))


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({}, "place: Field required"),
        ({"place": {"city": "Oslo"}, "days": "many"}, "days: Input should be a valid integer"),
        ({"place": {"city": "Oslo"}, "extra": 1}, "extra: Extra inputs are not permitted"),
        ([1], "Input should be an object"),
    ],
)
async def test_invalid_arguments_go_back_to_the_model(arguments, problem):
    result = await result_of(weather, arguments)
    assert result.is_error
    assert problem in result.text


@pytest.mark.parametrize(
    "error", [KeyError("sku"), StopIteration(), SystemExit(2), asyncio.CancelledError()]
)
async def test_an_exception_becomes_an_error_result(error):
    def broken() -> str:
        raise error

    result = await result_of(broken, {})
    assert result.is_error
    assert type(error).__name__ in result.text


async def test_a_made_up_tool_is_corrected():
    result = await result_of(weather, {}, name="wether")
    assert (result.is_error, result.text) == (
        True,
        "There is no tool 'wether'. The tools are: weather.",
    )


async def test_any_parameter_name_works_and_bound_ones_stay_bound():
    def awkward(json: str, /, _id: int, model_config: bool, user: str) -> str:
        return f"{json} {_id} {model_config} {user}"

    tool, arguments = partial(awkward, user="ada"), {"json": "j", "_id": 1, "model_config": True}
    assert (await result_of(tool, arguments, "awkward")).text == "j 1 True ada"
    assert (await result_of(tool, arguments | {"user": "root"}, "awkward")).is_error


async def test_a_tool_can_return_media_and_text_that_is_not_unicode():
    photo = MediaPart(media_type="image/png", data=b"\x89PNG")

    def look() -> list:
        return ["name\udce9", photo]

    result = await result_of(look, {})
    assert (result.text, result.content[1]) == ("name\\udce9", photo)


async def test_the_loop_is_bounded_and_keeps_its_rounds():
    client = client_for({"a": Bot(calling(("weather", {})))}, max_tool_rounds=3)
    with pytest.raises(ToolLimitError, match="after 3 rounds") as caught:
        await client.get_response("go", session_id="s", tools=[weather])
    assert len(await client.get_messages("s")) == 1 + 3 * 2
    assert caught.value.reply.finish_reason == "tool_calls"


async def test_a_declared_tool_is_left_to_the_caller_beside_those_that_ran():
    bot = Bot(calling(("weather", {"place": {"city": "Oslo"}}), ("ask_user", {"q": 1})), "done")
    client = client_for({"a": bot})
    reply = await client.get_response("go", session_id="s", tools=[weather, DECLARED])
    [call] = reply.tool_calls
    assert (call.name, call.arguments, reply.finish_reason) == ("ask_user", {"q": 1}, "tool_calls")
    result = {"role": "tool", "tool_call_id": call.id, "content": "yes"}
    assert (await client.get_response(result, session_id="s")).text == "done"
    assert [message.role for message in bot.seen[-1]] == ["user", "assistant", "tool", "tool"]


async def test_calls_that_share_an_id_keep_their_own_results():
    def echo(text: str) -> str:
        return text

    twins = [ToolCallPart(id="0", name="echo", raw_arguments=f'{{"text": "{t}"}}') for t in "xy"]
    client = client_for({"a": Bot(Message.assistant(*twins), "done")})
    reply = await client.get_response("go", session_id="s", tools=[echo])
    results = {r.call_id: r.text for message in reply.messages for r in message.tool_results}
    assert [results[call.id] for call in reply.messages[0].tool_calls] == ["x", "y"]


async def test_a_call_is_saved_before_its_tool_runs_and_survives_a_later_failure():
    async def peek() -> str:
        return str([message.role for message in await client.get_messages("s")])

    client = client_for({"a": Bot(calling(("peek", {})), OverloadedError("down"))})
    with pytest.raises(OverloadedError):
        await client.get_response("go", session_id="s", tools=[peek])
    assert (await client.get_messages("s"))[-1].text == "['user', 'assistant']"


async def test_a_forced_choice_holds_for_the_first_round_alone(referee):
    referee.script(Reply(calls=[("weather", {"place": {"city": "Oslo"}})]))
    client = client_for({"a": route_for(referee, "openai")})
    options = ChatOptions(tool_choice="required")
    await client.get_response("go", session_id="s", tools=[weather], options=options)
    assert [q.body["tool_choice"] for q in referee.requests] == ["required", "auto"]


class Opaque:
    pass


def takes_anything(thing: Opaque):
    return thing


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"tools": [weather, weather]}, "Two tools are named"),
        ({"tools": weather}, "must be a list"),
        ({"tools": [{"type": "web_search"}]}, "extra_body"),
        ({"tools": [{"name": "f", "input_schema": {}}]}, '"parameters"'),
        ({"tools": [takes_anything]}, "cannot be described"),
        ({"options": {"tool_choice": "nothing"}}, "it has none"),
        ({"options": {"max_token": 5}}, "max_token"),
        ({"output_type": dict}, "pydantic model"),
    ],
)
async def test_bad_arguments_name_their_cause(arguments, cause):
    with pytest.raises(InvalidInputError, match=cause):
        await client_for({"a": Bot()}).get_response("go", session_id="s", **arguments)


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_structured_output_on_every_dialect(referee, dialect):
    referee.script(Reply('{"city": "Oslo"}'))
    client = client_for({"a": route_for(referee, dialect)})
    reply = await client.get_response("Where?", session_id="s", output_type=Place)
    assert reply.value == Place(city="Oslo")
    assert "city" in str(referee.requests[0].body)


async def test_invalid_structured_output_carries_the_reply_and_saves_nothing():
    client = client_for({"a": Bot('{"town": "Oslo"}')})
    with pytest.raises(StructuredOutputError, match="city: Field required") as caught:
        await client.get_response("Where?", session_id="s", output_type=Place)
    assert caught.value.reply.text == '{"town": "Oslo"}'
    assert await client.get_messages("s") == []


async def test_remarks_before_a_server_side_tool_are_not_part_of_structured_output():
    search = ServerToolPart(name="web_search", text="results")
    client = client_for({"a": Bot(Message.assistant("I'll look.", search, '{"city": "Oslo"}'))})
    reply = await client.get_response("Where?", session_id="s", output_type=Place)
    assert reply.value == Place(city="Oslo")
    assert "[web_search: results]" in str(await client.export_session("s", "openai"))


async def result_of_calling(tool, **arguments):
    client = client_for({"a": Bot(calling(("work", arguments)), "done")})
    return (await client.get_response("Go", session_id="s", tools=[tool])).messages[1].text


async def test_keywords_and_types_that_exist_only_for_a_type_checker():
    def work(ledger: "Ledger", **fields) -> "Receipt":  # noqa: F821
        return f"{ledger} {fields}"

    assert await result_of_calling(partial(work, ledger="L"), a=1) == "L {'a': 1}"


async def test_a_tools_own_schema_and_timeout():
    async def wait(**arguments):
        await asyncio.Event().wait()

    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    tool = Tool(wait, name="work", parameters=schema, timeout=0.01)
    assert "Invalid arguments" in await result_of_calling(tool, n="x")
    assert "timed out" in await result_of_calling(tool, n=1)


async def test_a_requests_closure_is_not_kept_alive():
    def work() -> str:
        return "ok"

    assert await result_of_calling(work) == "ok"
    alive = weakref.ref(work)
    del work
    await asyncio.sleep(0.05)
    gc.collect()
    assert alive() is None
