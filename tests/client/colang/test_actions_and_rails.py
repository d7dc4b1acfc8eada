import asyncio
import threading
from dataclasses import dataclass
from datetime import date

import pytest

from routing_client import ConfigurationError, FunctionAdapter, OverloadedError
from routing_client.colang import ColangError

PAYMENT = """
    define flow
      user pay
      bot sure
      user yes
      $receipt = execute charge card(amount=2 * 5)
      bot describe receipt
"""
RAILS = """
    define subflow no secrets in
      if "secret" in $user_message
        $strikes = ($strikes or 0) + 1
        if $config.enable_rails_exceptions
          create event InputRailException(message="Blocked.")
        bot strike
        stop
      $user_message = $user_message.replace("1234", "other")
    define flow no secrets out
      if "secret" in $bot_message
        bot refuse to respond
        stop
      $bot_message = $bot_message + "!"
    define bot strike
      "Strike $strikes"
    define flow
      user book
      bot when
      user date
      bot booked
"""
BOTH = "rails: {input: {flows: [no secrets in]}, output: {flows: [no secrets out]}}"
ECHO = FunctionAdapter(lambda messages: " ".join(m.text for m in messages))


@pytest.fixture
def charges():
    return []


@pytest.fixture
def payment(terse, charges):
    def charge_card(amount):
        charges.append(amount)
        return f"receipt {len(charges)}"

    return terse(PAYMENT, actions=[charge_card])


async def test_an_action_is_on_record_before_it_runs(terse, chat, model):
    async def charge(amount, context):
        stored = (await bot.client.get_messages(context["session_id"]))[-1]
        return [stored.private, stored.tool_calls[0].arguments, context["user_message"]]

    bot = chat(terse(PAYMENT, actions={"charge card": charge}))
    await bot.reply("pay")
    _, result, _ = (await bot.reply("yes")).messages
    assert (result.text, result.private) == ('[true,{"amount":10},"yes"]', True)
    assert "execute charge card\n  # result:" in model.prompts[-1]


async def test_a_result_is_kept_as_data(terse, chat):
    @dataclass
    class Receipt:
        day: date

    source = PAYMENT + '\n    define bot describe receipt\n      "Paid on $receipt.day"'
    script = terse(source, actions={"charge_card": lambda amount: Receipt(date(2027, 1, 2))})
    assert await chat(script).texts("pay", "yes") == ["SURE", "Paid on 2027-01-02"]


async def test_only_the_model_call_is_retried(payment, charges, chat, model):
    model.answers = [OverloadedError("busy"), "Paid."]
    assert await chat(payment).texts("pay", "yes") == ["SURE", "Paid."]
    assert charges == [10]


async def test_no_failover_and_no_repeat_runs_an_action_again(payment, charges, chat, model):
    routes = {"script": payment, "spare": FunctionAdapter(lambda messages: "spare")}
    bot = chat(routes, fallbacks={"script": ["spare"]})
    model.answers = [OverloadedError("busy"), OverloadedError("busy"), "Paid."]
    await bot.reply("pay")
    with pytest.raises(OverloadedError):
        await bot.reply("yes")
    assert (await chat({"script": payment}, history=bot.history).reply("yes")).text == "Paid."
    assert charges == [10]
    assert "receipt 1" in model.prompts[-1]


async def test_a_dialog_fails_over_before_any_action(payment, chat, model):
    routes = {"script": payment, "spare": FunctionAdapter(lambda messages: "spare")}
    model.answers = [OverloadedError("busy")] * 2
    assert await chat(routes, fallbacks={"script": ["spare"]}).texts("other") == ["spare"]


@pytest.mark.parametrize("rest", ["", "$x = ...", "bot describe it"])
async def test_a_responders_action_is_not_repeated_with_a_turn_that_failed(
    terse, chat, model, charges, rest
):
    source = f"define flow\n  user pay\n  execute charge\n  {rest}"
    script = terse(source, actions={"charge": lambda: charges.append(10)})
    bot = chat({"open": model}, responders=[script])
    model.answers = [OverloadedError("busy")] * 4
    for _ in range(2):
        with pytest.raises(OverloadedError):
            await bot.reply("pay")
    await bot.reply("pay")
    assert charges == [10]
    await bot.texts("pay", "pay")
    assert charges == [10] * 3


@pytest.mark.parametrize(
    ("source", "before"),
    [(PAYMENT, ["pay"]), ("define flow\n  user yes\n  execute charge card(amount=1)", [])],
)
async def test_an_action_that_was_cut_off_is_not_repeated(terse, chat, source, before):
    started = asyncio.Event()

    async def charge_card(amount):
        assert not started.is_set()
        started.set()
        await asyncio.Event().wait()

    bot = chat(terse(source, actions=[charge_card]))
    await bot.texts(*before)
    turn = asyncio.create_task(bot.reply("yes"))
    await started.wait()
    turn.cancel()
    await asyncio.wait([turn])
    (message,) = (await bot.reply("yes")).messages  # No second call is on record.
    assert message.text == "I'm sorry, an internal error has occurred."


async def cancel_once_started(turn, started):
    task = asyncio.create_task(turn)
    assert await asyncio.to_thread(started.wait, 30)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()


@pytest.mark.parametrize("ends", ["before", "during", "after"])
async def test_a_blocking_action_outlives_its_turn_and_fails_no_other(terse, chat, ends):
    started, release = threading.Event(), threading.Event()

    def charge_card(amount):
        started.set()
        release.wait(30)
        return "receipt"

    async def end_action(moment):
        if moment == ends:
            release.set()
            await bot.client.aclose()  # It waits for the action.

    async def answer(messages):
        await end_action("during")
        return " ".join(message.text for message in messages)

    bot = chat({"script": terse(PAYMENT, actions=[charge_card]), "echo": FunctionAdapter(answer)})
    await bot.reply("pay")
    await cancel_once_started(bot.reply("yes"), started)
    await end_action("before")
    assert "receipt" not in (await bot.reply("hi", route="echo")).text
    await bot.reply("pay")
    await end_action("after")
    stored = await bot.client.get_messages("s")
    assert [(m.text, m.private) for m in stored if m.role == "tool"] == [("receipt", True)]


async def test_a_failed_action_ends_the_flows_and_is_on_record(terse, chat, caplog):
    bot = chat(terse(PAYMENT, actions={"charge card": lambda amount: 1 / 0}))
    await bot.reply("pay")
    reply = await bot.reply("yes")
    assert (reply.text, reply.finish_reason) == (
        "I'm sorry, an internal error has occurred.",
        "error",
    )
    assert reply.messages[1].tool_results[0].is_error and "ZeroDivisionError" in caplog.text
    assert await bot.texts("yes") == ["FALLBACK"]


async def test_an_action_s_exception_carries_no_credentials(terse, chat, caplog):
    def charge_card(amount):
        key = "wk-5f1c9a7e" + "3b2d4c60"
        raise OSError("no answer") from OSError(f"https://pay.example/?api_key={key}")

    def connect(amount):
        raise OSError("postgresql://ada:hunter2-x9@db.example/shop is down")

    stored = ""
    for action in (charge_card, connect):
        bot = chat(terse(PAYMENT, actions={"charge card": action}))
        await bot.texts("pay", "yes")
        stored += str(await bot.client.export_session("s"))
    assert "db.example/shop is down" in stored and "pay.example" in caplog.text
    for secret in ("hunter2", "wk-5f1c9a7e3b2d4c60"):
        assert secret not in stored + caplog.text


async def test_a_mistake_after_an_action_does_not_trap_the_session(terse, chat):
    source = "define flow\n  user go\n  execute act\n  bot one\n  $x = 1 / 0"
    bot = chat(terse(source, actions={"act": lambda: None}))
    with pytest.raises(ColangError, match="ZeroDivisionError"):
        await bot.reply("go")
    assert await bot.texts("other") == ["FALLBACK"]


@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        ((), r"flows\.co:5: The action `charge card` is not registered"),
        ({"charge card": lambda total: 0}, r"flows\.co:5: .* does not fit"),
    ],
)
def test_a_dialog_loads_without_its_actions_but_no_client_takes_it(
    terse, chat, model, actions, cause
):
    script = terse(PAYMENT, actions=actions)
    assert list(script.triggers) == ["pay"]
    with pytest.raises(ColangError, match=cause):
        chat(script)
    with pytest.raises(ColangError, match=cause):
        chat(model, responders=[script])


@pytest.mark.parametrize(
    ("actions", "cause"),
    [([lambda amount: 0], "not a named function"), (print, "list of functions")],
)
def test_actions_must_be_named_functions(terse, actions, cause):
    with pytest.raises(ConfigurationError, match=cause):
        terse(PAYMENT, actions=actions)


async def test_an_input_rail_blocks_and_no_model_sees_the_message(terse, chat, model):
    bot = chat({"script": terse(RAILS, BOTH), "echo": ECHO})
    await bot.reply("book")
    blocked = await bot.reply("my secret")
    assert (blocked.text, blocked.finish_reason) == ("Strike 1", "stop")
    assert blocked.messages[-1].refused
    assert await bot.texts("secret again", "date") == ["Strike 2", "FALLBACK"]
    assert "my secret" not in (await bot.reply("date")).dialog_history
    assert "secret" not in (await bot.reply("hi", route="echo")).text


async def test_a_rewritten_message_stays_rewritten(terse, chat, model):
    bot = chat(terse(RAILS, BOTH))
    model.answers = ["bot new form", "One", "bot new form", "Two"]
    assert await bot.texts("1234", "other") == ["One!", "Two!"]
    assert not any('"1234"' in prompt for prompt in model.prompts)


async def test_output_rails_check_only_what_the_script_did_not_word(terse, chat, model):
    bot = chat(terse(RAILS, BOTH))
    model.answers = ["bot tell", "The secret is 7."]
    scripted, blocked = await bot.reply("book"), await bot.reply("other")
    assert (scripted.text, blocked.text) == ("WHEN", "I'm sorry, I can't respond to that.")
    assert (blocked.finish_reason, blocked.messages[-1].refused) == ("stop", False)
    assert "is 7" not in blocked.messages[-1].model_dump_json()


async def test_a_rail_exception_is_the_reply(terse, chat):
    reply = await chat(terse(RAILS, f"{BOTH}\nenable_rails_exceptions: true")).reply("secret")
    assert (reply.text, reply.messages[-1].refused) == ("Blocked.", True)


async def test_a_rail_whose_action_fails_blocks(terse, chat):
    source, config = "define subflow guard\n  execute scan", "rails: {input: {flows: [guard]}}"
    reply = await chat(terse(source, config, actions={"scan": lambda: 1 / 0})).reply("other")
    assert (reply.messages[-1].refused, reply.model_calls) == (True, [])


SCAN = """
    define subflow guard
      $bad = execute scan
      if $user_message == "puzzling secret"
        $bad = ...
      if $bad
        bot refuse to respond
        stop
"""
GUARD = "rails: {input: {flows: [guard]}}"


@pytest.mark.parametrize("place", ["route", "responder"])
@pytest.mark.parametrize("blocking", [True, False])
async def test_a_message_whose_rail_was_cancelled_reaches_no_model(dialog, chat, place, blocking):
    started, release = threading.Event(), threading.Event()

    def scan(context):
        started.set()
        return "secret" in context["user_message"] and release.wait(30)

    async def scan_async(context):
        started.set()
        return "secret" in context["user_message"] and await asyncio.Event().wait()

    guard = dialog(SCAN, GUARD, actions={"scan": scan if blocking else scan_async})
    bot = (
        chat({"script": guard, "echo": ECHO})
        if place == "route"
        else chat({"echo": ECHO}, responders=[guard])
    )
    await cancel_once_started(bot.reply("a secret"), started)
    release.set()
    await bot.client.aclose()
    stored = await bot.client.get_messages("s")
    assert [m.role for m in stored] == ["user", "assistant", *["tool"] * blocking]
    assert (await bot.reply("hi", route="echo")).text == "hi"


async def test_a_message_is_stored_only_with_its_rails_verdict(dialog, chat, model):
    async def scan(context):
        assert context["user_message"] not in [m.text for m in await bot.client.get_messages("s")]
        return "secret" in context["user_message"]

    routes = {"script": dialog(SCAN, GUARD, actions=[scan]), "echo": ECHO}
    bot = chat(routes, fallbacks={"script": ["echo"]})
    model.answers = ["Hello.", OverloadedError("busy"), OverloadedError("busy")]
    assert await bot.texts("hello") == ["Hello."]
    async with bot.client.get_streaming_response("a secret", session_id="s") as stream:
        assert (await anext(stream)).text.startswith("I'm sorry, I can't")
    with pytest.raises(OverloadedError):
        await bot.reply("puzzling secret")
    assert (await bot.reply("hi", route="echo")).text == "hello Hello. hi"


async def test_a_message_that_the_rails_could_not_check_goes_to_no_fallback(terse, chat, model):
    script = terse("define flow\n  user hi", "rails: {input: {flows: [self check input]}}")
    bot = chat({"script": script, "echo": ECHO}, fallbacks={"script": ["echo"]})
    model.answers = [OverloadedError("busy")] * 4
    with pytest.raises(OverloadedError):
        await bot.reply("a secret")
    assert (await bot.reply("hi", route="echo")).text == "hi"


def test_a_rail_cannot_wait(terse):
    with pytest.raises(ColangError, match=r"flows\.co:2: A rail cannot wait"):
        terse("define subflow guard\n  user yes", "rails: {input: {flows: [guard]}}")
