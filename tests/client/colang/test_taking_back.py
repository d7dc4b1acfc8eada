"""An action that an edit or a retraction has taken back does not run again."""

import pytest

from routing_client import OverloadedError

BOOKING = """
    define user day
      "friday"
      "sunday"
    define user yes
      "sure"
    define bot done
      "Booked: {{ booking.number + 100 }}."
    define flow
      user book
      bot which
      user day
      $day = $user_message
      bot confirm
      user yes
      $booking = execute reserve(day=$day)
      bot done
    define flow
      user hours
      bot noon
    define flow
      user no
      bot cancelled
      stop
"""
BY_CONTEXT = BOOKING.replace("(day=$day)", "")
DAY, YES = 2, 4


@pytest.fixture
def booked(terse, placed):
    async def booked(source=BOOKING, fails=False):
        days = []

        def reserve(day):
            days.append(day)
            return 1 / 0 if fails else {"number": len(days)}

        action = (lambda context: reserve(context["day"])) if source == BY_CONTEXT else reserve
        bot = placed(terse(source, actions={"reserve": action}))
        await bot.texts("book", "friday", "yes")
        assert days == ["friday"]
        return bot, days

    return booked


async def test_an_edited_yes_gets_the_first_result_each_time(booked):
    bot, days = await booked()
    for text in ("sure", "yes", "sure"):
        assert (await bot.reply(text, replace_from=YES)).text == "Booked: 101."
    assert (await bot.reply(None, regenerate=True)).text == "Booked: 101."
    assert days == ["friday"]


@pytest.mark.parametrize("count", [1, 2, 3, 4])
async def test_no_retraction_runs_it_again(booked, count):
    bot, days = await booked()
    await bot.client.retract_messages("s", count)
    reply = await (bot.reply("yes") if count == 4 else bot.reply(None, regenerate=True))
    assert days == ["friday"]
    assert reply.text == "Booked: 101." or count == 2  # That leaves a call with no result.


async def test_the_result_outlasts_an_edit_and_then_a_retraction(booked):
    bot, days = await booked()
    await bot.reply("hours", replace_from=YES)
    await bot.client.retract_messages("s", 3)
    assert (await bot.texts("yes"), days) == (["Booked: 101."], ["friday"])


async def test_it_holds_while_the_question_is_open(booked):
    bot, days = await booked()
    await bot.reply("hours", replace_from=YES)
    assert (await bot.texts("yes"), days) == (["Booked: 101."], ["friday"])


@pytest.mark.parametrize("source", [BOOKING, BY_CONTEXT], ids=["argument", "context"])
@pytest.mark.parametrize(("day", "all_days"), [("friday", []), ("sunday", ["sunday"])])
async def test_it_runs_again_only_with_other_arguments(booked, source, day, all_days):
    bot, days = await booked(source)
    await bot.reply(day, replace_from=DAY)
    await bot.reply("yes")
    assert days == ["friday", *all_days]


@pytest.mark.parametrize("edit", ["sure", "no"])
async def test_a_later_booking_runs(booked, edit):
    bot, days = await booked()
    await bot.reply(edit, replace_from=YES)
    assert (await bot.texts("book", "friday", "yes"))[-1] == "Booked: 102."
    assert days == ["friday"] * 2


@pytest.mark.parametrize(
    "case", [{"fails": True}, {"source": BY_CONTEXT}], ids=["failed", "context"]
)
async def test_without_a_result_that_fits_the_bot_says_that_it_has_run(booked, case):
    bot, days = await booked(**case)
    for _ in range(2):
        assert "already started" in (await bot.reply("sure", replace_from=YES)).text
    assert days == ["friday"]
    await bot.texts("book", "friday", "yes")
    assert days == ["friday"] * 2


async def test_an_edit_that_fails_and_is_sent_again_does_not_run_it(booked, model):
    model.answers = ["Done.", OverloadedError("busy"), OverloadedError("busy"), "Done again."]
    bot, days = await booked(BOOKING.replace("  bot done\n", "  bot tell the result\n"))
    with pytest.raises(OverloadedError):
        await bot.reply("sure", replace_from=YES, turn_id="t")
    assert (await bot.reply("sure", replace_from=YES, turn_id="t")).text == "Done again."
    assert days == ["friday"]


async def test_a_fork_that_ends_at_the_yes_does_not_run_it_again(booked):
    bot, days = await booked()
    await bot.client.fork_session("s", "fork", keep=YES + 1)
    assert (await bot.client.get_response(session_id="fork")).text == "Booked: 101."
    assert days == ["friday"]
