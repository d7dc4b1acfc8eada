"""A cascade behind the gateway, where the trouble is read from the caller's transcript."""

import pytest

from routing_client import Cascade, Message, ToolCallPart
from tests.adapters.calls import each_mode
from tests.bots import Bot
from tests.client.gateway.test_sdks import chat, messages, responses, sdk

each_api = pytest.mark.parametrize("api", [chat, responses, messages])


def look(number, query):
    arguments = f'{{"q": "{query}"}}'
    return Message.assistant(ToolCallPart(id=f"c{number}", name="look", raw_arguments=arguments))


def routes(cheap, strong, check=None):
    return {"thrifty": Cascade(["cheap", "strong"], check=check), "cheap": cheap, "strong": strong}


def give_result(transcript, text):
    item = transcript[-1]
    result = item["content"][0] if item.get("role") == "user" else item
    result["output" if "output" in result else "content"] = text


@each_api
@each_mode
def test_a_rejected_answer_does_not_reach_the_caller(gateway, api, streamed):
    url = gateway(routes(Bot("Hm."), Bot("At six."), lambda event: event.message.text != "Hm."))
    assert api(url, [{"role": "user", "content": "Tide?"}], streamed) == ("strong", "At six.")


@each_api
@each_mode
@pytest.mark.parametrize("session", ["", "/s/s"])
@pytest.mark.parametrize("queries", ["ab", "aa"], ids=["two failures", "a repeat"])
def test_a_stuck_loop_goes_on_with_the_next_member(gateway, api, streamed, session, queries):
    cheap = Bot(look(1, queries[0]), look(2, queries[1]), "Welcome.")
    url = gateway(routes(cheap, Bot(look(3, "tide"), "At six."))) + session
    transcript = [{"role": "user", "content": "Tide?"}]
    for _ in set(queries):
        assert api(url, transcript, streamed)[0] == "cheap"
        give_result(transcript, "Error: no such place")
    assert api(url, transcript, streamed)[0] == "strong"
    assert api(url, transcript, streamed) == ("strong", "At six.")
    transcript += [{"role": "assistant", "content": "At six."}, {"role": "user", "content": "Ta."}]
    assert api(url, transcript, streamed) == ("cheap", "Welcome.")


def test_the_reply_says_why_it_escalated(gateway):
    reply = sdk(gateway(routes(Bot(""), Bot()))).responses.create(model="auto", input="Hi")
    assert reply.routing["escalations"] == [{"route": "cheap", "cause": "empty"}]


@pytest.mark.parametrize(
    ("result", "route"),
    [
        ("An error occurred while running the tool.", "strong"),
        ("Error: Function failed.", "strong"),
        ("Error invoking tool 'look' with kwargs {} with error:", "strong"),
        ('{"error":"No such place."}', "strong"),
        ("No such place.\n\nFix the errors and try again.", "strong"),
        ("Errors found: 0", "cheap"),
        ("Error: Tool call invocation was rejected by user.", "cheap"),
    ],
)
def test_a_failure_is_known_by_a_frameworks_words(gateway, result, route):
    url = gateway(routes(Bot(look(1, "a"), look(2, "a")), Bot()))
    chat(url, transcript := [{"role": "user", "content": "Tide?"}], streamed=False)
    give_result(transcript, result)
    assert chat(url, transcript, streamed=False)[0] == route


@pytest.mark.parametrize(
    ("result", "beside", "route"),
    [
        ("No such place.", "", "strong"),
        ("No such place.", "Try that again.", "cheap"),
        ("The user doesn't want to proceed with this tool use.", "", "cheap"),
        ("User rejected the tool call for `look`", "", "cheap"),
    ],
)
def test_a_reminder_starts_no_turn_and_a_denial_is_no_failure(gateway, result, beside, route):
    url = gateway(routes(Bot(look(1, "a"), look(2, "a")), Bot()))
    messages(url, transcript := [{"role": "user", "content": "Tide?"}], streamed=False)
    blocks = transcript[-1]["content"]
    blocks[0] |= {"content": result, "is_error": True}
    blocks.append({"type": "text", "text": f"<system-reminder>Be brief.</system-reminder>{beside}"})
    assert messages(url, transcript, streamed=False)[0] == route
