"""A server that answers after it has read only a part of the request."""

from dataclasses import replace

import pytest

from routing_adapters.protocol import RenderedTurn
from routing_client import Completion, ContextOverflowError, Hooks, MediaPart, Message, Usage
from routing_client.core.read_limit import _TRUSTED_CALLS
from tests.bots import Bot, answer, client_for
from tests.routes import route_for

PROSE = "The keeper trimmed the lamp at dusk and wrote the weather into the book. "
RULE = Message.system("Answer briefly.")


def history(turns=60, length=8):
    said = [Message.user(f"Entry {n}. {PROSE * length}") for n in range(turns)]
    return [RULE, *(message for entry in said for message in (entry, Message.assistant("Noted.")))]


class Server:
    """Like Ollama, it drops the oldest messages that do not fit, and then cuts the last one."""

    def __init__(self, window=2_048, chars_per_token=4):
        self.window, self.chars_per_token, self.requests = window, chars_per_token, []

    def size(self, messages):
        return sum(len(message.text) // self.chars_per_token + 3 for message in messages)

    def usage(self, read):
        return Usage(input_tokens=min(self.size(read), self.window), output_tokens=1)

    async def complete(self, request):
        self.requests.append(request.messages)
        read, oldest = list(request.messages), int(bool(request.system))
        while self.size(read) > self.window and len(read) > oldest + 1:
            del read[oldest]
        is_whole = self.size(request.messages) <= self.window
        return Completion(Message.assistant("whole" if is_whole else "cut"), usage=self.usage(read))


async def ask(client, messages, session_id="s", *, stream=False):
    await client.add_messages(session_id, messages)
    return await answer(client, "Which was first?", stream=stream, session_id=session_id)


def kinds(reply):
    return [change.kind for change in reply.changes]


async def test_the_turn_is_answered_from_a_fitted_request_and_other_sessions_profit():
    client = client_for({"a": (server := Server())})
    reply = await ask(client, history())
    assert (reply.text, kinds(reply)) == ("whole", ["window"])
    assert [server.requests[-1][n].text for n in (0, -1)] == [RULE.text, "Which was first?"]
    assert (await client.preview_route("s", "a")).context_window == 2_048
    server.requests.clear()
    assert ((await ask(client, history(), "other")).text, len(server.requests)) == ("whole", 1)


async def test_a_streamed_answer_stands_and_the_next_one_is_fitted():
    client = client_for({"a": Server()})
    first, second = await ask(client, history(), stream=True), await ask(client, [], stream=True)
    assert (first.text, kinds(first), second.text) == ("cut", ["window"], "whole")


@pytest.mark.parametrize("kept", [0, 4])
async def test_what_is_left_after_a_long_message_is_not_taken_for_the_window(kept):
    client = client_for({"a": Server(window=4_096)})
    await client.get_response("Hello", session_id="other")
    await ask(client, [*history(1, length=400), *history(kept)[1:]])
    assert (await client.preview_route("s", "a")).context_window == 4_096


async def test_an_input_that_the_server_cannot_read_whole_fails_or_fails_over():
    client = client_for({"a": (server := Server())})
    with pytest.raises(ContextOverflowError, match="reads only 2,048"):
        await client.get_response(PROSE * 300, session_id="s")
    server.window = 32_000
    assert (await client.get_response(PROSE * 300, session_id="s")).text == "whole"
    client = client_for({"a": Server(), "b": Bot()}, fallbacks={"a": ["b"]})
    assert (await client.get_response(PROSE * 300, session_id="s")).route == "b"


async def test_a_window_that_has_grown_is_found():
    client = client_for({"a": (server := Server())})
    await ask(client, history())
    server.window = 32_000
    replies = [await ask(client, []) for _ in range(_TRUSTED_CALLS + 1)]
    assert (kinds(replies[0]), kinds(replies[-1])) == (["window"], [])


class Constant(Server):
    def usage(self, read):
        return Usage(input_tokens=1_000)


class CountsOnlyTheUncached(Server):
    def usage(self, read):
        return Usage(input_tokens=self.size(read[-10:]))


class CountsTheCachedApart(Server):
    def usage(self, read):
        return Usage(input_tokens=600, cached_tokens=self.size(read) - 600)


@pytest.mark.parametrize(
    ("kind", "chars_per_token", "measurements"),
    [(Constant, 4, 1), (CountsOnlyTheUncached, 4, 2), (CountsTheCachedApart, 4, 0), (Server, 9, 2)],
)
async def test_a_low_count_with_another_cause_costs_no_history(kind, chars_per_token, measurements):
    client = client_for({"a": (server := kind(10**6, chars_per_token))})
    replies = [await ask(client, history()), await ask(client, [])]
    assert [kinds(reply) for reply in replies] == [[], []]
    assert (len(server.requests), len(server.requests[-1])) == (2 + measurements, 124)


async def test_media_and_padding_raise_no_suspicion():
    class SkipsBlanks(Server):
        def size(self, messages):
            return sum(len(message.text.split()) for message in messages)

    client = client_for({"a": (server := SkipsBlanks(10**6))})
    photo = MediaPart(media_type="image/png", url="https://example.com/lamp.png")
    reply = await ask(client, [*history(8), Message.user("a" + " " * 50_000, *[photo] * 20)])
    assert (kinds(reply), len(server.requests)) == ([], 1)


@pytest.mark.parametrize("window", [4_096, 10**6])
async def test_a_hook_that_shortens_a_request_is_not_taken_for_the_server(window):
    class Shorten(Hooks):
        def on_request(self, event):

            text = event.request.messages[-1].text[:3_000]
            return replace(event.request, turns=[RenderedTurn([Message.user(text)])])

    client = client_for({"a": Server(window)}, hooks=[Shorten()])
    reply = await client.get_response(PROSE * 400, session_id="s")
    assert (reply.text, kinds(reply)) == ("whole", [])


async def test_a_count_below_any_window_is_listed_but_never_fitted_to(referee):
    client = client_for({"a": route_for(referee, "openai")})
    replies = [await ask(client, history()), await ask(client, [])]
    assert [kinds(reply) for reply in replies] == [["window"], ["window"]]
    assert ["Entry 0." in str(request.body) for request in referee.requests] == [True, True]
