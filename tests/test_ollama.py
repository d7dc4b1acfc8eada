"""One conversation across the three dialects of a real Ollama server, which .ci/ollama starts."""

import os

import httpx
import pytest

from routing_client import (
    AnthropicAdapter,
    ChatOptions,
    ContextOverflowError,
    LiteLLMAdapter,
    Message,
    OpenAIChatAdapter,
    OpenAIResponsesAdapter,
    RoutePersistingRoutingChatClient,
)
from tests.adapters.calls import reported
from tests.client.cli.user import User

SHORT = ChatOptions(max_tokens=12, temperature=0)
QUESTION = "What is my name?"
# A tiny model recalls the name dependably only once it has seen itself do so.
OPENING = [
    Message.user(f"My name is Ada. {QUESTION}"),
    Message.assistant("Your name is Ada."),
]


@pytest.fixture
def ollama_url():
    if url := os.environ.get("ROUTING_TEST_OLLAMA_URL"):
        return url.rstrip("/")
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return give_up("ROUTING_TEST_OLLAMA_URL is not set; .ci/ollama starts a server")


def open_client(url, history):
    model, settings = "smollm2:360m", {"base_url": f"{url}/v1", "options": SHORT}
    routes = {
        "chat": OpenAIChatAdapter("smollm2:135m", **settings),
        "responses": OpenAIResponsesAdapter(model, **settings),
        "anthropic": AnthropicAdapter(
            model, base_url=url, options=SHORT, profile={"supports_sampling": True}
        ),
        "litellm": LiteLLMAdapter(f"openai/{model}", **settings),
    }
    return RoutePersistingRoutingChatClient(routes, history=history)


@pytest.mark.timeout(900)
async def test_a_conversation_moves_between_dialects_and_survives_restarts(ollama_url, tmp_path):
    history = f"sqlite:///{tmp_path / 'chats.db'}"
    async with open_client(ollama_url, history) as client:
        replies = [await client.get_response([*OPENING, QUESTION], session_id="s")]

    for route in ("responses", "anthropic", "litellm"):
        async with open_client(ollama_url, history) as client:
            await client.set_active_route("s", route)
        async with open_client(ollama_url, history) as client:
            replies.append(await client.get_response(QUESTION, session_id="s"))
            updates = client.get_streaming_response(QUESTION, session_id="s")
            streamed = "".join([update.text async for update in updates])
            messages = await client.get_messages("s")
        assert "temperature" not in reported(replies[-1]), "this route would answer at random"
        assert "Ada" in replies[-1].text
        assert "Ada" in streamed
        assert streamed == messages[-1].text

    answered_by = [message.origin.route for message in messages if message.origin]
    assert answered_by == ["chat", *["responses"] * 2, *["anthropic"] * 2, *["litellm"] * 2]
    sent = [reply.usage.input_tokens for reply in replies]
    assert sent == sorted(set(sent)), "each route should have read a longer history than the last"


@pytest.mark.timeout(900)
def test_a_deep_check_names_the_profile_field_for_what_the_model_lacks(ollama_url, tmp_path):
    user = User(tmp_path)
    user.config.write_text(
        f'[routes.tiny]\nmodel = "openai-chat:smollm2:135m"\nbase_url = "{ollama_url}/v1"\n'
        "options = { max_tokens = 60, temperature = 0 }\n"
    )
    report = user.run("check", "--deep", "--timeout", 100, status=1).stdout
    assert "tiny\tstreaming\tok" in report
    assert "`supports_tools` to false" in report


@pytest.mark.timeout(900)
@pytest.mark.parametrize("adapter", [OpenAIChatAdapter, OpenAIResponsesAdapter, AnthropicAdapter])
async def test_the_window_that_the_server_keeps_quiet_about_is_found(ollama_url, adapter):
    small = {"model": "narrow", "from": "smollm2:135m", "parameters": {"num_ctx": 1_024}}
    async with httpx.AsyncClient(timeout=100) as http:
        (await http.post(f"{ollama_url}/api/create", json=small)).raise_for_status()
    url = ollama_url if adapter is AnthropicAdapter else f"{ollama_url}/v1"
    entry = Message.user("The keeper trimmed the lamp at dusk and wrote down the weather. " * 5)
    routes = {"a": adapter("narrow", base_url=url, options=SHORT)}
    async with RoutePersistingRoutingChatClient(routes) as client:
        await client.add_messages("s", [entry, Message.assistant("Noted.")] * 40)
        first, second = [await client.get_response(QUESTION, session_id="s") for _ in range(2)]
        assert (await client.preview_route("s", "a")).context_window == 1_024
        with pytest.raises(ContextOverflowError, match="reads only 1,024"):
            await client.get_response(entry.text * 40, session_id="s")
    assert "left out the oldest" in str(first.changes)
    assert (len(first.attempts), len(second.attempts)) == (2, 1)
    assert second.usage.input_tokens < 1_024 - SHORT.max_tokens
