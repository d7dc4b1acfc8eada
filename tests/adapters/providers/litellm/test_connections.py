"""Faults, keys and connections, and what LiteLLM is kept from doing."""

import asyncio
import json
import os
import subprocess
import sys
import traceback
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from routing_adapters import errors
from routing_adapters.providers.litellm import LiteLLMAdapter
from routing_client import ConfigurationError, Message
from tests.adapters.calls import LOOKUP, ask, each_mode, request_for, results_for
from tests.adapters.providers.litellm.targets import LITELLM_MODELS, each_dialect, through_litellm
from tests.adapters.stand_in import stand_in
from tests.adapters.transport.test_connections import stalling_server
from tests.adapters.transport.test_failures import FAULTS
from tests.referee import Referee, Reply, Request
from tests.referee.server import DIALECTS


@each_dialect
@each_mode
async def test_each_fault_is_named_for_its_cause_after_one_request(referee, dialect, streamed):
    adapter = through_litellm(referee, dialect)
    for count, (reply, cause) in enumerate(FAULTS, 1):
        referee.script(reply)
        with pytest.raises(errors.ProviderError) as caught:
            await ask(adapter, streamed=streamed)
        assert (type(caught.value), caught.value.status) == (cause, reply.status), reply
        assert len(referee.requests) == count, reply


@each_dialect
@each_mode
async def test_retry_after_is_passed_on(referee, dialect, streamed):
    referee.script(Reply("slow down", status=429, headers={"Retry-After": "7"}))
    with pytest.raises(errors.RateLimitError, match="429: slow down") as caught:
        await ask(through_litellm(referee, dialect), streamed=streamed)
    assert caught.value.retry_after == 7


@each_mode
async def test_gemini_gives_its_wait_and_its_quota_in_the_body(referee, streamed):
    adapter = through_litellm(referee, "gemini")
    for detail in ({"retryDelay": "9s"}, {"violations": [{"quotaId": "RequestsPerDay"}]}):
        error = {"code": 429, "message": "You exceeded your current quota", "details": [detail]}
        referee.script(Reply(status=429, body={"error": error}))
    with pytest.raises(errors.RateLimitError) as caught:
        await ask(adapter, streamed=streamed)
    assert caught.value.retry_after == 9
    with pytest.raises(errors.QuotaExceededError):
        await ask(adapter, streamed=streamed)


@each_dialect
@pytest.mark.parametrize("end", ["drop", "eof", "error"])
async def test_a_fault_inside_a_stream(referee, dialect, end):
    for cut in (0, 1):
        referee.script(Reply("Hello", cut=cut, end=end))
        with pytest.raises(errors.OverloadedError if end == "error" else errors.StreamCutError):
            await ask(through_litellm(referee, dialect), streamed=True)
    assert len(referee.requests) == 2


@each_dialect
async def test_half_a_body_is_a_connection_error(referee, dialect):
    referee.script(Reply(cut=1))
    with pytest.raises(errors.ProviderConnectionError):
        await ask(through_litellm(referee, dialect))


@each_dialect
@each_mode
async def test_a_server_that_is_down_is_named(dialect, streamed):
    with Referee() as stopped:
        adapter = through_litellm(stopped, dialect)
    with pytest.raises(errors.ProviderConnectionError, match=adapter.endpoint):
        await ask(adapter, streamed=streamed)


@each_dialect
@each_mode
async def test_a_malformed_200_is_a_fault_that_may_pass(referee, dialect, streamed):
    for body in ({}, {"error": {"message": "upstream failed"}}, "<html>Sign in</html>"):
        referee.script(Reply(body=body))
        with pytest.raises((errors.OverloadedError, errors.StreamCutError)):
            await ask(through_litellm(referee, dialect), streamed=streamed)


@each_dialect
@each_mode
async def test_silence_is_a_timeout(referee, dialect, streamed):
    async with stalling_server(opening(dialect) if streamed else b"") as (url, _, _):
        adapter = through_litellm(referee, dialect, base_url=url, timeout=0.2)
        with pytest.raises(errors.ProviderTimeoutError, match="`timeout`"):
            await ask(adapter, streamed=streamed)


def opening(dialect):
    """A streamed answer up to its first words."""
    request = Request(dialect, "m", {"messages": []}, stream=True)
    _, events = DIALECTS[dialect].build(request, Reply(), "HiYo", {})
    lines = [f"data: {json.dumps(event)}\n\n" for event in events]
    first = next(n for n, line in enumerate(lines, 1) if '"Hi"' in line)
    head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n"
    return "".join([head, *lines[:first]]).encode()


@each_dialect
@pytest.mark.parametrize("how", ["close", "cancel"])
async def test_leaving_a_stream_closes_its_connection(referee, dialect, how):
    async with stalling_server(opening(dialect)) as (url, _, hung_up):
        adapter = through_litellm(referee, dialect, base_url=url)
        stream = adapter.stream(request_for(adapter))
        if dialect == "anthropic":
            assert (await anext(stream)).usage
        assert (await anext(stream)).text == "Hi"
        if how == "close":
            await stream.aclose()
        else:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(stream), 0.05)
        await asyncio.wait_for(hung_up.get(), 10)


@pytest.fixture
def vendor_keys(monkeypatch):
    for vendor in ("OPENAI", "ANTHROPIC", "GEMINI", "GOOGLE", "MISTRAL", "DEEPSEEK"):
        monkeypatch.setenv(f"{vendor}_API_KEY", f"ambient-{vendor.lower()}")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "ambient-token")


@each_dialect
async def test_a_routes_own_server_gets_only_a_key_that_it_names(referee, dialect, vendor_keys):
    await ask(through_litellm(referee, dialect, api_key=None))
    await ask(through_litellm(referee, dialect, api_key=None, api_key_env="GOOGLE_API_KEY"))
    unnamed, named = (str(request.headers) for request in referee.requests)
    assert "ambient" not in unnamed
    assert "ambient-google" in named


@each_dialect
async def test_the_environments_endpoint_gets_its_vendors_key(
    referee, dialect, vendor_keys, monkeypatch
):
    vendor = LITELLM_MODELS[dialect].partition("/")[0]
    monkeypatch.setenv(f"{vendor.upper()}_API_BASE", referee.url(dialect))
    adapter = LiteLLMAdapter(LITELLM_MODELS[dialect])
    assert adapter.endpoint == referee.url(dialect)
    await ask(adapter)
    assert f"ambient-{vendor}" in str(referee.requests[0].headers)


async def test_a_provider_without_a_key_is_not_sent_openais(referee, vendor_keys, monkeypatch):
    monkeypatch.setenv("CEREBRAS_API_BASE", referee.url("openai"))
    await ask(LiteLLMAdapter("cerebras/some-model"))
    assert "ambient" not in str(referee.requests[0].headers)


async def test_a_missing_key_is_named(referee, monkeypatch):
    monkeypatch.setenv("MISTRAL_API_BASE", referee.url("mistral"))
    with pytest.raises(errors.AuthenticationError, match="Set MISTRAL_API_KEY"):
        await ask(LiteLLMAdapter("mistral/mistral-small-latest"))


@each_dialect
@each_mode
async def test_a_key_that_the_provider_echoes_is_hidden(referee, dialect, streamed):
    key, token = "key-" + "private" * 2, "gateway" + "-pass"
    adapter = through_litellm(referee, dialect, api_key=key, extra_headers={"X-Auth": token})
    referee.script(Reply(f"Incorrect key {key} or {token}", status=401))
    with pytest.raises(errors.AuthenticationError, match="Incorrect key") as caught:
        await ask(adapter, streamed=streamed)
    shown = "".join(traceback.format_exception(caught.value)) + repr(adapter)
    assert key not in shown
    assert token not in shown


@each_mode
async def test_vertex_is_sent_a_token_for_the_named_account(referee, streamed):
    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
    )
    with stand_in(lambda _: (200, {"access_token": "issued", "expires_in": 3600})) as accounts:
        account = {
            "type": "service_account",
            "client_email": "bot@example.invalid",
            "private_key": pem.decode(),
            "token_uri": accounts.url,
        }
        adapter = LiteLLMAdapter(
            "vertex_ai/gemini-3.6-flash",
            base_url=f"{referee.url('gemini')}/models/gemini-3.6-flash",
            litellm_params={"vertex_credentials": json.dumps(account), "vertex_project": "p"},
        )
        referee.script(Reply(calls=[("lookup", {})]))
        calling = (await ask(adapter, tools=[LOOKUP], streamed=streamed)).message
        history = [Message.user("Hi"), calling, *results_for(calling)]
        completion = await ask(adapter, *history, tools=[LOOKUP], streamed=streamed)
    assert referee.requests[-1].headers["authorization"] == "Bearer issued"
    assert "thoughtSignature" in referee.requests[-1].body["contents"][1]["parts"][0]
    assert completion.usage.cost > 0


# For Gemini, LiteLLM fails such a stream as if it had been cut.
@pytest.mark.parametrize("dialect", [name for name in LITELLM_MODELS if name != "gemini"])
async def test_a_hang_up_after_the_final_event_loses_nothing(referee, dialect):
    referee.script(Reply("Hello", cut=100, end="drop"))
    assert (await ask(through_litellm(referee, dialect), streamed=True)).message.text == "Hello"


async def test_an_unknown_provider_is_a_mistake_in_the_route(referee):
    with pytest.raises(ConfigurationError, match="before the slash"):
        await ask(through_litellm(referee, "gemini", "gemnini/flash"))


SCRIPT = """
import asyncio, gc, os, sys
gc.set_threshold(100_000)
from routing_client import ProviderError
from tests.adapters.calls import ask
from tests.adapters.providers.litellm.targets import LITELLM_MODELS, through_litellm
from tests.referee import Referee, Reply

with Referee() as referee:
    adapters = [through_litellm(referee, dialect) for dialect in LITELLM_MODELS]
    assert all(adapter.profile.context_window for adapter in adapters)
    assert "litellm" not in sys.modules
    for adapter in adapters:
        for streamed in (False, True):
            referee.script(Reply(), Reply(status=500), Reply(cut=1))
            for _ in range(3):
                try:
                    print(asyncio.run(ask(adapter, streamed=streamed)).message.text, end=" ")
                except ProviderError:
                    print("failed", end=" ")
assert "FROM_DOTENV" not in os.environ
assert os.environ["LITELLM_OFFLINE_MODE"] == "true"
"""


def test_a_new_process_loads_it_late_and_quietly_and_outlives_its_loops(tmp_path):
    (tmp_path / ".env").write_text("FROM_DOTENV=1")
    environment = {k: v for k, v in os.environ.items() if not k.startswith("LITELLM_")}
    environment["PYTHONPATH"] = str(Path(__file__).parents[4])
    # Should it ever fetch its price list, that goes nowhere.
    environment["LITELLM_MODEL_COST_MAP_URL"] = "http://127.0.0.1:1"
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert (done.stderr, done.stdout) == ("", "ok failed failed " * 2 * len(LITELLM_MODELS))
