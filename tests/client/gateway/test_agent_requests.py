"""What becomes of a coding agent's long transcript, its cache settings and its tools."""

import json

import pytest

from routing_client import ContextOverflowError, OverloadedError, Pool, RateLimitError
from tests.bots import Bot, client_for
from tests.client.gateway.callers import (
    CHAT,
    CLAUDE_CODE,
    CODEX,
    MESSAGES,
    OPENCODE,
    RESPONSES,
    SCHEMA,
    SDK,
    Model,
    events_in,
    post,
    tool_round,
    user,
)
from tests.referee import Reply
from tests.routes import route_for

WINDOW = 8_000
HELLO = [user("Hi")]
SEARCH = {"type": "web_search_20250305", "name": "web_search"}


def long_task(path, rounds=12):
    output = "a line of the log\n" * (3_600 // rounds)
    return [user("Fix it."), *(i for n in range(rounds) for i in tool_round(path, f"c{n}", output))]


def left_out(reply):
    return reply.raise_for_status().headers.get("x-routing-left-out")


@pytest.mark.parametrize("model", [Model(WINDOW), Bot(ContextOverflowError("Too long"))])
def test_an_agent_that_compacts_on_the_error_gets_it(gateway, model):
    url = gateway({"small": model})
    claudes = post(url, MESSAGES, long_task(MESSAGES), CLAUDE_CODE, stream=True)
    assert claudes.json()["error"]["message"].startswith("prompt is too long")
    assert (
        post(url, CHAT, long_task(CHAT), OPENCODE).json()["error"]["code"]
        == "context_length_exceeded"
    )


def test_a_larger_fallback_answers_before_an_agent_must_compact(gateway):
    url = gateway({"small": Model(WINDOW), "large": Model()}, fallbacks={"small": ["large"]})
    assert post(url, MESSAGES, long_task(MESSAGES), CLAUDE_CODE).json()["model"] == "large"


@pytest.mark.parametrize(
    ("path", "headers", "items"),
    [
        (RESPONSES, CODEX, long_task(RESPONSES)),
        (MESSAGES, SDK, long_task(MESSAGES)),
        (MESSAGES, CLAUDE_CODE, long_task(MESSAGES, rounds=1)),  # Compacting would not help.
        (MESSAGES, CLAUDE_CODE, [*long_task(MESSAGES), user("CRITICAL: Respond with TEXT ONLY")]),
    ],
)
async def test_others_are_told_the_whole_size_and_billed_for_less(
    gateway, tmp_path, path, headers, items
):
    reply = post(gateway({"small": (model := Model(WINDOW))}), path, items, headers)
    assert reply.json()["usage"]["input_tokens"] > 2 * WINDOW
    assert model.requests[0].messages[0].text.startswith("Fix it.")
    async with client_for({"small": model}, history=f"sqlite:///{tmp_path}/chats.db") as client:
        [total] = await client.get_usage("s")
    assert 0 < total.usage.input_tokens < WINDOW


def test_an_agent_is_not_told_what_a_router_has_read(gateway):
    class Asking:
        async def choose(self, request):
            await request.context.ask("main", "word " * 3_000, task="route")

    url = gateway({"main": Model()}, router=Asking())
    codex, sdk = (post(url, RESPONSES, HELLO, who).json()["usage"] for who in (CODEX, SDK))
    assert codex["input_tokens"] == 1 and sdk["input_tokens"] > 3_000


@pytest.mark.parametrize(
    ("error", "status", "code", "wait"),
    [
        (OverloadedError("Busy"), 503, "server_error", None),
        (RateLimitError("Slow down"), 429, "rate_limit_exceeded", "5"),
        (RateLimitError("Slow down", retry_after=0), 429, "rate_limit_exceeded", "0"),
        (ContextOverflowError("Too long"), 400, "invalid_prompt", None),
    ],
)
def test_codex_gets_errors_in_the_form_that_it_acts_on(gateway, error, status, code, wait):
    reply = post(gateway({"main": Bot(error)}), RESPONSES, HELLO, CODEX, stream=True)
    told = reply.status_code, reply.json()["error"]["code"], reply.headers.get("retry-after")
    assert told == (status, code, wait)


def test_codex_retries_an_overload_in_the_middle_of_a_stream(gateway, referee):
    referee.script(Reply("Let me see", cut=4, end="error"))
    last = events_in(post(gateway(), RESPONSES, HELLO, CODEX, model="anthropic", stream=True))[-1]
    assert (last["type"], last["response"]["error"]["code"]) == ("response.failed", "server_error")


def test_cache_settings_reach_the_routes_that_know_them(gateway, referee):
    url = gateway(
        {kind: route_for(referee, kind) for kind in ("openai", "responses", "anthropic")}
        | {"other": route_for(referee, "openai", "house-model")}
    )
    for model in ("openai", "responses", "other"):
        assert left_out(post(url, RESPONSES, HELLO, model=model, prompt_cache_key="k1")) is None
    post(url, RESPONSES, HELLO, prompt_cache_key="k" * 65)
    keys = [request.body.get("prompt_cache_key") for request in referee.requests]
    assert keys[:3] == ["k1", "k1", None] and len(keys[3]) == 64

    mark = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    texts = ("x-anthropic-billing-header: cch=1a2b3;", "Be brief.")
    post(
        url,
        MESSAGES,
        HELLO,
        model="anthropic",
        system=[{"type": "text", "text": t, **mark} for t in texts],
    )
    assert referee.requests[-1].body["system"] == [{"type": "text", "text": "Be brief.", **mark}]


@pytest.mark.parametrize("stream", [False, True])
def test_a_search_for_tools_goes_to_codex_and_loads_what_it_finds(gateway, referee, stream):
    search = {"type": "tool_search", "execution": "client", "parameters": SCHEMA}
    referee.script(Reply(calls=[("tool_search", {"line": "tides"})]))
    reply = post(url := gateway(), RESPONSES, HELLO, CODEX, more_tools=[search], stream=stream)
    [call] = (events_in(reply)[-1]["response"] if stream else reply.json())["output"]
    assert (call["type"], call["execution"]) == ("tool_search_call", "client")
    assert call["arguments"] == {"line": "tides"}

    tide = {"type": "function", "name": "tide", "parameters": SCHEMA, "defer_loading": True}
    found = [{"type": "namespace", "name": "sea", "tools": [tide]}]
    output = {
        "type": "tool_search_output",
        "execution": "client",
        "call_id": call["call_id"],
        "tools": found,
    }
    assert (
        left_out(post(url, RESPONSES, [*HELLO, call, output], CODEX, more_tools=[search])) is None
    )
    sent = referee.requests[-1].body
    assert [tool["function"]["name"] for tool in sent["tools"]] == [
        "shell",
        "tool_search",
        "sea__tide",
    ]
    assert [message["role"] for message in sent["messages"]] == ["user", "assistant", "tool"]
    assert "sea__tide" in sent["messages"][-1]["content"]


def test_tools_come_and_go_in_the_middle_of_a_conversation(gateway):
    late, new = ({"name": name, "input_schema": SCHEMA} for name in ("late", "new"))
    changes = [
        {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "late"}},
        {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": new}},
        {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "shell"}},
    ]
    url, items = (
        gateway({"main": (model := Model())}),
        [*HELLO, {"role": "system", "content": changes}],
    )
    reply = post(url, MESSAGES, items, CLAUDE_CODE, more_tools=[late | {"defer_loading": True}])
    assert left_out(reply) == "defer_loading"
    assert [tool.name for tool in model.requests[0].tools] == ["late", "new"]


@pytest.mark.parametrize(
    ("path", "tool", "choice"),
    [
        (MESSAGES, SEARCH, {"type": "tool", "name": "web_search"}),
        (RESPONSES, {"type": "web_search"}, {"type": "web_search"}),
        (CHAT, {"type": "web_search"}, {"type": "web_search"}),
    ],
)
def test_a_server_tool_that_the_route_lacks_is_left_out_with_its_choice(
    gateway, referee, path, tool, choice
):
    assert left_out(post(gateway(), path, HELLO, tools=[tool], tool_choice=choice)) == tool["type"]
    assert "tool" not in json.dumps(referee.requests[0].body)


@pytest.mark.parametrize("stream", [False, True])
def test_an_agents_web_search_needs_a_route_that_can_search(gateway, referee, stream):
    searching = route_for(referee, "native gemini", extra_body={"tools": [{"googleSearch": {}}]})
    routes = {"plain": route_for(referee, "openai"), "searching": searching}
    url = gateway(routes | {"pool": Pool(list(routes), strategy="ordered")})

    def search(model):
        return post(url, MESSAGES, HELLO, CLAUDE_CODE, tools=[SEARCH], model=model, stream=stream)

    assert search("plain").status_code == 400
    assert "No search was made" in search("auto").json()["error"]["message"]
    assert left_out(search("searching")) is left_out(search("pool")) is None
    assert [request.dialect for request in referee.requests] == ["gemini"] * 2


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object", "properties": ["colour"]},
        {"type": "object", "properties": {"colour": "string"}},
        {"type": "object", "properties": {"colour": {"enum": 3}}},
        {"type": "object", "required": [{"name": "colour"}]},
        {"anyOf": {"type": "object"}},
        {"type": {"name": "object"}},
        {"type": "objekt"},
        {"type": "object", "properties": {"colour": {"minLength": "three"}}},
    ],
)
def test_a_malformed_schema_is_a_bad_request(gateway, schema):
    url, output = gateway(), {"format": {"type": "json_schema", "schema": schema}}
    for fields in (
        {"tools": [{"name": "paint", "input_schema": schema}]},
        {"output_config": output},
    ):
        reply = post(url, MESSAGES, HELLO, **fields)
        assert reply.status_code == 400 and "malformed" in reply.text


def test_null_in_a_tools_schema_is_left_out_unless_it_must_be_enforced(gateway, referee):
    tool = {
        "name": "paint",
        "input_schema": {"properties": {"colour": {"enum": None}}, "required": None},
    }
    url = gateway()
    post(url, MESSAGES, HELLO, tools=[tool]).raise_for_status()
    assert "null" not in json.dumps(referee.requests[0].body["tools"])
    assert post(url, MESSAGES, HELLO, tools=[tool | {"strict": True}]).status_code == 400


def test_pi_finds_the_status_of_a_passing_error_in_its_text(gateway, referee):
    referee.script(Reply("Let me see", cut=3))
    reply = post(gateway(), CHAT, HELLO, {"user-agent": "pi/1.10.0 (linux)"}, stream=True)
    assert events_in(reply)[-1]["error"]["message"].startswith("502")


def test_a_mistyped_function_does_not_pass_for_a_server_tool(gateway):
    url, tool = gateway(), {"type": "Function", "function": {"name": "tide"}}
    assert post(url, CHAT, HELLO, tools=[tool]).status_code == 400
