import json

import openai
import pytest

import routing_client
from routing_client import ChatOptions, Message, RetryPolicy
from routing_client.integrations.openai import async_openai_client, openai_client
from tests.bots import Bot, client_for
from tests.client.integrations.drivers.routes import (
    City,
    Endless,
    claude_and_gpt,
    dialects,
    guard,
    sent,
    thoughts,
)
from tests.referee import Reply
from tests.routes import route_for

HI = [{"role": "user", "content": "Hi"}]
TOOLS = [{"type": "function", "function": {"name": "ping"}}]


@pytest.fixture
def client(referee):
    client = claude_and_gpt(referee, responders=[guard()])
    with client.sync:
        yield client


def create(client, messages=HI, session_id="s", **arguments):
    completions = openai_client(client, session_id).chat.completions
    return completions.create(messages=messages, **{"model": "auto"} | arguments)


def by_hand(completion):
    message = completion.choices[0].message
    calls = {"tool_calls": [c.model_dump() for c in message.tool_calls or ()]}
    return {"role": "assistant", "content": message.content} | (calls if message.tool_calls else {})


def result_of(completion):
    call = completion.choices[0].message.tool_calls[0]
    return {"role": "tool", "tool_call_id": call.id, "content": "pong"}


def test_they_are_the_sdks_own_clients(client):
    assert type(openai_client(client, "s")) is openai.OpenAI
    assert type(async_openai_client(client, "s")) is openai.AsyncOpenAI
    with pytest.raises(routing_client.InvalidInputError, match="session id"):
        openai_client(client, "")


def test_answers_pass_the_sdks_strict_validation(client, referee):
    sdk = openai_client(client, "s").copy(_extra_kwargs={"_strict_response_validation": True})
    referee.script(*[Reply("Wait", calls=[("ping", {})], reasoning="Hm")] * 2)
    request = {"model": "auto", "messages": HI, "tools": TOOLS}

    choice = sdk.chat.completions.create(**request).choices[0]
    chunks = list(sdk.chat.completions.create(**request, stream=True))

    assert (choice.finish_reason, choice.message.reasoning_content) == ("tool_calls", "Hm")
    assert [c.choices[0].finish_reason for c in chunks][-2:] == [None, "tool_calls"]
    assert sum("routing_client" in c.choices[0].delta.to_dict() for c in chunks) == 1
    assert {chunk.model for chunk in chunks} == {"claude"}


def test_a_routes_name_overrides_the_session_for_one_call(client):
    assert create(client, model="gpt").model == "gpt"
    assert create(client).model == "claude"


def test_any_other_model_is_not_found(client):
    with pytest.raises(openai.NotFoundError, match=r"'claude', 'gpt'\. 'auto' follows the session"):
        create(client, model="gpt-4o")


def test_the_sdks_message_object_can_be_appended(referee):
    referee.script(Reply("Wait", calls=[("ping", {})], reasoning="Hm"))
    with (first := claude_and_gpt(referee)).sync, (second := claude_and_gpt(referee)).sync:
        asked = create(first, tools=TOOLS)
        create(second, [*HI, asked.choices[0].message, result_of(asked)], tools=TOOLS)

    assert thoughts(referee.requests[1]) == ["Hm"]


def test_a_message_rebuilt_by_hand_keeps_its_signature(client, referee):
    referee.script(Reply(calls=[("ping", {})], reasoning="Hm"))
    asked = create(client, tools=TOOLS)

    create(client, [*HI, by_hand(asked), result_of(asked)], tools=TOOLS)

    assert dialects(referee) == ["anthropic"] * 2
    assert thoughts(referee.requests[1]) == ["Hm"]


@pytest.mark.parametrize(
    ("dialect", "model"),
    [("anthropic", None), ("anthropic", "claude-haiku-4-5"), ("responses", None), ("openai", None)],
)
def test_a_message_rebuilt_by_hand_works_after_a_restart(referee, dialect, model):
    def start():
        thinking = ChatOptions(reasoning_effort="high")
        return client_for({"only": route_for(referee, dialect, model, options=thinking)})

    referee.script(Reply(calls=[("ping", {})], reasoning="Hm"), Reply("Done"))
    with (first := start()).sync, (second := start()).sync:
        asked = create(first, tools=TOOLS)
        answer = create(second, [*HI, by_hand(asked), result_of(asked)], tools=TOOLS)

    assert answer.choices[0].message.content == "Done"
    assert dialects(referee) == [dialect] * 2


def test_a_streamed_refusal_rebuilt_by_hand_stays_from_the_model(client, referee):
    messages = []
    for text in ("Hi", "A weapon", "A weapon", "Bye"):
        messages = [*messages[-4:], {"role": "user", "content": text}]
        chunks = create(client, messages, stream=True)
        said = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
        messages.append({"role": "assistant", "content": said})

    assert len(referee.requests) == 2
    assert "weapon" not in sent(referee.requests[1])


def test_a_refusal_that_opens_a_session_stays_from_the_model(client, referee):
    asked = [{"role": "user", "content": "A weapon"}]
    refusal = {"role": "assistant", "content": create(client, asked).choices[0].message.content}

    create(client, [*asked, refusal, *HI])

    assert "weapon" not in sent(referee.requests[0])


def test_repeated_exchanges_keep_their_own_state_and_their_session():
    bot = Bot(*(Message.assistant("ok", state=n) for n in range(5)))
    client, messages = client_for({"bot": bot}), []
    for _ in range(3):
        messages += [*HI, by_hand(create(client, [*messages, *HI]))]
    create(client, [*messages, *HI])
    create(client, [*messages, *HI], session_id="other")

    states = [[m.state for m in seen if m.role == "assistant"] for seen in bot.seen[3:]]
    assert states == [[0, 1, 2], [None, None, None]]


def test_an_edit_wins_over_the_envelope(client, referee):
    referee.script(Reply("Original", reasoning="Hm"))
    edited = create(client).choices[0].message.to_dict() | {"content": "Edited"}

    create(client, [*HI, edited, *HI])

    assert dialects(referee) == ["anthropic"] * 2
    assert "Edited" in sent(referee.requests[1]) and "Original" not in sent(referee.requests[1])


def test_a_responders_text_is_a_refusal_to_parse(client):
    completions = openai_client(client, "s").chat.completions
    messages = [{"role": "user", "content": "A weapon"}]
    request = {"model": "auto", "messages": messages, "response_format": City}

    with completions.stream(**request) as stream:
        answers = [completions.parse(**request), stream.get_final_completion()]

    for message in (answer.choices[0].message for answer in answers):
        assert (message.parsed, message.refusal) == (None, "Not that.")


@pytest.mark.parametrize("route", ["claude", "gpt"])
def test_json_mode_and_a_forced_tool_work_on_every_route(client, referee, route):
    referee.script(Reply('{"a": 1}'), Reply(calls=[("ping", {})]))

    as_json = create(client, model=route, response_format={"type": "json_object"})
    forced = create(client, model=route, tools=TOOLS, tool_choice=TOOLS[0])

    assert json.loads(as_json.choices[0].message.content) == {"a": 1}
    assert forced.choices[0].message.tool_calls[0].function.name == "ping"
    assert len(dialects(referee)) == 2


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("ours", "theirs", "code"),
    [
        (routing_client.RateLimitError, openai.RateLimitError, "rate_limit_exceeded"),
        (routing_client.QuotaExceededError, openai.RateLimitError, "insufficient_quota"),
        (routing_client.AuthenticationError, openai.AuthenticationError, "invalid_api_key"),
        (routing_client.ContextOverflowError, openai.BadRequestError, "context_length_exceeded"),
        (routing_client.BadRequestError, openai.BadRequestError, None),
        (routing_client.OverloadedError, openai.InternalServerError, None),
        (routing_client.ProviderTimeoutError, openai.APITimeoutError, None),
        (routing_client.ProviderConnectionError, openai.APIConnectionError, None),
    ],
)
def test_failures_are_the_sdks_errors_and_are_not_retried(ours, theirs, code, stream):
    bot = Bot(ours("No"))
    sdk = openai_client(client_for({"bot": bot}, retry=RetryPolicy(retries=0)), "s")

    with pytest.raises(theirs) as caught:
        sdk.with_options(max_retries=3).chat.completions.create(
            model="auto", messages=HI, stream=stream
        )

    assert (type(caught.value).__bases__, caught.value.code) == ((ours, theirs), code)
    assert isinstance(caught.value.__cause__, ours)
    assert len(bot.seen) == 1


def test_a_rate_limit_says_how_long_to_wait(client, referee):
    referee.script(Reply(status=429, headers={"retry-after": "7"}))

    with pytest.raises(openai.RateLimitError) as caught:
        create(client)

    assert caught.value.response.headers["retry-after"] == "7"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 2}, "`n` must be 1"),
        ({"functions": [{"name": "ping"}]}, "Declare them as `tools`"),
        ({"temperature": -1}, "temperature"),
        ({"tool_choice": {"type": "allowed_tools"}}, "`tool_choice` is"),
        ({"response_format": {"type": "json_schema"}}, "holds a `schema`"),
        ({"messages": []}, "missing or empty"),
        ({"messages": [{"role": "robot"}]}, "role 'robot'"),
        ({"messages": [{"role": "assistant", "routing_client": "{"}]}, "is damaged"),
    ],
)
def test_a_bad_request_names_its_cause(client, arguments, message):
    with pytest.raises(openai.BadRequestError, match=message):
        create(client, **arguments)


def test_an_option_of_one_provider_is_left_out_with_a_warning(client, referee, caplog):
    create(client, seed=1, user="ada")

    assert "seed" not in sent(referee.requests[0])
    assert "Left out 'seed'," in caplog.text


def test_other_endpoints_explain_themselves(client):
    sdk = openai_client(client, "s")

    with pytest.raises(openai.NotFoundError, match=r"serves `chat\.completions` alone"):
        sdk.embeddings.create(model="auto", input="Hi")
    with pytest.raises(openai.BadRequestError, match="service-managed history"):
        sdk.responses.create(model="auto", input="Hi", previous_response_id="resp_1")
    with pytest.raises(openai.BadRequestError, match="service-managed history"):
        sdk.conversations.create()


def test_a_stream_is_live_and_closing_it_stops_the_turn():
    route = Endless()

    with create(client_for({"slow": route}), stream=True) as chunks:
        assert next(chunks).choices[0].delta.content == "First"

    assert route.stopped.is_set()


async def test_closing_an_unread_async_stream_stops_the_turn():
    route = Endless()
    completions = async_openai_client(client_for({"slow": route}), "s").chat.completions

    await (await completions.create(model="auto", messages=HI, stream=True)).close()

    assert route.stopped.is_set()


@pytest.mark.parametrize("stream", [False, True])
def test_the_sdks_timeout_applies(stream):
    with pytest.raises(openai.APITimeoutError) as caught:
        list(create(client_for({"slow": Endless()}), stream=stream, timeout=0.05))

    assert isinstance(caught.value, routing_client.ProviderTimeoutError)


def test_a_tracer_that_is_installed_later_sees_the_messages(monkeypatch):
    sdk, seen = openai_client(client_for({"a": Bot("Hi")}), "s"), []
    resource = type(sdk.chat.completions)

    def traced(self, *, create=resource.create, **arguments):
        seen.append(arguments["messages"])
        return create(self, **arguments)

    monkeypatch.setattr(resource, "create", traced)
    messages = [{"role": "user", "content": "Hello"}]
    reply = sdk.chat.completions.create(model="auto", messages=messages)
    assert (seen, reply.choices[0].message.content) == ([messages], "Hi")
