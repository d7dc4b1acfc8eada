"""A step that leads to an action needs a clear match."""

from pathlib import Path

import pytest

from routing_client import FunctionAdapter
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
