import json

import google.auth.credentials
import google.auth.exceptions
import pytest
from google import genai
from pydantic import BaseModel

from routing_client import AuthenticationError, GeminiAdapter, Message
from tests.adapters.calls import ask, each_mode, sse
from tests.adapters.stand_in import stand_in
from tests.bots import answer, client_for
from tests.referee import Reply
from tests.routes import route_for

MODEL = "gemini-3.6-flash"


def body_of(*parts):
    candidate = {"content": {"role": "model", "parts": list(parts)}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 10, "toolUsePromptTokenCount": 5, "candidatesTokenCount": 3}
    return {"candidates": [candidate], "usageMetadata": usage}


class Token(google.auth.credentials.Credentials):
    is_revoked = False

    def refresh(self, request):
        if self.is_revoked:
            raise google.auth.exceptions.RefreshError("invalid_grant")
        self.token = "fresh-token"


def on_vertex(url, credentials):
    client = genai.Client(
        vertexai=True,
        project="p",
        location="global",
        credentials=credentials,
        http_options={"base_url": url},
    )
    return GeminiAdapter(MODEL, client=client)


@each_mode
async def test_every_part_goes_back_as_it_came(streamed):
    parts = [
        {"text": "Let me see.", "thought": True},
        {"executableCode": {"language": "PYTHON", "code": "1+1"}, "thoughtSignature": "c2lnMQ=="},
        {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "2"}},
        {
            "inlineData": {"mimeType": "image/png", "data": "iVBORw0KGgo="},
            "thoughtSignature": "c2lnMg==",
        },
        {"text": "Two.", "thoughtSignature": "c2lnMw=="},
    ]
    body = body_of(*parts)
    with stand_in(lambda _: (200, [sse(body).encode()] if streamed else body)) as server:
        async with client_for({"a": GeminiAdapter(MODEL, base_url=server.url)}) as client:
            reply = await answer(client, "1+1?", stream=streamed)
            await answer(client, "Sure?", stream=streamed)
    assert server.requests[1].json["contents"][1] == {"role": "model", "parts": parts}
    assert (reply.text, reply.usage.input_tokens) == ("Two.", 15)


async def test_vertex_uses_googles_credentials():
    with stand_in(lambda _: (200, body_of({"text": "ok"}))) as server:
        await ask(on_vertex(server.url, Token()))
    [request] = server.requests
    assert request.headers["authorization"] == "Bearer fresh-token"
    assert request.path.endswith(
        f"/projects/p/locations/global/publishers/google/models/{MODEL}:generateContent"
    )


async def test_revoked_credentials_are_an_authentication_error(referee):
    (token := Token()).is_revoked = True
    with pytest.raises(AuthenticationError, match="invalid_grant"):
        await ask(on_vertex(referee.url("gemini"), token))


async def test_googles_key_is_not_sent_to_another_host(referee, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "googles-own-key")
    await ask(GeminiAdapter(MODEL, base_url=referee.url("gemini")), Message.user("Hi"))
    assert "googles-own-key" not in json.dumps(dict(referee.requests[0].headers))


@pytest.mark.parametrize("order", [("gemini", "native gemini"), ("native gemini", "gemini")])
async def test_a_tool_loop_moves_between_litellm_and_the_native_route(referee, order):
    tools = [{"type": "function", "function": {"name": "look"}}]
    referee.script(Reply(calls=[("look", {})], reasoning="Hm."))
    async with client_for({name: route_for(referee, name) for name in order}) as client:
        [call] = (await client.get_response("Go", session_id="s", tools=tools)).tool_calls
        result = Message.tool(call.id, "seen")
        reply = await client.get_response(result, session_id="s", tools=tools, route=order[1])
    assert (reply.text, [request.ok for request in referee.requests]) == ("ok", [True, True])


@pytest.mark.parametrize(
    ("dialect", "model"), [("native gemini", "gemini-2.5-flash"), ("openai", "qwen3")]
)
@each_mode
async def test_tools_run_before_a_schema_is_enforced(referee, dialect, model, streamed):
    class Count(BaseModel):
        left: int

    def stock() -> int:
        """Count."""
        return 41

    referee.script(Reply(calls=[("stock", {})]), Reply("There are 41."), Reply('{"left": 41}'))
    async with client_for({"a": route_for(referee, dialect, model)}) as client:
        reply = await answer(client, "How many?", stream=streamed, tools=[stock], output_type=Count)
    is_enforced = [
        "response_format" in r.body or "responseJsonSchema" in str(r.body) for r in referee.requests
    ]
    assert (reply.value, is_enforced) == (Count(left=41), [False, False, True])
