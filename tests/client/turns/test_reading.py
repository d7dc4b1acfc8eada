"""A provider's errors and replies are read as they were meant."""

import json

import pytest

from routing_client import (
    AuthenticationError,
    BadRequestError,
    ChatOptions,
    ContentBlockedError,
    ContextOverflowError,
    EmptyAnswerError,
    FunctionAdapter,
    Message,
    OverloadedError,
    ProviderError,
    Tool,
)
from tests.adapters.calls import each_mode
from tests.bots import Bot, answer, calling, client_for
from tests.referee import Reply
from tests.routes import NATIVE, route_for

SHELL = {"name": "shell", "parameters": {"type": "object"}}


async def first_error(referee, reply, said="Hello", dialect="openai"):
    referee.script(*[reply] * 3)
    async with client_for({"main": route_for(referee, dialect)}) as client:
        with pytest.raises(ProviderError) as caught:
            await client.get_response(said, session_id="s")
    return caught.value.attempts[0].error


@pytest.mark.parametrize(
    "said",
    [
        "Help!\nThe account was suspended.",
        "It says insufficient_quota again",
        "Why is the prompt too long?",
        "That model does not exist",
        "Café account was suspended",
    ],
)
@pytest.mark.parametrize(
    "error",
    [
        lambda said: {"message": f"Invalid value for content: {said!r}"},
        lambda said: {"message": f"Could not process this: {said}"},
        lambda said: {"message": f"{json.dumps(said)} is not a valid role"},
        lambda said: {"message": f"Unexpected text near {said}"},
        lambda said: {"message": "Invalid value", "metadata": {"message": said}},
        lambda said: {"message": "Invalid value", "details": {"offending": said}},
        lambda said: {"message": "Invalid value", "detail": [{"input": said}]},
        lambda said: {"message": "No", "metadata": {"raw": json.dumps({"text": said})}},
    ],
)
async def test_a_quote_of_the_conversation_does_not_decide_the_cause(referee, said, error):
    found = await first_error(referee, Reply(status=400, body={"error": error(said)}), said)
    assert type(found) is BadRequestError and "base_url" not in str(found)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("Your account was suspended.", AuthenticationError),
        ("prompt is too long: 213462 tokens > 200000 maximum", ContextOverflowError),
        ("Invalid request: Your request exceeded model token limit", ContextOverflowError),
    ],
)
async def test_the_providers_own_words_count_although_the_user_said_them_too(
    referee, message, cause
):
    assert type(await first_error(referee, Reply(message, status=400), f"I got {message}")) is cause


@pytest.mark.parametrize(
    "message",
    [
        "Invalid request: Your request exceeded model token limit: 262144 (requested: 291351)",
        "Range of input length should be [1, 129024]",
        "invalid params, context window exceeds limit",
        "The number of tokens to keep from the initial prompt is greater than the context length",
        "prompt token count of 140000 exceeds the limit of 128000",
        "Prompt exceeds max length",
        "Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)",
        "Total tokens of image and text exceed max message tokens.",
        "The sum of prompt length (35175.0), query length (0) should not exceed max_num_tokens",
        "Prompt has 9000 tokens, but the configured context size is 8192 tokens",
        "Input length 9000 exceeds the maximum allowed input length of 8192 tokens.",
    ],
)
async def test_an_overflow_is_known_in_each_hosts_words(referee, message):
    assert type(await first_error(referee, Reply(message, status=400))) is ContextOverflowError


@pytest.mark.parametrize(
    ("dialect", "body", "cause"),
    [
        (
            "native gemini",
            {"candidates": [{"finishReason": "PUP_LIMITED_DISABLED"}]},
            AuthenticationError,
        ),
        *(
            ("responses", {"status": "failed", "error": {"code": code, "message": "No."}}, cause)
            for code, cause in {
                "empty_image_file": BadRequestError,
                "failed_to_download_image": BadRequestError,
                "unsupported_image_media_type": BadRequestError,
                "bio_policy": ContentBlockedError,
                "vector_store_timeout": OverloadedError,
            }.items()
        ),
    ],
)
async def test_a_failure_inside_a_200_gets_its_true_cause(referee, dialect, body, cause):
    assert type(await first_error(referee, Reply(body=body), dialect=dialect)) is cause


@pytest.mark.parametrize(("status", "said", "tries"), [(502, "false", 1), (404, "true", 3)])
async def test_the_provider_says_whether_to_retry(referee, status, said, tries):
    referee.script(*[Reply(status=status, headers={"x-should-retry": said})] * 3)
    routes = {"main": route_for(referee, "openai"), "spare": Bot()}
    async with client_for(routes, fallbacks={"main": ["spare"]}) as client:
        assert (await client.get_response("Hi", session_id="s")).route == "spare"
    assert len(referee.requests) == tries


@pytest.mark.parametrize("dialect", NATIVE)
@pytest.mark.parametrize("empty", [Reply(""), Reply(" \n", reasoning="Hm.")])
@each_mode
async def test_an_empty_answer_is_retried_and_then_failed_over(referee, dialect, empty, streamed):
    referee.script(empty, Reply("At six."), *[empty] * 3, Reply("At ten."))
    routes = {"main": route_for(referee, dialect), "spare": Bot("Spare.")}
    async with client_for(routes, fallbacks={"main": ["spare"]}) as client:
        replies = [await answer(client, "Tide?", stream=streamed) for _ in range(3)]
    assert [reply.text for reply in replies] == ["At six.", "Spare.", "At ten."]
    assert replies[0].usage.input_tokens == 200


async def test_an_empty_answer_stands_only_where_it_can_be_meant(referee):
    def shell() -> str:
        """Run it."""
        return "done"

    async with client_for({"main": route_for(referee, "openai")}) as client:
        referee.script(*[Reply("")] * 3)
        with pytest.raises(EmptyAnswerError):
            await client.get_response("Hi", session_id="s")
        assert await client.get_messages("s") == []
        empty = [Reply("")] * 3
        referee.script(*empty, Reply("Running it.", calls=[("shell", {})]), *empty)
        for arguments in ({"options": ChatOptions(stop=["."])}, {"tools": [shell]}):
            assert (await client.get_response("Hi", session_id="s", **arguments)).text == ""


BLANK_ERROR = {"error": {"message": "", "code": 0}}
CALL = {"id": "c1", "type": "function", "function": {"name": "shell", "arguments": '{"a": 1}'}}
BLANK_CALL = {"id": "", "type": "", "index": 0, "function": {"name": "", "arguments": ""}}
BLANK_PART = {
    "text": "",
    "thought": False,
    "functionCall": {"name": "", "args": {}},
    "inlineData": {"data": ""},
}


@pytest.mark.parametrize(
    ("dialect", "body"),
    [
        (
            "openai",
            {
                "choices": [
                    {
                        **BLANK_ERROR,
                        "message": {
                            "content": "So.",
                            "refusal": "",
                            "audio": {"id": "", "data": ""},
                            "tool_calls": [
                                BLANK_CALL,
                                CALL | {"custom": {"name": "", "input": ""}},
                            ],
                        },
                    }
                ]
            },
        ),
        (
            "native gemini",
            {
                "promptFeedback": {"blockReason": "BLOCK_REASON_UNSPECIFIED"},
                "candidates": [
                    {
                        "content": {
                            "parts": [
                                BLANK_PART | {"text": "So."},
                                BLANK_PART | {"functionCall": {"name": "shell", "args": {"a": 1}}},
                            ]
                        }
                    }
                ],
            },
        ),
        (
            "anthropic",
            {
                "content": [
                    {"type": "text", "text": "So.", "id": "", "name": "", "input": {}},
                    {
                        "type": "tool_use",
                        "text": "",
                        "id": "c1",
                        "name": "shell",
                        "input": {"a": 1},
                    },
                ]
            },
        ),
        (
            "responses",
            {
                "output": [
                    {
                        "type": "message",
                        "content": [{"type": "output_text", "text": "So.", "refusal": ""}],
                    },
                    {"type": "function_call", "call_id": "c1", "content": [], **CALL["function"]},
                ]
            },
        ),
    ],
)
async def test_unused_fields_that_are_written_empty_hide_nothing(referee, dialect, body):
    referee.script(Reply(body=body | BLANK_ERROR))
    async with client_for({"main": route_for(referee, dialect)}) as client:
        reply = await client.get_response("Go", session_id="s", tools=[SHELL])
    assert (reply.text, [(c.name, c.arguments) for c in reply.tool_calls]) == (
        "So.",
        [("shell", {"a": 1})],
    )


async def test_a_callers_unused_fields_hide_nothing():
    custom = {"id": "c1", "type": "custom", "custom": {"name": "patch", "input": "+x"}}
    blank = BLANK_CALL["function"]
    said = {
        "role": "assistant",
        "function_call": blank,
        "tool_calls": [custom | {"function": blank}],
    }
    client = client_for({"main": Bot()})
    await client.add_messages("s", ["Go", said])
    [call] = (await client.get_messages("s"))[1].tool_calls
    assert (call.name, call.raw_arguments) == ("patch", "+x")


@pytest.mark.parametrize(
    "unusable",
    [
        {"message": {"content": "The berth is"}, "finish_reason": "length"},
        {"message": {"content": "The berth is"}, "finish_reason": "content_filter"},
        {"message": {"refusal": "The berth is private."}},
    ],
)
async def test_an_unusable_summary_is_not_sent_nor_paid_for_again(referee, unusable):
    referee.respond = lambda request: Reply(body={"choices": [unusable]})
    routes = {
        "main": FunctionAdapter(bot := Bot(), context_window=8_000),
        "brief": route_for(referee, "openai"),
    }
    async with client_for(routes, summarizer="brief") as client:
        await client.add_messages(
            "s", [Message.user("Calm. " * 200), Message.assistant("So.")] * 30
        )
        await client.get_response("And?", session_id="s")
        paid = len(referee.requests)
        await client.get_response("And?", session_id="s")
    assert len(referee.requests) == paid and "berth" not in str(bot.seen)
    assert referee.requests[0].body["max_completion_tokens"] > 8_000  # Room to think.


@pytest.mark.parametrize("dialect", NATIVE)
@each_mode
async def test_any_valid_schema_can_be_offered_and_called(referee, dialect, streamed):
    properties = {
        "$filter": {"type": "string", "pattern": r"^\p{L}+$"},
        "a b": {"$ref": "#/properties/$filter"},
    }
    seen, schema = [], {"type": ["object"], "properties": properties, "required": ["$filter"]}
    tool = Tool(lambda **given: seen.append(given), name="mail", parameters=schema)
    values = iter(["4711", "Zoë"])

    def respond(request):
        assert '"pattern"' not in (text := json.dumps(request.body))
        name = "$filter"
        if dialect == "anthropic":
            [name] = request.body["tools"][0]["input_schema"]["required"]
            assert '"$filter":' not in text and '"a b"' not in text
        value = next(values, None)
        return Reply(calls=[("mail", {name: value})], reasoning="Hm.") if value else Reply()

    referee.respond = respond
    async with client_for({"main": route_for(referee, dialect)}) as client:
        await answer(client, "Mail?", stream=streamed, tools=[tool])
    assert seen == [{"$filter": "Zoë"}] and all(request.ok for request in referee.requests)


async def test_what_cannot_be_checked_here_is_left_to_the_tool():
    schema = {"patternProperties": {r"^\p{L}$": {}}, "properties": {"a": {"$ref": "other.json"}}}
    tool = Tool(lambda **given: "ran", name="mail", parameters=schema)
    client = client_for({"main": (bot := Bot(calling(("mail", {"a": 1})), "ok"))})
    await client.get_response("Mail?", session_id="s", tools=[tool])
    assert bot.last_texts[-1] == "ran"
