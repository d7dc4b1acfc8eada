"""These fail when LiteLLM changes an undocumented name that `internals` uses."""

import httpx

from routing_adapters.providers.litellm.internals import StreamEnd, http_handler, is_bridged
from routing_adapters.providers.litellm.library import catalogue, load_litellm
from tests.adapters.providers.litellm.targets import LITELLM_MODELS, each_dialect

CHANGED = "LiteLLM has changed an undocumented name. Update providers/litellm/internals.py."


async def test_the_handler_uses_our_client():
    load_litellm()
    async with httpx.AsyncClient() as client:
        assert http_handler(client, 5).client is client, CHANGED


def test_the_bridge_to_responses_is_recognised():
    assert is_bridged(load_litellm(), "responses/gpt-5.5", "openai", None), CHANGED
    assert not is_bridged(load_litellm(), "gpt-4.1", "openai", None), CHANGED


def test_the_catalogue_is_where_we_look_for_it():
    assert catalogue()["gpt-4.1"]["supports_vision"], CHANGED


@each_dialect
async def test_the_providers_own_finish_reason_is_seen(referee, dialect):
    chunks = await load_litellm().acompletion(
        model=LITELLM_MODELS[dialect],
        messages=[{"role": "user", "content": "Hi"}],
        api_base=referee.url(dialect),
        api_key="referee-key",
        stream=True,
        **({"store": False} if dialect == "responses" else {}),
    )
    end = StreamEnd(chunks)
    assert [chunk async for chunk in chunks]
    assert end.reason() in ("stop", "end_turn"), CHANGED
    await end.aclose()
