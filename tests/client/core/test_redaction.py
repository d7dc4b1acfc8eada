import logging

import httpx2
import pytest

from routing_client import TextPart, ToolResultPart
from routing_client.core.redaction import without_credentials
from tests.bots import Bot, calling, client_for


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgresql://ada:hunter2@db:5432/shop", "postgresql://ada:[hidden]@db:5432/shop"),
        ("redis://:p@ss/word@cache/0 is down", "redis://:[hidden]@cache/0 is down"),
        ("https://t0ken@git.example/a.git", "https://[hidden]@git.example/a.git"),
        ("'https://a.example/?q=Oslo&apiKey=abc'", "'https://a.example/?q=Oslo&apiKey=[hidden]'"),
        ("with url: /today?appid=abc&q=Oslo (", "with url: /today?appid=[hidden]&q=Oslo ("),
        ("https://a.example/?k=5f1c9a7e3b2d4c60", "https://a.example/?k=[hidden]"),
        ("https://a.example/#access_token=abc", "https://a.example/#access_token=[hidden]"),
        (
            "https://a.example/hook/T1/x8Kq2LmZ0aB7cD9eF3gH5jK1",
            "https://a.example/hook/T1/[hidden]",
        ),
        ("postgresql://app:Hun?x@db", "postgresql://app:[hidden]@db"),
        ("postgresql://app:2024/Summer@db", "postgresql://app:[hidden]@db"),
        ("url: /bot12:AAHdqTcvCH1vGWJx-feofSAs0K5PALD_saw/send (", "url: /bot12:[hidden]/send ("),
        ("curl -u bob:pw failed", "curl -u bob:[hidden] failed"),
        ("host=db password=hunter2 user=ada", "host=db password=[hidden] user=ada"),
        ("Server=db;Pwd=hunter2;", "Server=db;Pwd=[hidden];"),
        ("{'X-Api-Key': 'abc', 'city': 'Oslo'}", "{'X-Api-Key': [hidden], 'city': 'Oslo'}"),
        ("Authorization: Basic YWRhOmFiYw== failed", "Authorization: [hidden] failed"),
        ("Illegal header value b'Bearer abc123def'", "Illegal header value b'Bearer [hidden]'"),
        ("['sync', '--token', 'abc'] failed", "['sync', '--token', [hidden]] failed"),
        ("Wrong key sk-proj-0123456789abcdefgh!", "Wrong key [hidden]!"),
        ("The shop refused open-sesame", "The shop refused [hidden]"),
    ],
)
def test_credentials_are_hidden(text, expected, monkeypatch):
    monkeypatch.setenv("SHOP_SECRET", "open-sesame")
    assert without_credentials(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "KeyError: 'sku'",
        "Unknown key: colour",
        "Invalid password: must be 8 characters",
        "https://a.example/search?keyword=mugs",
        "Unexpected token: '<'",
        "404 for https://a.example/orders/123e4567-e89b-12d3-a456-426614174000?author=ada",
        "https://a.example:8443/users/ada@example.org is not there",
        "Write to ada@example.org about order 42.",
    ],
)
def test_a_useful_message_stays_whole(text):
    assert without_credentials(text) == text


@pytest.mark.parametrize("raises", [True, False])
async def test_a_tools_key_reaches_no_model_store_or_log(raises, caplog):
    url = "https://weather.example/today?city=Oslo&api_key=" + "wk-5f1c"

    def weather():
        if raises:
            httpx2.Response(503, request=httpx2.Request("GET", url)).raise_for_status()
        return ToolResultPart(call_id="", content=[TextPart(text=f"503: {url}")], is_error=True)

    caplog.set_level(logging.DEBUG)
    client = client_for({"a": (bot := Bot(calling(("weather", {})), "Sorry."))})
    await client.get_response("Rain?", session_id="s", tools=[weather])
    assert "503" in bot.last_texts[-1] and "city=Oslo" in bot.last_texts[-1]
    assert "wk-5f1c" not in f"{bot.seen} {await client.export_session('s')} {caplog.text}"
