"""Nearness alone never runs an action that follows a question."""

from pathlib import Path

import pytest

from routing_client import FunctionAdapter, OverloadedError
from routing_client.colang import ColangAdapter
from routing_client.embeddings.local import LocalEmbedder
from routing_client.policies.intents.dialog_acts import DialogActs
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
    for text in ("Can I make a reservation?", "There will be 5 of us", "Tomorrow"):
        reply = await client.get_response(text, session_id="s")
    assert reply.text.endswith("Shall I book it?")
    return client, booked


@pytest.mark.parametrize(
    "text",
    ["yep", "Sure, book it!", "why not", "sounds good", "ja gerne", "That is perfect 👍"],
)
async def test_a_yes_books(text):
    client, booked = await at_the_question(Bot("agree"), embeddings_only=True)
    await client.get_response(text, session_id="s")
    assert booked == ["Tomorrow"]


@pytest.mark.parametrize("text", ["that's not correct", "don't go ahead", "that is wrong", "不要"])
async def test_a_no_cancels(text):
    client, booked = await at_the_question(Bot("agree"), embeddings_only=True)
    reply = await client.get_response(text, session_id="s")
    assert (reply.text, booked) == ("All right, nothing is booked.", [])


@pytest.mark.parametrize(
    "text",
    [
        "maybe",
        "yes, but on Friday",
        "is that right?",
        "turn right at the light",
        "yes for 6",
        "红色",
        "thanks",
        "Thank you!",
    ],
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
  "Einverstanden"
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
    "read, and then a value": "  user zustimmen\n  $x = $user_message\n"
    "  user name nennen\n  execute book(note=$user_message)",
    "in another flow, after a value": "define flow\n  user zustimmen\n"
    "  user name nennen\n  execute book(note=$user_message)",
    "by a flag, for a value": "  user zustimmen\n  $ok = True\n"
    "define flow\n  user name nennen\n  if $ok\n    execute book",
    "under else": "  when user ablehnen\n    stop\n  else\n    execute book",
}
NOT_A_YES = ["Ja bitte, buchen Sie nicht", "Ja?", "Ja...", "Das stimmt?"]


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
    await say(" EINVERSTANDEN! ")
    if ending.endswith("a value"):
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
    assert await say("Ja bitte, buchen Sie Tisch 12") == reply
    assert bool(booked) == (reply == "Gebucht.")


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        *(
            (yes, "Gebucht.")
            for yes in ("Ja, das wäre prima", "sí, está perfecto", "好的,就这样吧")
        ),
        *((no, "Nichts gebucht.") for no in ("Das möchte ich nicht", "لا أريد ذلك", "我不想要了")),
        *((maybe, "Sorry") for maybe in ("ja aber am Dienstag", "lo voy a pensar", "نعم ولكن غدا")),
    ],
)
async def test_an_answer_is_understood_in_any_language_with_no_model(asked, text, reply):
    say, booked = await asked(Bot(OverloadedError("busy")))
    assert (await say(text)).startswith(reply) and bool(booked) == (reply == "Gebucht.")


@pytest.mark.parametrize(
    ("question", "text", "is_yes"),
    [
        ("Shall I cancel your booking?", "Yes, cancel it", True),
        ("Shall I cancel your booking?", "book it", False),
        ("Shall I cancel your booking?", "keep the booking", False),
        ("Shall I book it?", "Yes, cancel it", False),
        ("Do you want to delete your account?", "Cancel", False),
        ("Do you want to cancel your plan?", "Cancel", False),
        ("Shall I book it?", "الغاء", False),
        ("Shall I book it?", "اكيد", True),
        ("Shall I book it?", "It's okay, thank you", False),
        ("Shall I book it or cancel it?", "cancel it", False),
        ("Send $50 to Sam?", "ok, send it now", True),
    ],
)
def test_an_order_is_a_yes_only_to_the_same_offer(real_embeddings, question, text, is_yes):
    assert DialogActs(LocalEmbedder()).answer(text, question).is_plain_yes == is_yes


@pytest.mark.parametrize(("answer", "books"), [("A", False), ("D", True), ("no idea", True)])
async def test_the_model_can_overrule_a_yes_in_unusual_words(answer, books):
    client, booked = await at_the_question(Bot(answer), embeddings_only=True)
    await client.get_response("that appears true", session_id="s")
    assert bool(booked) == books


async def test_a_yes_with_a_wish_books_if_the_model_confirms_it():
    client, booked = await at_the_question(Bot("agree", "D"), embeddings_only=True)
    await client.get_response("Yes, by the window please", session_id="s")
    assert booked == ["Tomorrow"]


@pytest.mark.parametrize("ending", ENDINGS)
async def test_a_negated_example_is_no_agreement_even_if_the_model_copies_it(asked, ending):
    say, booked = await asked(Bot("zustimmen"), ending)
    assert "Gebucht" not in await say("Das stimmt nicht") and booked == []


async def test_below_the_threshold_an_agreement_needs_the_same_proof(asked):
    say, booked = await asked(Bot("zustimmen"), similarity_threshold=0.99)
    await say("Bitte nicht")
    assert booked == []


async def test_a_models_yes_needs_its_second_check_without_embeddings_only_too(asked):
    say, booked = await asked(Bot("bestellen", "zustimmen"), embeddings_only=False)
    assert (await say("Was ist die Hauptstadt von Peru?")).startswith("Sorry") and booked == []


async def test_a_model_cannot_take_another_intent_s_example_for_a_yes(asked):
    say, booked = await asked(Bot("bestellen", "zustimmen"), embeddings_only=False)
    assert (await say("Nein."), booked) == ("Nichts gebucht.", [])


@pytest.mark.parametrize("ending", ENDINGS)
async def test_a_no_books_nothing_however_often_it_is_said_while_the_model_is_down(asked, ending):
    say, booked = await asked(Bot(OverloadedError("busy")), ending)
    for _ in range(3):
        assert "Gebucht" not in await say("Das stimmt nicht")
    assert booked == []


async def test_another_route_s_question_needs_the_same_proof(write, real_embeddings):
    booked = []
    dialog = ColangAdapter(
        write(GERMAN + ENDINGS["in another flow"]),
        llm=FunctionAdapter(Bot("zustimmen")),
        actions={"book": lambda: booked.append(True)},
        embeddings_only=True,
    )
    client = client_for({"open": Bot("Soll ich buchen?"), "a": dialog})
    await client.get_response("Hallo", session_id="s", route="open")
    await client.get_response("Das stimmt nicht", session_id="s", route="a")
    assert booked == []


NAME = """
    define user start
      "start"
    define user give name
      "my name is Ada"
      "I am guest 12"
      "I am guest 7"
    define user agree
      "Einverstanden"
    define bot ask
      "Who are you?"
    define bot done
      "Saved."
    define flow
      user start
      bot ask
      when user give name
        execute save(name=$user_message)
      else when user agree
        execute save(name="anonymous")
      bot done
"""
GUESS = 'If you meant something like "my name is Ada", reply OK.'


@pytest.fixture
def asked_for_name(dialog, chat):
    async def asked_for_name(llm, source=NAME, save=None):
        saved = []
        actions = {"save": save or (lambda name: saved.append(name))}
        bot = chat(dialog(source, llm=FunctionAdapter(llm), actions=actions, embeddings_only=True))
        await bot.reply("start")
        return bot, saved

    return asked_for_name


async def test_the_model_can_vouch_for_a_value(asked_for_name):
    bot, saved = await asked_for_name(Bot("give name", "D"))
    assert (await bot.texts("my name is Bob"), saved) == (["Saved."], ["my name is Bob"])


@pytest.mark.parametrize("answer", [OverloadedError("busy"), "no idea", "give name"])
@pytest.mark.parametrize("text", ["my name is Bob", "👤"])
async def test_with_no_model_the_user_can_vouch_for_a_value(asked_for_name, answer, text):
    bot, saved = await asked_for_name(Bot(answer))
    assert GUESS in (await bot.reply(text)).text and saved == []
    assert (await bot.texts("OK"), saved) == (["Saved."], [text])


async def test_a_value_that_an_action_takes_from_its_context_can_be_given_too(asked_for_name):
    saved = []
    source = NAME.replace("(name=$user_message)", "").replace('(name="anonymous")', "")
    bot, _ = await asked_for_name(
        Bot("no idea"), source, lambda context: saved.append(context["user_message"])
    )
    first, second, _ = await bot.texts("my name is Bob", "my name is Bob", "ok")
    assert first.endswith("Who are you?") and GUESS in second
    assert saved == ["my name is Bob"]


async def test_an_example_with_another_number_needs_no_model(asked_for_name):
    bot, saved = await asked_for_name(llm := Bot("no idea"))
    await bot.reply("I am guest 345")
    assert (saved, llm.seen) == (["I am guest 345"], [])


async def test_a_number_that_the_examples_do_not_vary_is_no_blank(asked_for_name):
    bot, saved = await asked_for_name(Bot("no idea"), NAME.replace("guest 12", "guest 7"))
    await bot.reply("I am guest 345")
    assert saved == []


async def test_an_answer_to_the_guess_starts_no_other_action(asked_for_name):
    bot, saved = await asked_for_name(Bot("no idea"))
    await bot.texts("my name is Bob", "Einverstanden")
    assert saved == ["my name is Bob"]


async def test_the_guess_can_be_worded_by_the_script(asked_for_name):
    source = NAME + '    define bot ask to confirm guess\n      "Wie $example? Dann: OK"'
    bot, _ = await asked_for_name(Bot("no idea"), source)
    assert (await bot.reply("my name is Bob")).text.endswith("Wie my name is Ada? Dann: OK")
