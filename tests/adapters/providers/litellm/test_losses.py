"""What LiteLLM would lose or leak if it were left to itself."""

import json

import pytest

from routing_client import LiteLLMAdapter, RouteUnavailableError
from tests.adapters.providers.litellm.targets import through_litellm
from tests.adapters.stand_in import stand_in
from tests.bots import answer, client_for

CHAT_HOSTS = ["openai", "fireworks_ai", "groq", "hosted_vllm", "openrouter", "together_ai", "xai"]


def client_on(server, provider):
    return client_for({"a": LiteLLMAdapter(f"{provider}/m", base_url=server.url, api_key="k")})


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("provider", [*CHAT_HOSTS, "ollama_chat"])
async def test_a_redirect_does_not_take_the_conversation_elsewhere(provider, stream):
    with (
        stand_in(lambda request: (500, {})) as other,
        stand_in(lambda request: (307, {}), {"location": other.url}) as server,
    ):
        async with client_on(server, provider) as client:
            with pytest.raises(RouteUnavailableError, match="redirect"):
                await answer(client, "Hi", stream=stream)
    assert other.requests == []


@pytest.mark.parametrize("provider", CHAT_HOSTS)
async def test_a_stream_may_repeat_itself(provider):
    def event(delta, reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        head = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
        return f"data: {json.dumps(head | {'choices': [choice]})}\n\n".encode()

    events = [*[event({"content": "0.0,"})] * 120, event({}, "stop"), b"data: [DONE]\n\n"]
    with stand_in(lambda request: (200, events)) as server:
        async with client_on(server, provider) as client:
            assert (await answer(client, "Zeros", stream=True)).text == "0.0," * 120


async def test_a_field_that_does_not_reach_responses_is_listed(referee):
    fields = {"unheard_of": 1, "safety_identifier": "ada"}
    async with client_for(
        {"a": through_litellm(referee, "responses", extra_body=fields)}
    ) as client:
        reply = await client.get_response("Hi", session_id="s")
    sent = referee.requests[0].body
    assert [(name in sent, name in str(reply.changes)) for name in fields] == [
        (False, True),
        (True, False),
    ]
