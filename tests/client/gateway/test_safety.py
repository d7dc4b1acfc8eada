import asyncio
import copy
import logging
import random
import threading

import httpx2
import pytest

from routing_client import Budget, RouteChoice
from tests.adapters.calls import each_mode
from tests.bots import Bot

KEYS = {"ann": "secret-of-ann", "bob": "secret-of-bob"}
HI = {"model": "auto", "messages": [{"role": "user", "content": "PRIVATE words"}]}
CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
VALID = {
    "chat/completions": {
        "model": "auto",
        "temperature": 1,
        "tools": [{"type": "function", "function": {"name": "f", "parameters": {}}}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": {}}},
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "x"}]},
            {"role": "assistant", "tool_calls": [CALL]},
            {"role": "tool", "tool_call_id": "c", "content": "y"},
        ],
    },
    "responses": {
        "model": "auto",
        "instructions": "x",
        "reasoning": {"effort": "low"},
        "text": {"format": {"type": "text"}},
        "tools": [{"type": "namespace", "name": "n", "tools": [{"type": "custom", "name": "f"}]}],
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "x"}]},
            {"type": "reasoning", "summary": [], "encrypted_content": "x"},
            {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": "y"},
        ],
    },
    "messages": {
        "model": "auto",
        "max_tokens": 9,
        "system": [{"type": "text", "text": "x"}],
        "thinking": {"type": "enabled", "budget_tokens": 2000},
        "tool_choice": {"type": "auto"},
        "tools": [{"name": "f", "input_schema": {}}],
        "messages": [
            {"role": "user", "content": "x"},
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "c", "name": "f", "input": {}}],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "c", "content": "y"}],
            },
        ],
    },
}
JUNK = [None, True, -1, 1e99, 2**70, "", "\0", "x" * 300, [], [[]], [None], [1], {}, {"type": {}}]


def as_key(name):
    return {"authorization": f"Bearer {KEYS[name]}"}


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("path", VALID)
def test_damaged_requests_get_a_4xx_and_reach_no_provider(gateway, path):
    rng, bot = random.Random(1), Bot()
    with httpx2.Client(base_url=gateway({"a": bot})) as http:
        assert http.post(f"/v1/{path}", json=VALID[path]).status_code == 200
        for _ in range(600):
            body, calls = copy.deepcopy(VALID[path]), len(bot.seen)
            holder, key = rng.choice(list(places(body)))
            if rng.random() < 0.15:
                del holder[key]
            else:
                holder[key] = rng.choice(JUNK)
            reply = http.post(f"/v1/{path}", json=body)
            assert (reply.status_code // 100, len(bot.seen) - calls) in ((2, 1), (4, 0)), body
        for raw in (b"[" * 100_000, b"\xff", b"[]", b'{"messages": "\\ud800"}'):
            assert http.post(f"/v1/{path}", content=raw).status_code == 400


@pytest.mark.parametrize("headers", [{"host": "example.com"}, {"origin": "https://example.com"}])
def test_without_keys_a_web_page_is_refused(gateway, referee, headers):
    reply = httpx2.post(f"{gateway()}/v1/chat/completions", json=HI, headers=headers)
    assert (reply.status_code, referee.requests) == (403, [])


def test_each_key_has_its_own_sessions_responses_and_budget(gateway, caplog):
    caplog.set_level(logging.INFO)
    url = gateway(keys=KEYS, budgets=[Budget(tokens=200, per="key")])
    ann, bob = (httpx2.Client(base_url=url, headers=as_key(name)) for name in KEYS)
    assert httpx2.get(f"{url}/v1/models").status_code == 401
    ann.put("/sessions/s/route", json={"route": "gemini"})
    for name in ("s", "ann:s"):
        assert bob.get(f"/sessions/{name}/route").json() == {"route": "openai"}
    stored = ann.post("/v1/responses", json={"model": "auto", "input": "PRIVATE"}).json()["id"]
    assert bob.get(f"/v1/responses/{stored}").status_code == 404
    assert [
        ann.post(f"{s}/v1/chat/completions", json=HI).status_code for s in ("/s/s", "/s/t", "")
    ] == [200, 429, 429]
    assert bob.post("/v1/chat/completions", json=HI).status_code == 200
    assert "PRIVATE" not in caplog.text and "secret-of" not in caplog.text


def test_a_request_cannot_name_a_model_an_address_or_a_header(gateway, referee):
    url = f"{gateway()}/v1/chat/completions"
    assert httpx2.post(url, json=HI | {"model": "openai:gpt-6-luna"}).status_code == 404
    smuggled = {
        "base_url": "SMUGGLED",
        "extra_headers": {"x": "SMUGGLED"},
        "extra_body": {"x": "SMUGGLED"},
    }
    assert httpx2.post(url, json=HI | smuggled).status_code == 200
    assert "SMUGGLED" not in repr(referee.requests)


def test_a_call_for_a_title_does_not_decide_the_route(gateway):
    url = gateway({"a": Bot(), "b": Bot()}, router=lambda request: RouteChoice("b", sticky=True))
    title = {"messages": [{"role": "user", "content": "Generate a title for this conversation"}]}
    for body, route in ((HI | title, "a"), (HI, "b")):
        httpx2.post(f"{url}/v1/chat/completions", json=body, headers={"session-id": "s"})
        assert httpx2.get(f"{url}/sessions/s/route").json() == {"route": route}


@each_mode
def test_a_disconnect_cancels_the_call(gateway, streamed):
    cancelled = threading.Event()

    async def endless(messages):
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    with pytest.raises(httpx2.ReadTimeout):
        httpx2.post(
            f"{gateway({'a': endless})}/v1/chat/completions",
            json=HI | {"stream": streamed},
            timeout=1,
        )
    assert cancelled.wait(30)
