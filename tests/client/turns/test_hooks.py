import json
import logging
from dataclasses import replace

import pytest

from routing_client import ConfigurationError, Hooks, Message, OverloadedError, RetryPolicy
from tests.bots import Bot, answer, calling, client_for, texts


class Redact(Hooks):
    def on_input(self, event):
        return [Message.user(m.text.replace("SECRET", "***")) for m in event.messages]

    async def on_answer(self, event):
        return event.message.text.replace("SECRET", "***")

    def on_tool_result(self, event):
        return event.result.text.replace("SECRET", "***")


def fetch() -> str:
    """Fetch."""
    return "a SECRET file"


async def test_what_hooks_take_out_is_nowhere(start, caplog):
    caplog.set_level(logging.DEBUG)
    bot = Bot(calling(("fetch", {})), "it is SECRET")
    client = start({"a": bot}, hooks=[Redact()])
    stream = client.get_streaming_response("my SECRET", session_id="s", tools=[fetch])
    updates = [update async for update in stream]
    assert "".join(update.text for update in updates) == "it is ***"
    assert bot.last_texts == ["my ***", "", "a *** file"]
    exported = json.dumps(await client.export_session("s"))
    assert "SECRET" not in exported + caplog.text + repr(updates) + updates[-1].response.explain()
    assert await client.list_sessions(search="SECRET") == []


async def test_each_routes_request_and_attempt_is_seen(stream):
    seen = []

    class Audit(Hooks):
        def on_request(self, event):
            return replace(event.request, system=f"for {event.route}")

        def on_attempt(self, event):
            seen.append((event.route, event.attempt.error is None))

    routes = {"a": Bot(OverloadedError("down")), "b": Bot()}
    client = client_for(
        routes, fallbacks={"a": ["b"]}, hooks=[Audit()], retry=RetryPolicy(retries=0)
    )
    await answer(client, "Hi", stream=stream)
    assert (seen, routes["b"].last_texts) == ([("a", False), ("b", True)], ["for b", "Hi"])
    assert texts(await client.get_messages("s")) == ["Hi", "ok"]


@pytest.mark.parametrize("name", ["on_input", "on_request", "on_answer", "on_tool_result"])
async def test_a_hook_that_raises_lets_nothing_unchecked_through(name):
    def fail(self, event):
        raise ValueError("broken")

    first = calling(("fetch", {})) if name == "on_tool_result" else "a SECRET answer"
    hooks = type("Broken", (Hooks,), {name: fail})()
    client, shown = (
        client_for({"a": Bot(first), "b": Bot()}, fallbacks={"a": ["b"]}, hooks=[hooks]),
        [],
    )
    with pytest.raises(ValueError, match="broken"):
        async for update in client.get_streaming_response(
            "Hi", session_id="s", tools=[fetch], keep_partial=True
        ):
            shown.append(update)
    assert "SECRET" not in repr(shown) + repr(await client.get_messages("s"))


async def test_dispatch_and_add_messages_pass_the_hooks():
    client = client_for({"a": (bot := Bot())}, hooks=[Redact()])
    await client.dispatch("a SECRET")
    await client.add_messages("s", "a SECRET")
    assert bot.last_texts == texts(await client.get_messages("s")) == ["a ***"]


def test_a_misspelt_hook_is_refused():
    with pytest.raises(ConfigurationError, match="on_answer"):
        client_for({"a": Bot()}, hooks=[type("Typo", (Hooks,), {"on_anwser": print})()])


@pytest.mark.parametrize("format", ["json", "openai"])
async def test_an_import_passes_the_hooks(format):
    old = client_for({"a": Bot(calling(("fetch", {})), "done")})
    await old.get_response("a SECRET", session_id="s", tools=[fetch])
    await old.add_messages("s", "a retracted SECRET")
    await old.retract_messages("s")

    class RedactUsers(Redact):
        def on_input(self, event):
            return [
                Message.user(m.text.replace("SECRET", "***")) if m.role == "user" else m
                for m in event.messages
            ]

    client = client_for({"a": Bot()}, hooks=[RedactUsers()])
    await client.import_session(await old.export_session("s", format), "s")
    assert texts(await client.get_messages("s")) == ["a ***", "", "a *** file", "done"]
    assert "SECRET" not in str(await client.export_session("s"))
