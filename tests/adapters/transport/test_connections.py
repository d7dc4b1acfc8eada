"""Keys, users' own SDK clients, event loops and sockets."""

import asyncio
import base64
import gc
import json
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing

import anthropic
import httpx2
import openai
import pytest

from routing_adapters.errors import AuthenticationError, OverloadedError, ProviderTimeoutError
from routing_adapters.transport.credentials import is_hosted_at
from routing_history.errors import ConfigurationError
from tests.adapters.calls import ask, each_dialect, each_mode, each_sdk, request_for
from tests.adapters.stand_in import stand_in
from tests.referee import Reply
from tests.routes import route_for


def vendor_of(dialect):
    return "ANTHROPIC" if dialect == "anthropic" else "OPENAI"


@pytest.fixture
def vendor_environment(monkeypatch):
    names = ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID")
    for name in (*names, "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, f"vendors-{name}")
    for vendor in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", "X-Gateway: vendors-header")


@each_sdk
@pytest.mark.parametrize("key", [None, "own-key"])
async def test_a_routes_own_server_gets_nothing_of_the_vendors(
    referee, vendor_environment, dialect, key
):
    await ask(route_for(referee, dialect, api_key=key))
    headers = referee.requests[-1].headers
    assert "vendors-" not in str(headers)
    assert headers.get("authorization") == (key and f"Bearer {key}")


@each_sdk
async def test_the_environments_endpoint_gets_the_environments_key(
    referee, vendor_environment, monkeypatch, dialect
):
    vendor = vendor_of(dialect)
    monkeypatch.setenv(f"{vendor}_BASE_URL", referee.url(dialect))
    adapter = route_for(referee, dialect, base_url=None, api_key=None)
    await ask(adapter)
    assert adapter.endpoint == referee.url(dialect)
    assert referee.requests[-1].headers["authorization"] == f"Bearer vendors-{vendor}_API_KEY"
    assert referee.requests[-1].headers["x-gateway"] == "vendors-header"


@each_sdk
async def test_a_missing_key_is_named_at_the_call(referee, monkeypatch, dialect):
    monkeypatch.setenv(f"{vendor_of(dialect)}_BASE_URL", referee.url(dialect))
    adapter = route_for(referee, dialect, base_url=None, api_key=None)
    with pytest.raises(AuthenticationError, match=f"{vendor_of(dialect)}_API_KEY"):
        await ask(adapter)
    assert referee.requests == []


@each_sdk
async def test_a_named_variable_is_read_at_each_call(
    referee, vendor_environment, monkeypatch, dialect
):
    adapter = route_for(referee, dialect, api_key_env="TEAM_KEY")
    with pytest.raises(AuthenticationError, match="TEAM_KEY"):
        await ask(adapter)
    for key in ("first", "rotated"):
        monkeypatch.setenv("TEAM_KEY", f"{key}\n")
        await ask(adapter)
        assert referee.requests[-1].headers["authorization"] == f"Bearer {key}"


def test_only_the_vendors_host_over_tls_counts_as_the_vendor():
    urls = {
        "https://api.openai.com/v1": True,
        "https://eu.api.openai.com/v1": True,
        "http://api.openai.com/v1": False,
        "https://api.openai.com.example.com/v1": False,
        "https://api.openai.com@example.com/v1": False,
        "https://myapi.openai.com/v1": False,
    }
    assert {url: is_hosted_at(url, "api.openai.com") for url in urls} == urls


@each_sdk
async def test_the_endpoint_holds_no_credentials(referee, dialect):
    url = referee.url(dialect).replace("//", "//ada:hunter22@") + "/?token=hunter23"
    adapter = route_for(referee, dialect, base_url=url, api_key=None)
    assert adapter.endpoint == referee.url(dialect)
    await ask(adapter)
    login = base64.b64encode(b"ada:hunter22").decode()
    assert referee.requests[-1].headers["authorization"] == f"Basic {login}"


def borrowing(referee, dialect, client, model=None):
    return route_for(referee, dialect, model, client=client, base_url=None, api_key=None)


@each_sdk
@each_mode
async def test_a_users_client_is_used_without_its_retries_and_left_open(referee, dialect, streamed):
    sdk = anthropic.AsyncAnthropic if dialect == "anthropic" else openai.AsyncOpenAI
    async with sdk(base_url=referee.url(dialect), api_key="theirs", max_retries=3) as client:
        adapter = borrowing(referee, dialect, client)
        referee.script(Reply(status=503))
        with pytest.raises(OverloadedError):
            await ask(adapter, streamed=streamed)
        await adapter.aclose()
        assert (await ask(adapter, streamed=streamed)).message.text == "ok"
    assert [r.headers["authorization"] for r in referee.requests] == ["Bearer theirs"] * 2


def test_the_wrong_kind_of_client_is_refused(referee):
    settings = {"base_url": referee.url("openai"), "api_key": "k"}
    for client in (openai.OpenAI(**settings), anthropic.AsyncAnthropic(**settings)):
        with pytest.raises(ConfigurationError, match="AsyncOpenAI"):
            borrowing(referee, "openai", client)
    with pytest.raises(ConfigurationError, match="its own address"):
        route_for(referee, "openai", client=openai.AsyncOpenAI(**settings))


def cloud_in_front_of(referee, dialect, path, paths):
    """A cloud's front door: it notes the path that was asked for, and the referee answers."""

    def aws_frame(line):
        headers = b""
        for name, value in ((b":event-type", b"chunk"), (b":message-type", b"event")):
            headers += bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
        payload = json.dumps({"bytes": base64.b64encode(line[5:].strip()).decode()}).encode()
        frame = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
        frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
        return frame + struct.pack(">I", zlib.crc32(frame))

    def forward(request):
        paths.append(request.url.path)
        binary = request.url.path.endswith("invoke-with-response-stream")
        body = {"model": "claude-sonnet-5-5", "stream": binary} | json.loads(request.content)
        answer = httpx2.post(referee.url(dialect) + path, json=body)
        if not binary:
            kind = {"content-type": answer.headers["content-type"]}
            return httpx2.Response(answer.status_code, content=answer.content, headers=kind)
        lines = [line for line in answer.content.splitlines() if line.startswith(b"data:")]
        kind = {"content-type": "application/vnd.amazon.eventstream"}
        return httpx2.Response(200, content=b"".join(map(aws_frame, lines)), headers=kind)

    return httpx2.AsyncClient(transport=httpx2.MockTransport(forward))


@each_mode
@pytest.mark.parametrize(
    ("dialect", "path", "expected"),
    [
        ("openai", "/chat/completions", "/openai/deployments/gpt-4.1/chat/completions"),
        ("responses", "/responses", "/openai/responses"),
    ],
)
async def test_an_azure_client(referee, dialect, path, expected, streamed):
    paths = []
    client = openai.AsyncAzureOpenAI(
        azure_endpoint=referee.url("openai").removesuffix("/openai/v1"),
        api_key="azure-key",
        api_version="2026-01-01",
        http_client=cloud_in_front_of(referee, dialect, path, paths),
    )
    assert (await ask(borrowing(referee, dialect, client), streamed=streamed)).message.text == "ok"
    assert paths == [expected]


@each_mode
@pytest.mark.parametrize("cloud", ["bedrock", "vertex"])
async def test_anthropics_cloud_clients(referee, cloud, streamed):
    paths = []
    settings = {
        "base_url": referee.url("anthropic"),
        "http_client": cloud_in_front_of(referee, "anthropic", "/v1/messages", paths),
    }
    if cloud == "bedrock":
        pytest.importorskip("botocore")
        client = anthropic.AsyncAnthropicBedrock(api_key="k", aws_region="us-east-1", **settings)
    else:
        client = anthropic.AsyncAnthropicVertex(
            access_token="t", region="global", project_id="p", **settings
        )
    adapter = borrowing(referee, "anthropic", client)
    assert (await ask(adapter, streamed=streamed)).message.text == "ok"
    assert "/claude-sonnet-5-5" in paths[0]


@asynccontextmanager
async def stalling_server(opening=b""):
    """Starts an answer and never ends it. Gives its URL and queues of arrivals and hang-ups."""
    arrived, hung_up = asyncio.Queue(), asyncio.Queue()

    async def serve(reader, writer):
        with closing(writer):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(opening)
            arrived.put_nowait(None)
            await reader.read()
            hung_up.put_nowait(None)

    async with await asyncio.start_server(serve, "127.0.0.1", 0, backlog=512) as server:
        async with asyncio.timeout(120):
            yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", arrived, hung_up


def first_words(dialect):
    event = {
        "openai": {"choices": [{"delta": {"content": "Hi"}}]},
        "responses": {"type": "response.output_text.delta", "delta": "Hi"},
        "anthropic": {
            "type": "content_block_start",
            "index": 0,
            "content_block": {"type": "text", "text": "Hi"},
        },
    }[dialect]
    return f"HTTP/1.1 200 OK\r\n\r\ndata: {json.dumps(event)}\n\n".encode()


@each_sdk
@pytest.mark.parametrize("how", ["close", "cancel"])
async def test_leaving_a_stream_closes_its_connection(referee, dialect, how):
    async with stalling_server(first_words(dialect)) as (url, _, hung_up):
        adapter = route_for(referee, dialect, base_url=url)
        stream = adapter.stream(request_for(adapter))
        assert (await anext(stream)).text == "Hi"
        if how == "close":
            await stream.aclose()
        else:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(stream), 0.01)
        await hung_up.get()


@each_sdk
@each_mode
async def test_silence_is_a_timeout(referee, dialect, streamed):
    async with stalling_server(first_words(dialect) if streamed else b"") as (url, _, _):
        with pytest.raises(ProviderTimeoutError, match="`timeout`"):
            await ask(route_for(referee, dialect, base_url=url, timeout=0.1), streamed=streamed)


async def test_three_hundred_calls_are_all_under_way_at_once(referee):
    async with stalling_server() as (url, arrived, hung_up):
        adapter = route_for(referee, "openai", base_url=url)
        calls = [asyncio.create_task(ask(adapter)) for _ in range(300)]
        for _ in calls:
            await arrived.get()
        for call in calls:
            call.cancel()
        for _ in calls:
            await hung_up.get()
        assert all(call.cancelled() for call in (await asyncio.wait(calls))[0])


async def all_hang_up(referee):
    async with asyncio.timeout(30):
        while referee._server.connections:  # noqa: ASYNC110
            await asyncio.sleep(0.01)


@each_dialect
def test_many_loops_and_threads_leave_no_connection_open(referee, dialect):
    adapter = route_for(referee, dialect)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: asyncio.run(ask(adapter)), range(12)))
    assert [answer.message.text for answer in answers] == ["ok"] * 12
    asyncio.run(all_hang_up(referee))


@each_dialect
async def test_calls_share_one_connection_until_aclose(referee, dialect):
    adapter = route_for(referee, dialect)
    await ask(adapter, streamed=True)
    connections = set(referee._server.connections)
    await ask(adapter)
    assert len(connections) == 1
    assert referee._server.connections == connections
    await adapter.aclose()
    await all_hang_up(referee)
    assert (await ask(adapter)).message.text == "ok"


async def test_a_dropped_adapter_closes_its_connections(referee):
    await ask(route_for(referee, "openai"))
    await asyncio.sleep(0)
    gc.collect()
    await all_hang_up(referee)


async def test_aclose_reaches_another_threads_loop(referee):
    adapter = route_for(referee, "openai")
    await ask(adapter)
    await asyncio.to_thread(asyncio.run, adapter.aclose())
    await all_hang_up(referee)


@pytest.mark.parametrize("size", [1, 7, 1000])
async def test_events_are_the_same_however_the_bytes_arrive(referee, size):
    raw = (
        ': hi\r\n\r\nevent: a\r\ndata: {"choices":\r\n'
        'data:[{"delta": {"content": "é\u2028"}}]}\r\n\r\n'
        'data:\n\ndata: {"choices": [{"finish_reason": "stop"}]}\n\ndata: [DONE]\n\ndata: 3'
    ).encode()
    with stand_in(lambda _: (200, (raw[at : at + size] for at in range(0, len(raw), size)))) as s:
        completion = await ask(route_for(referee, "openai", base_url=s.url), streamed=True)
    assert completion.message.text == "é\u2028"
