"""What the three native adapters do alike."""

import json
import subprocess
import sys

import pytest
from pydantic import BaseModel, Field, RootModel

from routing_adapters.errors import ServiceManagedHistoryError
from routing_adapters.protocol import OutputSchema, ToolDeclaration
from routing_client import RoutePersistingRoutingChatClient
from routing_history.errors import ConfigurationError, InvalidInputError
from routing_history.messages import MediaPart, Message
from tests.adapters.calls import LOOKUP, ask, each_dialect, each_mode, each_sdk, results_for
from tests.referee import Reply
from tests.routes import route_for

PNG = MediaPart(media_type="image/png", data=b"\x89PNG\r\n\x1a\n")
PDF = MediaPart(media_type="application/pdf", data=b"%PDF-1.7", filename="a.pdf")


@each_dialect
@each_mode
async def test_a_tool_loop_with_reasoning(referee, dialect, streamed):
    adapter, history = route_for(referee, dialect), [Message.user("Où?")]
    text = "Un\u2028instant 🙂"
    referee.script(Reply(text, reasoning="hmm", calls=[("lookup", {"q": "é"}), ("lookup", {})]))
    first = await ask(adapter, *history, tools=[LOOKUP], system="Be brief.", streamed=streamed)
    assert (first.message.text, first.finish_reason) == (text, "tool_calls")
    assert [call.arguments for call in first.message.tool_calls] == [{"q": "é"}, {}]
    usage = first.usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (100, 40, 20)
    assert usage.cost > 0

    history += [first.message, *results_for(first.message)]
    second = await ask(adapter, *history, tools=[LOOKUP], system="Be brief.", streamed=streamed)
    assert (second.message.text, second.finish_reason) == ("ok", "stop")
    assert referee.requests[-1].stream == streamed
    assert ("hmm" in str(referee.requests[-1].body)) == (dialect != "openai")


@each_dialect
async def test_images_and_pdfs_are_sent(referee, dialect):
    linked = MediaPart(media_type="image/png", url="https://example.com/a.png")
    await ask(route_for(referee, dialect), Message.user("See", PNG, PDF, linked))
    sent = json.dumps(referee.requests[-1].body)
    assert all(piece in sent for piece in ("iVBORw0KGgo=", "JVBERi0xLjc=", linked.url))


@each_sdk
async def test_a_failed_tool_does_not_look_like_a_success(referee, dialect):
    adapter = route_for(referee, dialect)
    referee.script(Reply(calls=[("lookup", {})]))
    message = (await ask(adapter)).message
    failed = Message.tool(message.tool_calls[0].id, "disk full", is_error=True)
    await ask(adapter, Message.user("Hi"), message, failed)
    flag = '"is_error": true' if dialect == "anthropic" else "Error: disk full"
    assert flag in json.dumps(referee.requests[-1].body)


class Branch(BaseModel):
    label: str = Field("none", max_length=9)
    children: list["Branch"] = []


class Scores(BaseModel):
    by_name: dict[str, int]


class City(BaseModel):
    name: str
    size: int | None = Field(None, ge=0)


@each_mode
@pytest.mark.parametrize(
    ("dialect", "model"),
    [
        ("openai", "gpt-4.1"),
        ("openai", "gpt-4-turbo"),
        ("responses", "gpt-5-mini"),
        ("anthropic", "claude-sonnet-5-5"),
        ("anthropic", "claude-sonnet-4-0"),
    ],
)
async def test_structured_output_with_any_shape_of_model(referee, dialect, model, streamed):
    adapter = route_for(referee, dialect, model)
    for answer, word in [
        (City(name="Oslo"), "size"),
        (Branch(children=[Branch()]), "children"),
        (Scores(by_name={"a": 1}), "by_name"),
        (RootModel[list[City]]([City(name="Oslo")]), "size"),
    ]:
        referee.script(Reply(answer.model_dump_json()))
        output = OutputSchema(type(answer).__name__, answer.model_json_schema())
        completion = await ask(adapter, output=output, streamed=streamed)
        assert answer.model_validate_json(completion.message.text) == answer
        assert word in json.dumps(referee.requests[-1].body)


@each_sdk
async def test_a_tool_is_strict_only_if_it_can_be(referee, dialect):
    closed = ToolDeclaration("closed", "", LOOKUP.parameters, strict=True)
    free = ToolDeclaration("free", "", Scores.model_json_schema(), strict=True)
    completion = await ask(route_for(referee, dialect), tools=[closed, free, LOOKUP])
    tools = [tool.get("function", tool) for tool in referee.requests[-1].body["tools"]]
    assert [bool(tool.get("strict")) for tool in tools] == [True, False, False]
    assert [(c.kind, "'free'" in c.detail) for c in completion.changes] == [("tool_schema", True)]
    assert "additionalProperties" not in LOOKUP.parameters


@pytest.mark.parametrize("dialect", ["responses", "anthropic"])
async def test_server_tools_join_the_function_tools(referee, dialect):
    search = {"type": "web_search", "name": "web_search"}
    await ask(route_for(referee, dialect, extra_body={"tools": [search]}), tools=[LOOKUP])
    assert [tool["name"] for tool in referee.requests[-1].body["tools"]] == ["lookup", "web_search"]


@each_dialect
async def test_extra_body_adds_and_removes_fields_but_not_the_history(referee, dialect):
    adapter = route_for(referee, dialect, extra_body={"metadata": {"a": "b"}, "tools": None})
    await ask(adapter, tools=[LOOKUP])
    assert referee.requests[-1].body["metadata"] == {"a": "b"}
    assert "tools" not in referee.requests[-1].body
    with pytest.raises(ConfigurationError, match="`messages`"):
        await ask(adapter, extra_body={"messages": []})
    with pytest.raises(InvalidInputError, match="extra_body"):
        await ask(adapter, extra_body={"seed": object()})


@pytest.mark.parametrize(
    ("dialect", "name", "value"),
    [
        ("responses", "store", True),
        ("responses", "previous_response_id", "resp_1"),
        ("responses", "conversation", {"id": "conv_1"}),
        ("responses", "background", True),
        ("responses", "context_management", [{"type": "compaction"}]),
        ("anthropic", "thread", {"type": "create"}),
        ("anthropic", "compaction", {"type": "summarize"}),
        ("anthropic", "context_management", {"edits": [{"type": "compact_20260112"}]}),
        ("openai", "previous_response_id", "resp_1"),
    ],
)
async def test_service_managed_history_is_refused(referee, dialect, name, value):
    adapter = route_for(referee, dialect, extra_body={name: value})
    assert adapter.service_managed_history == name
    with pytest.raises(ServiceManagedHistoryError, match=name):
        RoutePersistingRoutingChatClient({"kept": adapter})
    for streamed in (False, True):
        with pytest.raises(ServiceManagedHistoryError, match=name):
            await ask(route_for(referee, dialect), extra_body={name: value}, streamed=streamed)
    assert referee.requests == []


@pytest.mark.parametrize(
    ("dialect", "extra_body"),
    [
        ("openai", {"store": True}),
        ("responses", {"store": None, "previous_response_id": None, "prompt_cache_key": "k"}),
        ("anthropic", {"container": "container_1"}),
        ("anthropic", {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}}),
    ],
)
async def test_fields_that_leave_the_conversation_free_to_move(referee, dialect, extra_body):
    adapter = route_for(referee, dialect, extra_body=extra_body)
    assert adapter.service_managed_history is False
    assert (await ask(adapter)).message.text == "ok"


@each_dialect
def test_profile_overrides_may_come_from_toml(referee, dialect):
    overrides = {"media_types": ["image/png"], "reasoning_efforts": ["low"]}
    profile = route_for(referee, dialect, profile=overrides, context_window=999).profile
    assert (profile.media_types, profile.reasoning_efforts) == (frozenset({"image/png"}), ("low",))
    assert profile.context_window == 999


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"profile": {"suports_tools": False}}, "Did you mean `supports_tools`"),
        ({"profile": {"media_types": "image/png"}}, "`media_types` is not valid"),
        ({"profile": {"call_id_pattern": "("}}, "`call_id_pattern` is not valid"),
        ({"options": {"max_tokens": 0}}, "`max_tokens` is not valid"),
        ({"extra_body": "store"}, "`extra_body` is not valid"),
        ({"base_url": "localhost:11434/v1"}, "must start with http"),
        ({"context_window": "8k"}, "`context_window` must be"),
        ({"timeout": 0}, "`timeout` must be"),
        ({"extra_headers": {"X-Team": "a\nb"}}, "one line"),
        ({"api_key_env": "sk-pasted-here"}, "name of an environment variable"),
    ],
)
def test_a_bad_setting_is_named(referee, settings, message):
    with pytest.raises(ConfigurationError, match=message):
        route_for(referee, "openai", **settings)


def test_building_an_adapter_loads_no_sdk():
    program = """
import sys
from routing_adapters.registry import resolve_adapter
for name in ("openai:gpt-5", "openai-chat:gpt-5", "anthropic:claude-sonnet-5-5"):
    resolve_adapter(name, base_url="http://127.0.0.1:1")
print(sorted({"openai", "anthropic"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
