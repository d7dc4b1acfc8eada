"""Bounds on a provider's response, and streams that do not end properly."""

import itertools
import json
import time
import zlib

import openai
import pytest

from routing_adapters import errors
from routing_adapters.transport.responses import MAX_REPLY_BYTES
from routing_client import OpenAIChatAdapter
from tests.adapters.calls import ask, each_mode
from tests.adapters.stand_in import stand_in
from tests.bots import client_for
from tests.referee import Referee, Reply
from tests.routes import DIALECTS, NATIVE, route_for

KEY = "sk-proj-AbCdEf0123456789GhIjKlMnOpQrStUvWxYz9876543210"
WHOLE = b'data: {"choices":[{"delta":{"content":"hi"},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n'


def for_ever(piece):
    while True:
        yield piece
        time.sleep(0.02)


def borrowed(url, **settings):
    return OpenAIChatAdapter("m", client=openai.AsyncOpenAI(base_url=url, api_key=KEY), **settings)


@pytest.mark.parametrize("dialect", [*DIALECTS, "borrowed"])
async def test_a_redirect_to_another_origin_is_not_followed(referee, dialect):
    with Referee() as other:
        location = {"location": f"{other.url('openai')}/chat/completions"}
        referee.script(Reply(status=307, headers=location, body={}))
        adapter = (
            borrowed(referee.url("openai"))
            if dialect == "borrowed"
            else route_for(referee, dialect)
        )
        with pytest.raises(errors.RouteUnavailableError, match="redirect"):
            await ask(adapter)
        assert other.requests == []


async def test_a_redirect_within_the_origin_is_followed(referee):
    location = {"location": "/mistral/v1/chat/completions"}
    referee.script(Reply(status=307, headers=location, body={}), Reply("moved"))
    assert (await ask(route_for(referee, "openai"))).message.text == "moved"


@pytest.mark.parametrize("build", [borrowed, lambda url: OpenAIChatAdapter("m", base_url=url)])
@pytest.mark.parametrize(("status", "said"), [(200, "over 128 MiB"), (502, "answered 502")])
async def test_an_endless_body_is_read_only_up_to_the_limit(build, status, said):
    with stand_in(lambda _: (status, itertools.repeat(b" " * 2**20))) as server:
        with pytest.raises(errors.OverloadedError, match=said):
            await ask(build(server.url))


async def test_the_limit_counts_decompressed_bytes():
    packer = zlib.compressobj(1, wbits=31)
    packed = [packer.compress(bytes(2**20)) for _ in range(MAX_REPLY_BYTES // 2**20 + 2)]
    with (
        stand_in(
            lambda _: (200, [*packed, packer.flush()]), {"content-encoding": "gzip"}
        ) as server,
        pytest.raises(errors.OverloadedError, match="over 128 MiB"),
    ):
        await ask(OpenAIChatAdapter("m", base_url=server.url))


@pytest.mark.parametrize(
    ("dialect", "filler"),
    [
        *((dialect, b": still here\n\n") for dialect in DIALECTS),
        ("openai", b'data: {"choices":[{"delta":{"content":""}}]}\n\n'),
        ("anthropic", b'event: ping\ndata: {"type":"ping"}\n\n'),
        ("responses", b'data: {"type":"keepalive"}\n\n'),
    ],
)
async def test_keep_alives_are_not_progress(referee, dialect, filler):
    with stand_in(lambda _: (200, for_ever(filler))) as server:
        adapter = route_for(referee, dialect, base_url=server.url, timeout=0.3)
        with pytest.raises(errors.ProviderTimeoutError):
            await ask(adapter, streamed=True)


async def test_a_stream_is_over_at_its_final_event():
    with stand_in(lambda _: (200, itertools.chain([WHOLE], for_ever(b": more\n\n")))) as server:
        completion = await ask(OpenAIChatAdapter("m", base_url=server.url), streamed=True)
    assert completion.message.text == "hi"


async def test_an_unstreamed_call_that_timed_out_is_not_sent_again():
    with stand_in(lambda _: (200, for_ever(b"\n"))) as server:
        client = client_for({"a": OpenAIChatAdapter("m", base_url=server.url, timeout=1)})
        with pytest.raises(errors.ProviderTimeoutError):
            await client.get_response("Hi", session_id="s")
    assert len(server.requests) == 1


@pytest.mark.parametrize("dialect", NATIVE)
@each_mode
async def test_a_key_that_straddles_the_cut_is_hidden(referee, dialect, streamed):
    referee.script(Reply("x" * 980 + KEY, status=401))
    with pytest.raises(errors.AuthenticationError) as caught:
        await ask(route_for(referee, dialect, api_key=KEY), streamed=streamed)
    assert KEY[:12] not in str(caught.value)


@pytest.mark.parametrize(
    "reply",
    [
        Reply(status=500, body='{"error":' * 600 + '"x"' + "}" * 600),
        Reply(status=302, body={}),
        Reply(
            body={
                "choices": [{"message": {"content": "x"}, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 2**70},
            }
        ),
        Reply(body={"choices": [{"message": {"content": ""}, "finish_reason": "network_error"}]}),
    ],
)
async def test_a_reply_that_cannot_be_used_fails_over(referee, reply):
    referee.script(*[reply] * 3)
    routes = {"a": route_for(referee, "openai"), "b": lambda messages: "spare"}
    async with client_for(routes, fallbacks={"a": ["b"]}) as client:
        assert (await client.get_response("Hi", session_id="s")).route == "b"


async def test_a_failed_token_refresh_is_an_authentication_error(referee):
    def expired():
        raise LookupError("the refresh token has expired")

    azure = openai.AsyncAzureOpenAI(
        azure_endpoint=referee.url("openai"), api_version="1", azure_ad_token_provider=expired
    )
    with pytest.raises(errors.AuthenticationError, match="has expired"):
        await ask(OpenAIChatAdapter("m", client=azure))


async def test_a_gateways_inner_message_is_shown(referee):
    inner = {"raw": json.dumps({"error": {"message": "bad pattern"}})}
    referee.script(Reply(status=400, body={"error": {"message": "Failed", "metadata": inner}}))
    with pytest.raises(errors.BadRequestError, match="Failed: bad pattern"):
        await ask(route_for(referee, "openai"))
