"""One log, written and continued by `get_response` and by both frameworks."""

import asyncio
import subprocess

import pytest

from routing_client import MediaPart, Message, Origin, ToolCallPart
from tests.bots import Bot, client_for
from tests.client.integrations.drivers.routes import (
    PNG,
    claude_and_gpt,
    sent,
    weather,
)
from tests.client.integrations.drivers.storing import DRIVERS
from tests.referee import Reply
from tests.warm import warm_python

PHOTO = MediaPart(media_type="image/png", data=PNG, detail="low")
PAPER = MediaPart(media_type="application/pdf", data=b"%PDF-1.4", filename="paper.pdf")
LINK = MediaPart(media_type="image/webp", url="https://example.com/photo.webp")
SOUND = MediaPart(media_type="audio/wav", data=b"RIFF", filename="note.wav")


def private(message):
    origin = Origin(route="bot", protocol="function", model="Bot")
    return message.model_copy(update={"private": True, "origin": origin})


HARD_LOG = [
    private(Message.assistant("An opening note")),
    Message.system("Opening."),
    Message.user("Look", PHOTO, PAPER, LINK, SOUND, "and say.", name="Ada"),
    Message.assistant(
        "One ",
        "moment.",
        PHOTO,
        ToolCallPart(id="a", name="look", raw_arguments="{broken"),
        ToolCallPart(id="b", name="look"),
    ),
    Message.tool("a", "No such file", name="look", is_error=True),
    Message.tool("b", "Here:", PHOTO, name="look"),
    Message.assistant(""),
    Message.user("Book it."),
    private(Message.assistant(ToolCallPart(id="p", name="book"))),
    private(Message.tool("p", "the secret code", name="book")),
    Message.assistant("Booked."),
    Message.assistant("Anything else?"),
    private(Message.assistant("A closing note")),
]


@pytest.mark.parametrize("kind", DRIVERS)
async def test_a_route_sees_the_same_history_as_through_get_response(kind):
    bot = Bot()
    client = client_for({"bot": bot})
    for session_id in ("direct", "s"):
        await client.add_messages(session_id, HARD_LOG)
    await client.get_response("Next", session_id="direct", instructions="Be brief.")
    await kind().run(client, "Next")
    direct, through_framework = bot.seen
    assert through_framework == direct
    assert "the secret code" in [message.text for message in direct]
    assert await client.get_messages("s") == await client.get_messages("direct")


@pytest.mark.parametrize("kind", DRIVERS)
async def test_private_messages_reach_no_other_route(kind, referee):
    async with claude_and_gpt(referee) as client:
        await client.add_messages("s", HARD_LOG)
        await kind().run(client, "Next")
    [request] = referee.requests
    assert "Booked." in sent(request)
    assert not any(text in sent(request) for text in ("secret code", "closing note"))


@pytest.mark.parametrize("route", ["claude", "gpt"])
@pytest.mark.parametrize("stream", [False, True])
async def test_signatures_hold_as_one_log_passes_from_hand_to_hand(referee, route, stream):
    async with claude_and_gpt(referee, default_route=route) as client:
        for kind in (*DRIVERS, *DRIVERS):
            referee.script(Reply(reasoning="Direct."), Reply(reasoning="Through a framework."))
            hello = Message.user("Look", PHOTO, name="Ada")
            await client.get_response(hello, session_id="s", instructions="Be brief.")
            await kind(stream=stream).run(client, "Hello")
        log = await client.get_messages("s")
    assert all(request.ok for request in referee.requests)
    signed = '"signature"' if route == "claude" else '"encrypted_content"'
    assert [sent(request).count(signed) for request in referee.requests] == list(range(8))
    assert [m.origin.route for m in log if m.role == "assistant"] == [route] * 8


@pytest.mark.parametrize("kind", DRIVERS)
@pytest.mark.parametrize("stream", [False, True])
async def test_a_framework_stores_what_get_response_would(kind, stream):
    asking = Message.assistant(
        "Looking.", ToolCallPart(id="a", name="weather", raw_arguments='{"city":"Oslo"}'), state=[1]
    )
    client = client_for({"bot": Bot(asking, "Sunny.", asking, "Sunny.")})
    await client.get_response("Weather?", session_id="direct", tools=[weather])
    await kind(stream=stream).run(client, "Weather?", tools=[weather])
    assert await client.get_messages("s") == await client.get_messages("direct")


@pytest.mark.parametrize("route", ["claude", "gpt"])
async def test_tool_rounds_pass_from_hand_to_hand(referee, route):
    async with claude_and_gpt(referee, default_route=route) as client:
        for kind in (*DRIVERS, *DRIVERS):
            asking = Reply(calls=[("weather", {"city": "Oslo"})], reasoning="Ask.")
            referee.script(*[asking, Reply(reasoning="Tell.")] * 2)
            await client.get_response("Weather?", session_id="s", tools=[weather])
            await kind().run(client, "Again?", tools=[weather])
        replies = [m for m in await client.get_messages("s") if m.role == "assistant"]
    assert [bool(reply.parts[0].opaque) for reply in replies] == [True] * 16
    assert sent(referee.requests[-1]).count("Sunny in Oslo") == 8
    # Claude refuses thinking that was signed under other tools, and is asked again without it.
    broken = {finding.rule for request in referee.requests for finding in request.findings}
    assert broken <= ({"ANT-10"} if route == "claude" else set())


@pytest.mark.parametrize("kind", DRIVERS)
def test_the_command_line_shows_what_a_framework_stored(kind, referee, tmp_path):
    history = f"sqlite:///{tmp_path}/chats.db"
    route = f'model = "anthropic:claude-sonnet-5-5"\nbase_url = "{referee.url("anthropic")}"'
    (tmp_path / "routing.toml").write_text(f'history = "{history}"\n[routes.claude]\n{route}')
    referee.script(Reply(calls=[("weather", {"city": "Oslo"})]), Reply("No coat."))

    async def converse():
        async with claude_and_gpt(referee, history=history) as client:
            await kind().run(client, "A coat?", tools=[weather])

    asyncio.run(converse())
    command = [*warm_python(), "-m", "routing_client", "sessions", "show", "s"]
    command += ["--config", "routing.toml"]
    shown = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    for line in ("[user] A coat?", "calls weather", "[tool] Sunny in Oslo", "[claude] No coat."):
        assert shown.count(line) == 1
