"""Scoring a turn over HTTP."""

import json
import re

import httpx2
import pytest

from tests.adapters.calls import each_mode
from tests.bots import Bot, client_for

HI = [{"role": "user", "content": "Hi"}]
REQUESTS = {
    "chat/completions": {"messages": HI},
    "responses": {"input": HI},
    "messages": {"messages": HI, "max_tokens": 9},
}


@pytest.fixture
def http(gateway):
    url = gateway({"bot": Bot()}, keys={"ada": "secret-a", "bob": "secret-b"})
    with httpx2.Client(base_url=url, headers={"x-api-key": "secret-a"}) as client:
        yield client


@pytest.fixture
def scores(tmp_path):
    with client_for({"bot": Bot()}, history=f"sqlite:///{tmp_path}/chats.db").sync as client:
        yield lambda: [dict(turn.scores) for turn in client.get_turns("ada:s")]


def ask(http, path="responses", stream=False):
    """The turn's id, as the caller is told it."""
    body = REQUESTS[path] | {"model": "auto", "stream": stream}
    reply = http.post(f"/s/s/v1/{path}", json=body).raise_for_status()
    events = map(json.loads, re.findall("^data: ({.*)", reply.text, re.M) or [reply.text])
    (told,) = filter(None, (event.get("response", event).get("routing") for event in events))
    return told["turn_id"]


@pytest.mark.parametrize("path", REQUESTS)
@each_mode
def test_a_caller_scores_the_turn_that_it_was_told_of(http, scores, path, streamed):
    first, _ = ask(http, path, streamed), ask(http, path, streamed)
    http.post("/sessions/s/score", json={"value": 0.25, "turn_id": first})
    http.post("/sessions/s/score", json={"value": 1, "name": "speed"})
    assert scores() == [{"quality": 0.25}, {"speed": 1.0}]
    http.post("/sessions/s/score", json={"value": None, "turn_id": first})
    assert scores() == [{}, {"speed": 1.0}]


def test_another_key_or_a_bad_body_scores_nothing(http, scores):
    body = {"value": 1, "turn_id": ask(http)}
    for session in ("s", "ada:s"):
        reply = http.post(
            f"/sessions/{session}/score", json=body, headers={"x-api-key": "secret-b"}
        )
        assert reply.status_code == 404
    changes = [{"value": value} for value in (2, -1, "1", [1])]
    changes += [{"turn_id": "none"}, {"turnId": "x"}, {"name": ""}, {"name": 1}, {"name": "\0"}]
    for bad in [{}, *(body | change for change in changes)]:
        assert http.post("/sessions/s/score", json=bad).status_code == 400, bad
    assert scores() == [{}]
