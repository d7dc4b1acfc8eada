"""Answers as the SDKs expect them, also while the model is silent or writes a long call."""

import asyncio
import json
import sqlite3
import threading
from contextlib import closing

import anthropic
import httpx2
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from routing_adapters.wire.responses.caller_tools import InputReader
from routing_client import (
    CallPiece,
    Cascade,
    ChatOptions,
    Completion,
    Delta,
    MediaPart,
    Message,
    OverloadedError,
    ToolCallPart,
    Usage,
)
from routing_client.http import replies
from tests.adapters.calls import each_mode
from tests.bots import SlowToLoad
from tests.client.gateway.callers import (
    CHAT,
    MESSAGES,
    RESPONSES,
    assistant,
    body_for,
    events_in,
    post,
    user,
)
from tests.referee import Reply

PATHS = (CHAT, RESPONSES, MESSAGES)
each_api = pytest.mark.parametrize("path", PATHS)
HELLO = [user("Hi")]


class Playing:
    """Streams its steps. At an event, it waits until the test has set that."""

    def __init__(self, *steps):
        self.steps = steps

    async def complete(self, request):
        return self.steps[-1]

    async def stream(self, request):
        for step in self.steps:
            if isinstance(step, threading.Event):
                assert await asyncio.to_thread(step.wait, 30)
            elif isinstance(step, Exception):
                raise step
            else:
                yield step


def piece(index, arguments):
    return Delta(calls=[CallPiece(index, f"call_{index}", "shell", arguments)])


def calls(*arguments, text=(), finish_reason="tool_calls"):
    parts = (
        ToolCallPart(id=f"call_{n}", name="shell", raw_arguments=a) for n, a in enumerate(arguments)
    )
    return Completion(Message.assistant(*text, *parts), finish_reason)


def final(url, path, streamed=True, **fields):
    """The reply as its own SDK puts it together."""
    body, settings = body_for(path, HELLO, **fields), {"api_key": "none", "max_retries": 0}
    if path == MESSAGES:
        api, body = (
            anthropic.Anthropic(base_url=url, **settings).messages,
            body | {"max_tokens": 99},
        )
    else:
        sdk = openai.OpenAI(base_url=f"{url}/v1", **settings)
        api = sdk.responses if path == RESPONSES else sdk.chat.completions
    if not streamed:
        return api.create(**body)
    with api.stream(**body) as stream:
        name = {CHAT: "completion", RESPONSES: "response", MESSAGES: "message"}[path]
        return getattr(stream, f"get_final_{name}")()


def said_and_called(url, path, **fields):
    reply = final(url, path, **fields)
    if path == MESSAGES:
        text = "".join(block.text for block in reply.content if block.type == "text")
        return text, [block.input for block in reply.content if block.type == "tool_use"]
    if path == RESPONSES:
        made = [item for item in reply.output if item.type == "function_call"]
        return reply.output_text, [json.loads(call.arguments) for call in made]
    message = reply.choices[0].message
    return message.content or "", [
        json.loads(c.function.arguments) for c in message.tool_calls or ()
    ]


def read_on(url, path, awaited, event, **fields):
    """A stream's lines. `event` is set once a line has the awaited text."""
    lines, body = [], body_for(path, HELLO, stream=True, **fields)
    with httpx2.stream("POST", url + path, json=body, timeout=30) as reply:
        for line in reply.iter_lines():
            lines.append(line)
            if awaited in line:
                event.set()
    return "\n".join(lines)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(replies, "KEEP_ALIVE", 0.01)


@pytest.mark.parametrize(
    ("path", "sign"),
    [(CHAT, ": keep-alive"), (RESPONSES, "in_progress"), (MESSAGES, "event: ping")],
)
def test_a_silent_stream_opens_and_still_fails_over(gateway, impatient, path, sign):
    silent = Playing(heard := threading.Event(), OverloadedError("Busy"))
    spare = Playing(Delta("Eleven."), Completion(Message.assistant("Eleven.")))
    url = gateway({"silent": silent, "spare": spare}, fallbacks={"silent": ["spare"]})
    assert "Eleven." in read_on(url, path, sign, heard)
    assert final(url, path).model == "spare"


@each_api
def test_a_failure_after_a_silence_comes_as_an_event(gateway, impatient, path):
    url = gateway({"silent": Playing(heard := threading.Event(), OverloadedError("Busy"))})
    assert "overloaded" in read_on(url, path, "", heard)


@each_api
def test_a_calls_arguments_are_streamed_as_they_come(gateway, path):
    steps = piece(0, '{"line": "first'), (seen := threading.Event()), piece(0, ' second"}')
    url = gateway({"main": Playing(*steps, calls('{"line": "first second"}'))})
    assert "second" in read_on(url, path, "first", seen)


@each_api
@pytest.mark.parametrize("route", ["openai", "responses", "anthropic", "gemini"])
def test_each_routes_calls_arrive_whole(gateway, referee, path, route):
    made = [{"line": "ls é"}, {}, {"line": "pwd"}]
    referee.script(Reply("Looking.", calls=[("shell", each) for each in made], reasoning="Hm."))
    assert said_and_called(gateway(), path, model=route) == ("Looking.", made)


@pytest.mark.parametrize("route", ["openai", "responses", "anthropic"])
def test_a_providers_pieces_are_passed_on_under_the_callers_name(gateway, referee, route):
    url, tool = gateway(), {"name": "sea.tide", "input_schema": {"type": "object"}}
    post(url, MESSAGES, HELLO, model="anthropic", tools=[tool])
    referee.script(Reply(calls=[(referee.requests[0].body["tools"][0]["name"], {"port": "north"})]))
    events = events_in(post(url, MESSAGES, HELLO, model=route, tools=[tool], stream=True))
    assert events[1]["content_block"]["name"] == "sea.tide"
    assert [event["type"] for event in events].count("content_block_delta") == 2


@each_api
def test_interleaved_calls_and_later_text_are_put_in_order(gateway, path):
    steps = (
        Delta("One. "),
        piece(0, '{"line":'),
        piece(1, '{"line":'),
        Delta("Two."),
        piece(0, '"a"}'),
    )
    answer = calls('{"line":"a"}', '{"line":"b"}', text=["One. Two."])
    url = gateway({"main": Playing(*steps, piece(1, '"b"}'), answer)})
    assert said_and_called(url, path) == ("One. Two.", [{"line": "a"}, {"line": "b"}])


def test_a_call_that_is_cut_short_never_ends_for_codex_to_run(gateway):
    url = gateway(
        {"main": Playing(piece(0, '{"line": "rm'), calls('{"line": "rm', finish_reason="length"))}
    )
    kinds = [event["type"] for event in events_in(post(url, RESPONSES, HELLO, stream=True))]
    assert kinds[-2:] == ["response.function_call_arguments.delta", "response.incomplete"]


@each_api
@pytest.mark.parametrize("ending", [calls('{"line": "b"}'), OverloadedError("Busy")])
def test_a_call_that_has_begun_is_not_spliced_with_another(gateway, path, ending):
    routes = {"main": Playing(piece(0, '{"line": "a"}'), ending), "spare": lambda _: "Spare."}
    reply = post(gateway(routes, fallbacks={"main": ["spare"]}), path, HELLO, stream=True)
    assert "error" in json.dumps(events_in(reply)[-1]) and "Spare" not in reply.text


@given(st.text(), st.integers(1, 9), st.booleans())
def test_a_custom_tools_text_is_read_from_any_pieces(text, size, is_escaped):
    written, reader = (
        json.dumps({"input": text, "more": "x"}, ensure_ascii=is_escaped),
        InputReader(),
    )
    assert "".join(reader.read(written[n : n + size]) for n in range(0, len(written), size)) == text


@each_api
@each_mode
def test_a_broken_answer_is_an_error(gateway, path, streamed):
    url = gateway(
        {"main": Playing(Delta("I will"), Completion(Message.assistant("I will"), "error"))}
    )
    with pytest.raises((openai.APIError, anthropic.APIError), match="broke off"):
        final(url, path, streamed)


@each_mode
def test_a_refusal_stays_a_refusal(gateway, referee, streamed):
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "delta" if streamed else "message": {"refusal": "No."},
    }
    body = {"choices": [choice]}
    referee.script(*[Reply(body=f"data: {json.dumps(body)}\n\n" if streamed else body)] * 3)
    url = gateway()
    chat, response, message = (final(url, path, streamed) for path in PATHS)
    assert (chat.choices[0].message.refusal, chat.choices[0].message.content) == ("No.", None)
    assert (response.status, response.output[0].content[0].refusal) == ("completed", "No.")
    assert message.stop_reason == "refusal"


@pytest.mark.parametrize(
    ("route", "body"),
    [
        (
            "anthropic",
            {
                "content": [{"type": "text", "text": "a"}],
                "stop_reason": "stop_sequence",
                "stop_sequence": "</b>",
            },
        ),
        (
            "openai",
            {
                "choices": [
                    {"message": {"content": "a"}, "finish_reason": "stop", "stop_reason": "</b>"}
                ]
            },
        ),
    ],
)
@each_mode
def test_the_stop_sequence_is_named(gateway, referee, route, body, streamed):
    referee.script(Reply(body=body))
    reply = final(gateway(), MESSAGES, streamed, model=route, stop_sequences=["</a>", "</b>"])
    assert (reply.stop_reason, reply.stop_sequence) == ("stop_sequence", "</b>")


@each_mode
def test_an_image_arrives_or_is_named(gateway, streamed):
    image = MediaPart(media_type="image/png", data=b"PNG")
    url = gateway({"main": Playing(Completion(Message.assistant(image)))})
    assert [item.result for item in final(url, RESPONSES, streamed).output] == ["UE5H"]
    [shown] = final(url, CHAT, streamed).choices[0].message.images
    assert shown["image_url"]["url"] == "data:image/png;base64,UE5H"
    assert post(url, MESSAGES, HELLO).headers["x-routing-left-out"] == "image"


def test_cache_writes_are_counted_on_chat_completions(gateway):
    usage = Usage(input_tokens=60, cache_write_tokens=50)
    url = gateway({"main": Playing(Completion(Message.assistant("Hi"), usage=usage))})
    assert final(url, CHAT, False).usage.prompt_tokens_details.cache_write_tokens == 50


def test_message_start_has_the_providers_count_or_else_an_estimate(gateway):
    url, items = gateway(), [user("word " * 100)]
    counted, estimated = (
        events_in(post(url, MESSAGES, items, model=route, stream=True))[0]["message"]["usage"]
        for route in ("anthropic", "openai")
    )
    assert (counted["input_tokens"], counted["cache_read_input_tokens"]) == (60, 40)
    assert 100 < estimated["input_tokens"] < 300


def test_routes_are_loaded_before_health_says_yes(gateway):
    slow, broken = SlowToLoad(), SlowToLoad(failure=ImportError("no SDK"))
    assert httpx2.get(gateway({"broken": broken, "slow": slow}) + "/health").status_code == 200
    assert slow.loaded


@pytest.mark.parametrize("headers", [{}, {"x-session-id": "s"}])
def test_transcripts_that_open_alike_are_each_stored_once(gateway, tmp_path, headers):
    workers, opening = [gateway(), gateway()], {"role": "system", "content": "Be brief."}
    chats = {name: [opening] for name in ("ada", "bob")}
    for number in range(6):
        for name, chat in chats.items():
            chat.append(user(f"{name} asks {number}"))
            last = post(workers[number % 2], RESPONSES, chat, headers, store=True).json()
            chat.append(assistant("ok"))
    with closing(sqlite3.connect(tmp_path / "chats.db")) as database:
        assert "".join(database.iterdump()).count("bob asks 0") == 1
    assert post(workers[0], RESPONSES, HELLO, previous_response_id=last["id"]).is_success


def test_a_cascade_still_passes_on_a_call_that_is_cut_short(gateway):
    cheap = Playing(piece(0, '{"line": "rm'), calls('{"line": "rm', finish_reason="content_filter"))
    routes = {"steps": Cascade(["cheap", "strong"]), "cheap": cheap, "strong": lambda _: "Done."}
    assert said_and_called(gateway(routes), MESSAGES) == ("Done.", [])


def test_a_stream_that_opens_in_silence_names_only_what_every_route_lacks(gateway, impatient):
    searching = Playing(heard := threading.Event(), Completion(Message.assistant("Hi")))
    searching.options = ChatOptions(extra_body={"tools": [{"type": "web_search"}]})
    tools = [{"type": "web_search"}, {"type": "file_search"}]
    body = body_for(RESPONSES, HELLO, tools, stream=True)
    with httpx2.stream("POST", gateway({"main": searching}) + RESPONSES, json=body) as reply:
        heard.set()
        assert reply.headers["x-routing-left-out"] == "file_search"
