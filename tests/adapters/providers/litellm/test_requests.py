"""What reaches each provider once LiteLLM has translated it."""

import base64
import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field, RootModel

from routing_adapters.protocol import OutputSchema, ToolDeclaration
from routing_adapters.providers.litellm import LiteLLMAdapter
from routing_client import (
    ConfigurationError,
    MediaPart,
    Message,
    ServiceManagedHistoryError,
    ToolCallPart,
)
from tests.adapters.calls import LOOKUP, ask, each_mode, reported, results_for
from tests.adapters.handoff.histories import PDF, PNG
from tests.adapters.handoff.test_cases import CASES
from tests.adapters.providers.litellm.targets import LITELLM_MODELS, each_dialect, through_litellm
from tests.adapters.stand_in import stand_in
from tests.bots import client_for
from tests.referee import Reply

HI = Message.user("Hi")
CALL = Message.assistant(ToolCallPart(id="aaaa11111", name="lookup"))
WAV = base64.b64encode(b"RIFF....WAVEsound").decode()
MODELS = [
    *LITELLM_MODELS.items(),
    ("gemini", "gemini/gemini-2.5-pro"),
    ("gemini", "gemini/gemini-3-flash-preview"),
    ("gemini", "gemini/gemini-5-unlisted"),
    ("mistral", "mistral/codestral-latest"),
    ("mistral", "mistral/unlisted"),
    ("deepseek", "deepseek/deepseek-chat"),
    ("deepseek", "deepseek/deepseek-reasoner"),
    ("openai", "gpt-5-mini"),
    ("openai", "openai/gpt-5.6"),
    ("anthropic", "claude-sonnet-4-5"),
    ("anthropic", "anthropic/claude-opus-4-7"),
]
each_model = pytest.mark.parametrize(("dialect", "model"), MODELS, ids=[m for _, m in MODELS])


def last_sent(referee):
    return json.dumps(referee.requests[-1].body)


def media(media_type, encoded):
    return MediaPart(media_type=media_type, data=base64.b64decode(encoded))


@pytest.mark.parametrize("dialect", ["openai", "responses", "anthropic"])
async def test_hard_histories_reach_openai_and_anthropic_too(referee, dialect):
    async with client_for({"a": through_litellm(referee, dialect)}) as client:
        for case in CASES:
            await client.dispatch(case["messages"], tools=case.get("tools", ()))
            must_keep = case["must_keep"] + case.get("must_keep_if_vision", [])
            assert [kept for kept in must_keep if kept not in last_sent(referee)] == [], case["id"]


@each_dialect
@each_mode
async def test_a_tool_loop_returns_the_models_own_reasoning(referee, dialect, streamed):
    adapter = through_litellm(referee, dialect)
    calls = [("lookup", {"q": "a"}), ("lookup", {"q": "b"})]
    referee.script(Reply("Looking.", calls, reasoning="THOUGHT1"), Reply("Done.", reasoning="Hm."))
    history, settings = [HI], {"tools": [LOOKUP], "streamed": streamed}
    first = await ask(adapter, *history, **settings)
    history += [first.message, *results_for(first.message)]
    second = await ask(adapter, *history, **settings)
    await ask(adapter, *history, second.message, HI, **settings)

    assert [(call.name, call.arguments) for call in first.message.tool_calls] == calls
    assert all(len(call.id) < 40 for call in first.message.tool_calls)
    assert (first.finish_reason, second.finish_reason) == ("tool_calls", "stop")
    usage = first.usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (100, 40, 20)
    assert usage.cost > 0
    assert last_sent(referee).count("THOUGHT1") == (dialect != "openai")
    assert referee.requests[0].stream == streamed


@each_mode
async def test_gemini_gets_each_signature_back_on_its_part(referee, streamed):
    adapter = through_litellm(referee, "gemini")
    referee.script(Reply("Looking.", [("lookup", {})]), Reply("Done."))
    calling = (await ask(adapter, streamed=streamed)).message
    history = [HI, calling, *results_for(calling)]
    answer = (await ask(adapter, *history, streamed=streamed)).message
    await ask(adapter, *history, answer, HI)

    parts = [p for c in referee.requests[-1].body["contents"][1::2] for p in c["parts"]]
    assert [part.get("thoughtSignature") for part in parts] == [
        None,
        calling.tool_calls[0].opaque["provider_specific_fields"]["thought_signature"],
        *answer.parts[0].opaque["thought_signatures"],
    ]


@pytest.mark.parametrize(
    "text", ['{"$ref": "#/a"}', "[1, 2]", '{"a": NaN}', "7", f"data:image/png;base64,{PNG}"]
)
async def test_a_result_reaches_gemini_as_the_text_that_it_is(referee, text):
    adapter = through_litellm(referee, "gemini")
    for is_error, key in ((False, "output"), (True, "error")):
        await ask(adapter, HI, CALL, Message.tool("aaaa11111", text, is_error=is_error))
        [part] = referee.requests[-1].body["contents"][-1]["parts"]
        assert part["function_response"]["response"] == {key: text}


@pytest.mark.parametrize(
    ("dialect", "model", "readable"),
    [
        ("gemini", None, "image pdf audio video"),
        ("gemini", "gemini/gemini-2.5-flash", "image pdf audio video"),
        ("mistral", None, "image pdf"),
        ("mistral", "mistral/codestral-latest", "pdf"),
        ("mistral", "mistral/voxtral-small-latest", "pdf audio"),
        ("deepseek", None, ""),
        ("deepseek", "deepseek/deepseek-v4-flash", "image"),
        ("anthropic", None, "image pdf"),
        ("openai", None, "image pdf"),
        ("responses", None, "image pdf"),
    ],
)
async def test_media_is_sent_wherever_it_stands_or_is_reported(referee, dialect, model, readable):
    kinds = {
        "image": ("image/png", PNG),
        "pdf": ("application/pdf", PDF),
        "audio": ("audio/wav", WAV),
        "video": ("video/mp4", "bW92aW5nIHBpY3R1cmVz"),
    }
    async with client_for({"a": through_litellm(referee, dialect, model)}) as client:
        for kind, (media_type, encoded) in kinds.items():
            part = media(media_type, encoded)
            for history in (
                [Message.user(part), Message.assistant("Seen."), HI],
                [HI, CALL, Message.tool("aaaa11111", part)],
            ):
                reply = await client.dispatch(history)
                assert last_sent(referee).count(encoded) == (kind in readable), kind
                assert kind in readable or "cannot read" in reported(reply)


@each_dialect
async def test_litellm_never_downloads_a_url(referee, dialect):
    async with client_for({"a": through_litellm(referee, dialect)}) as client:
        with stand_in(lambda _: (200, [b"private"])) as intranet:
            linked = [
                MediaPart(media_type="image/png", url=f"{intranet.url}/a.png"),
                MediaPart(media_type="application/pdf", url=f"{intranet.url}/a.pdf"),
            ]
            await client.dispatch([Message.user(*linked), CALL, Message.tool("aaaa11111", *linked)])
    assert intranet.requests == []
    assert last_sent(referee).count(intranet.url) == 4


@each_model
async def test_any_mix_of_options_is_accepted(referee, dialect, model):
    adapter = through_litellm(referee, dialect, model)
    sampling = {"temperature": 1.9, "top_p": 0.5, "stop": list("abcdefg"), "max_tokens": 1500}
    for effort in (None, "none", "minimal", "medium", "max"):
        for choice in (None, "none", "required", "lookup"):
            await ask(
                adapter,
                *[HI, CALL, *results_for(CALL)] * (choice == "none"),
                tools=[LOOKUP] if choice else (),
                tool_choice=choice,
                reasoning_effort=effort,
                parallel_tool_calls=False,
                **sampling,
            )
            assert "1500" in last_sent(referee) or effort == "none"


@each_model
async def test_an_option_is_sent_or_reported(referee, dialect, model):
    adapter = through_litellm(referee, dialect, model)
    await ask(adapter, tools=[LOOKUP])
    plain = last_sent(referee)
    options = {"temperature": 0.25, "top_p": 0.5, "stop": "END", "reasoning_effort": "high"}
    for name, value in (options | {"tool_choice": "lookup", "parallel_tool_calls": False}).items():
        completion = await ask(adapter, tools=[LOOKUP], **{name: value})
        assert last_sent(referee) != plain or name.partition("_")[0] in reported(completion), name


class Branch(BaseModel):
    label: str = Field("none", max_length=9)
    children: list["Branch"] = []


class Order(BaseModel):
    kind: Literal["order"]
    count: int | None = Field(None, gt=0)
    by_name: dict[str, int]
    pair: tuple[int, str]


class City(BaseModel):
    population: int


SHAPES = [(City, "population"), (Branch, "children"), (Order, "by_name")]


@each_model
async def test_structured_output_with_any_shape_and_beside_tools(referee, dialect, model):
    adapter = through_litellm(referee, dialect, model)
    for shape, word in [*SHAPES, (RootModel[list[City]], "population")]:
        for tools in ((), [LOOKUP]):
            referee.script(Reply("{}"))
            output = OutputSchema(shape.__name__, shape.model_json_schema())
            assert (await ask(adapter, output=output, tools=tools)).message.text == "{}"
            assert word in last_sent(referee)


@each_dialect
async def test_a_tools_schema_keeps_its_meaning(referee, dialect):
    adapter = through_litellm(referee, dialect)
    for shape, word in [*SHAPES, (Order, "exclusiveMinimum"), (Order, "additionalProperties")]:
        await ask(adapter, tools=[ToolDeclaration("save", "", shape.model_json_schema())])
        assert word in last_sent(referee)
    assert dialect != "responses" or referee.requests[-1].body["tools"][0]["strict"] is False


@pytest.mark.parametrize(
    ("dialect", "tool", "sent"),
    [
        ("gemini", {"googleSearch": {}}, "googleSearch"),
        ("anthropic", {"type": "web_search_20250305", "name": "web_search"}, "web_search_2025"),
    ],
)
async def test_server_tools_join_the_function_tools(referee, dialect, tool, sent):
    await ask(through_litellm(referee, dialect, extra_body={"tools": [tool]}), tools=[LOOKUP])
    assert sent in last_sent(referee)
    assert "lookup" in last_sent(referee)


@each_dialect
async def test_extra_fields_and_headers_are_sent(referee, dialect):
    adapter = through_litellm(
        referee, dialect, extra_body={"user": "u"}, extra_headers={"X-Team": "t"}
    )
    await ask(adapter, extra_body={"service_tier": "flex"})
    [request] = referee.requests
    assert (request.body["user"], request.body["service_tier"]) == ("u", "flex")
    assert request.headers["x-team"] == "t"
    with pytest.raises(ConfigurationError, match="messages"):
        await ask(adapter, extra_body={"messages": []})


async def test_claude_caches_the_instructions_and_the_history(referee):
    for history in ([HI], [HI, CALL, *results_for(CALL)], [Message.user(media("image/png", PNG))]):
        await ask(through_litellm(referee, "anthropic"), *history, system="Be brief.")
        body = referee.requests[-1].body
        assert "cache_control" in body["system"][-1]
        assert "cache_control" in body["messages"][-1]["content"][-1]


@pytest.mark.parametrize(
    ("dialect", "model", "name", "value"),
    [
        ("responses", None, "store", True),
        ("responses", None, "conversation", "conv_1"),
        ("responses", "openai/gpt-5.5-pro", "store", True),
        ("openai", "openai/gpt-5.6", "store", True),
        ("openai", None, "previous_response_id", "resp_1"),
        ("anthropic", None, "thread", {"type": "create"}),
        ("gemini", None, "cachedContent", "cachedContents/1"),
    ],
)
async def test_service_managed_history_is_refused(referee, dialect, model, name, value):
    for setting in ("extra_body", "litellm_params"):
        adapter = through_litellm(referee, dialect, model, **{setting: {name: value}})
        assert adapter.service_managed_history == name
    with pytest.raises(ServiceManagedHistoryError, match=name):
        await ask(through_litellm(referee, dialect, model), extra_body={name: value})
    assert referee.requests == []


async def test_a_call_that_litellm_moves_to_responses_is_not_stored(referee):
    summary = {"reasoning_summary": "auto"}
    await ask(through_litellm(referee, "openai", "openai/gpt-5.5-pro"))
    await ask(
        through_litellm(referee, "openai", "gpt-5-mini", litellm_params=summary),
        reasoning_effort="low",
    )
    assert [(r.dialect, r.body["store"]) for r in referee.requests] == [("responses", False)] * 2


def test_a_profile_has_the_window_and_takes_overrides():
    assert LiteLLMAdapter("gemini/gemini-2.5-flash").profile.context_window == 1_048_576
    adapter = LiteLLMAdapter("groq/new", context_window=99, profile={"supports_tools": False})
    assert (adapter.profile.context_window, adapter.profile.supports_tools) == (99, False)


def test_the_gemini_api_and_vertex_share_rules_and_not_signatures():
    api, vertex = (LiteLLMAdapter(f"{host}/gemini-3.6-flash") for host in ("gemini", "vertex_ai"))
    assert api.profile == vertex.profile
    assert api.endpoint != vertex.endpoint


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (" ", {}, "needs a model"),
        ("gemnini-flash", {}, "provider in front"),
        ("gemini/g", {"base_url": "localhost"}, "http://"),
        ("gemini/g", {"litellm_params": {"num_retries": 3}}, "client's `retry`"),
        ("gemini/g", {"litellm_params": {"api_base": "x"}}, "Use `base_url`"),
        ("vertex_ai/gemini-3.6-flash", {"base_url": "http://127.0.0.1:1"}, "vertex_credentials"),
    ],
)
def test_a_bad_setting_is_named(model, settings, message):
    with pytest.raises(ConfigurationError, match=message):
        LiteLLMAdapter(model, **settings)
