"""The referee must refuse bad histories, or passing it would prove nothing."""

import json
from pathlib import Path

import httpx2
import pytest

from tests.referee import Referee, Reply, Request, check

CASES = {
    case["id"]: case for case in json.loads(Path(__file__).with_name("cases.json").read_text())
}
HELLO = {"role": "user", "content": "Hello"}


def broken_rules(dialect, model, body):
    return {finding.rule for finding in check(Request(dialect, model, body), issued={})}


@pytest.mark.parametrize(
    ("case", "dialect", "rules"),
    [
        ("control", "openai", set()),
        ("control", "mistral", set()),
        ("call-interrupted", "openai", {"OAI-2"}),
        ("result-orphaned", "openai", {"OAI-3"}),
        ("image-in-result", "openai", {"OAI-7"}),
        ("id-openai-style", "mistral", {"MIS-1"}),
        ("user-after-result", "mistral", {"MIS-2"}),
        ("ends-with-assistant", "mistral", {"MIS-5"}),
        ("switch-mid-loop", "deepseek", {"DSK-1"}),
        ("developer-role", "deepseek", {"DSK-4"}),
    ],
)
def test_judges_chat_histories_sent_as_they_are(case, dialect, rules):
    assert broken_rules(dialect, "any", CASES[case]) == rules


def test_refuses_an_unanswered_responses_call():
    call = {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"}
    body = {"store": False, "input": [HELLO, call]}
    assert broken_rules("responses", "gpt-5", body) == {"RSP-2"}


def test_refuses_thinking_that_it_did_not_sign():
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "forged"}
    body = {
        "max_tokens": 9,
        "messages": [HELLO, {"role": "assistant", "content": [thought]}, HELLO],
    }
    assert broken_rules("anthropic", "claude-sonnet-4-5", body) == {"ANT-9"}


def test_refuses_an_unsigned_gemini_call_from_version_3():
    contents = [
        {"role": "user", "parts": [{"text": "Hello"}]},
        {"role": "model", "parts": [{"functionCall": {"name": "f", "args": {}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {}}}]},
    ]
    assert broken_rules("gemini", "gemini-2.5-flash", {"contents": contents}) == set()
    assert broken_rules("gemini", "gemini-3-flash", {"contents": contents}) == {"GEM-6"}


@pytest.mark.parametrize(("strict", "status", "says"), [(False, 200, "Hi"), (True, 400, "MIS-1")])
def test_only_a_strict_referee_refuses_a_warning(strict, status, says):
    with Referee(strict=strict) as referee:
        referee.script(Reply("Hi"))
        body = {"model": "mistral-small", "messages": CASES["id-openai-style"]["messages"]}
        response = httpx2.post(referee.url("mistral") + "/chat/completions", json=body)
    assert response.status_code == status
    assert says in response.text
