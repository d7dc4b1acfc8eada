"""A step that leads to an action needs a clear match."""

from pathlib import Path

import pytest

from routing_client import FunctionAdapter, OverloadedError
from routing_client.colang import ColangAdapter
from tests.bots import Bot, client_for

BOOKING = Path(__file__).parents[3] / "examples/coexistence/booking.co"


async def at_the_question(llm, **settings):
    booked = []
    actions = {
        "find_number": lambda text: 2,
        "reserve_table": lambda guests, day: booked.append(day) or {"reference": "R1"},
    }
    client = client_for(
        {"a": ColangAdapter(BOOKING, llm=FunctionAdapter(llm), actions=actions, **settings)}
    )
    for text in ("Can I make a reservation?", "We are five people", "Tomorrow"):
        reply = await client.get_response(text, session_id="s")
    assert reply.text.endswith("Shall I book it?")
    return client, booked


@pytest.mark.parametrize(
    "text", ["yep", "Sure, book it!", "why not", "sounds good", "Yes, by the window please"]
)
async def test_a_yes_books(text):
    client, booked = await at_the_question(Bot("agree"), embeddings_only=True)
    await client.get_response(text, session_id="s")
    assert booked == ["Tomorrow"]


@pytest.mark.parametrize("text", ["that's not correct", "don't go ahead", "that is wrong"])
async def test_a_no_cancels(text):
    client, booked = await at_the_question(Bot("agree"), embeddings_only=True)
    reply = await client.get_response(text, session_id="s")
    assert (reply.text, booked) == ("All right, nothing is booked.", [])


@pytest.mark.parametrize(
    "text", ["maybe", "yes, but on Friday", "is that right?", "turn right at the light", "不要"]
)
async def test_anything_else_does_not_book_and_the_question_stays_open(text):
    client, booked = await at_the_question(Bot("chat"), embeddings_only=True)
    await client.get_response(text, session_id="s")
    assert booked == []
    await client.get_response("Yes", session_id="s")
    assert booked == ["Tomorrow"]


async def test_a_model_that_takes_a_no_for_a_yes_is_overruled():
    client, booked = await at_the_question(
        Bot("book a table", "give party size", "give day", "agree")
    )
    await client.get_response("that's not right", session_id="s")
    assert booked == []


@pytest.mark.parametrize(
    "text",
    [
        *("yes, provided that it's free", "ok, I will think about it", "I'm good, thanks"),
        *("yes, aber erst morgen", "ok 👎", "yes...", "Yes\uff1f"),
    ],
)
async def test_a_word_for_yes_is_not_enough(text):
    client, booked = await at_the_question(Bot("chat"), embeddings_only=True)
    await client.get_response(text, session_id="s")
    assert booked == []


GERMAN = """
define user bestellen
  "Ich möchte einen Tisch reservieren"
define user zustimmen
  "Ja"
  "Ja bitte, buchen Sie"
  "Das stimmt"
define user ablehnen
  "Nein"
define user name nennen
  "Ich heiße Ada"
define bot fragen
  "Soll ich buchen?"
define bot fertig
  "Gebucht."
define bot aufgeben
  "Nichts gebucht."
define flow
  user ablehnen
  bot aufgeben
  stop
define flow
  user bestellen
  bot fragen
"""
ENDINGS = {
    "at once": "  user zustimmen\n  execute book\n  bot fertig",
    "given the message": "  user zustimmen\n  $x = execute book(note=$user_message)\n  bot fertig",
    "in a branch": "  when user zustimmen\n    execute book\n  else when user ablehnen\n    stop",
    "in a subflow": "  do s\n  execute book\ndefine subflow s\n  user zustimmen",
    "in another flow": "define flow\n  user zustimmen\n  execute book\n  bot fertig",
    "by an event": "  user zustimmen\n  create event Go\ndefine flow\n  event Go\n  execute book",
    "after a value": "  user zustimmen\n  user name nennen\n  execute book(note=$user_message)",
}
NOT_A_YES = ["Das stimmt nicht", "Ja bitte, buchen Sie nicht", "Ja?", "Ja...", "Das stimmt?"]


@pytest.fixture
def asked(write, real_embeddings):
    async def asked(llm, ending="at once", **settings):
        booked = []
        dialog = ColangAdapter(
            write(GERMAN + ENDINGS[ending]),
            llm=FunctionAdapter(llm),
            actions={"book": lambda note=None: booked.append(True)},
            **{"embeddings_only": True} | settings,
        )
        client = client_for({"a": dialog})

        async def say(text):
            return (await client.get_response(text, session_id="s")).text

        assert await say("Ich möchte einen Tisch reservieren") == "Soll ich buchen?"
        return say, booked

    return asked


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("text", NOT_A_YES)
async def test_nearness_is_no_agreement_even_if_the_model_copies_it(asked, ending, text):
    say, booked = await asked(Bot("zustimmen"), ending)
    assert (await say(text)).startswith("Sorry, I'm not sure")
    assert booked == []
    await say(" JA! ")
    if ending == "after a value":
        await say("Ich heiße Ada")
    assert booked == [True]


@pytest.mark.parametrize(
    ("answers", "reply"),
    [
        (["zustimmen", "D"], "Gebucht."),
        (["zustimmen", "**D**: it agrees"], "Gebucht."),
        (["ablehnen"], "Nichts gebucht."),
        *[
            (unsure, "Sorry, I'm not sure that I understood.\nSoll ich buchen?")
            for unsure in (
                ["zustimmen", "B"],
                ["zustimmen", "Das stimmt"],
                ["zustimmen", "D: It gives\nE: Something else"],
                ["D"],
                [OverloadedError("busy")],
            )
        ],
    ],
)
async def test_the_model_decides_what_is_only_near_an_agreement(asked, answers, reply):
    say, booked = await asked(Bot(*answers))
    assert await say("Ja bitte, buchen Sie den Tisch") == reply
    assert bool(booked) == (reply == "Gebucht.")


async def test_below_the_threshold_an_agreement_needs_the_same_proof(asked):
    say, booked = await asked(Bot("zustimmen"), similarity_threshold=0.99)
    await say("Bitte nicht")
    assert booked == []


async def test_a_model_cannot_take_another_intent_s_example_for_a_yes(asked):
    say, booked = await asked(Bot("bestellen", "zustimmen"), embeddings_only=False)
    assert (await say("Nein."), booked) == ("Nichts gebucht.", [])
