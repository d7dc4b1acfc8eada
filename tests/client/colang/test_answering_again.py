"""A turn that is answered again goes on from its recorded actions."""

import pytest

from routing_client import OverloadedError
from tests.bots import Bot, client_for

PAYMENT = """
    define user pay
      "pay"
    define bot wait
      "One moment."
    define flow
      user pay
      $count = ($count or 0) + 1
      bot wait
      execute charge(count=$count)
      bot describe receipt
"""
GUARD = """
    define subflow guard
      $bad = execute scan(text=$user_message)
      if $bad
        bot refuse to respond
        stop
"""
RAILS = "rails: {input: {flows: [guard]}}"


@pytest.fixture
def ran():
    return []


@pytest.fixture
def actions(ran):
    def charge(count):
        ran.append(count)
        return "x" * 600 + " receipt 7"

    def scan(text):
        ran.append("scan")
        return text == "secret"

    return [charge, scan]


async def test_regenerate_writes_a_new_reply_and_runs_no_action(
    dialog, placed, model, actions, ran
):
    bot = placed(dialog(PAYMENT + GUARD, RAILS, actions=actions))
    model.answers = ["pay", "Paid.", "All paid.", "Settled."]
    assert await bot.texts("pay") == ["One moment.\nPaid."]
    again = [(await bot.reply(None, regenerate=True)).text for _ in range(2)]
    assert again == ["One moment.\nAll paid.", "One moment.\nSettled."]
    assert ran == ["scan", 1]
    assert "receipt 7" in model.prompts[-1]
    model.answers = ["pay", "Paid again."]
    await bot.reply("pay")
    assert ran == ["scan", 1, "scan", 2]


async def test_a_call_with_no_input_ends_a_turn_that_broke_off(dialog, placed, model, actions, ran):
    bot = placed(dialog(PAYMENT + GUARD, RAILS, actions=actions))
    model.answers = ["pay", OverloadedError("busy"), OverloadedError("busy"), "Paid."]
    with pytest.raises(OverloadedError):
        await bot.reply("pay")
    assert (await bot.reply(None)).text == "One moment.\nPaid."
    assert ran == ["scan", 1]


@pytest.mark.parametrize("again", ["pay", None])
async def test_a_failed_turn_that_is_sent_again_by_its_id_runs_no_action(
    dialog, placed, model, actions, ran, again
):
    bot = placed(dialog(PAYMENT + GUARD, RAILS, actions=actions))
    model.answers = ["pay", OverloadedError("busy"), OverloadedError("busy"), "Paid."]
    with pytest.raises(OverloadedError):
        await bot.reply("pay", turn_id="t")
    for _ in range(2):
        assert (await bot.reply(again, turn_id="t")).text == "One moment.\nPaid."
    assert ran == ["scan", 1]


async def test_a_call_with_no_input_does_not_repeat_a_whole_turn(dialog, chat, model, actions, ran):
    bot = chat(dialog(PAYMENT, actions=actions))
    model.answers = ["pay", "Paid.", "pay"]
    assert await bot.texts("pay", None) == ["One moment.\nPaid."] * 2
    assert ran == [1]


@pytest.mark.parametrize("text", ["secret", "hello"])
async def test_an_input_rail_s_verdict_stands(dialog, placed, actions, ran, text):
    bot = placed(dialog(GUARD, RAILS, actions=actions))
    first, again = await bot.reply(text), await bot.reply(None, regenerate=True)
    assert (again.text, again.messages[-1].refused) == (first.text, text == "secret")
    assert ran == ["scan"]


async def test_an_action_that_failed_is_not_tried_again(dialog, placed, model, ran):
    bot = placed(dialog(PAYMENT, actions={"charge": lambda count: ran.append(count) or 1 / 0}))
    model.answers = ["pay", "other"]
    await bot.reply("pay")
    assert "internal error" in (await bot.reply(None, regenerate=True)).text
    assert ran == [1]


async def test_a_message_answers_no_question_that_the_user_has_not_seen(terse, chat, model, ran):
    source = """
        define flow
          user order
          execute quote
          bot describe the price
          user yes
          execute charge
    """
    bot = chat(terse(source, actions={"quote": lambda: 9, "charge": lambda: ran.append(9)}))
    model.answers = [OverloadedError("busy"), OverloadedError("busy"), "Nine?"]
    with pytest.raises(OverloadedError):
        await bot.reply("order")
    assert (await bot.texts("yes"), ran) == (["Nine?"], [])
    await bot.reply("yes")
    assert ran == [9]


async def test_regenerate_goes_back_to_the_dialog_that_acted(dialog, model, actions, ran):
    choices = iter(["pay", "open"])
    model.answers = ["pay", "Paid.", "Settled."]
    routes = {"open": Bot("open"), "pay": dialog(PAYMENT, actions=actions)}
    client = client_for(routes, router=lambda request: next(choices))
    await client.get_response("pay", session_id="s")
    reply = await client.get_response(session_id="s", regenerate=True)
    assert (reply.route, ran) == ("pay", [1])
