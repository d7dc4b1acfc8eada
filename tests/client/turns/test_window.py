from itertools import pairwise

import pytest

from routing_client import ContextOverflowError, FunctionAdapter, Message, OverloadedError
from tests.bots import Bot, client_for, texts
from tests.referee import Reply
from tests.routes import DIALECTS, route_for


def long_history(turns=40):
    messages = [Message.system("FIRST RULE")]
    for n in range(turns):
        messages += [Message.user(f"question {n} " + "x" * 160), Message.assistant(f"answer {n}")]
        if n == 2:
            messages.append(Message.system("LATER RULE"))
    return messages


def small(bot, window=1000):
    return FunctionAdapter(bot, context_window=window)


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_old_turns_are_left_out_and_a_larger_route_gets_them_back(referee, dialect):
    routes = {
        "small": route_for(referee, dialect, context_window=1000),
        "large": route_for(referee, dialect),
    }
    client = client_for(routes)
    await client.add_messages("s", long_history())
    preview = await client.preview_route("s", "small")
    assert referee.requests == []
    reply = await client.get_response("NOW", session_id="s")
    await client.get_response("again", session_id="s", route="large")
    short, whole = (str(request.body) for request in referee.requests)
    assert all(kept in short for kept in ("FIRST RULE", "LATER RULE", "question 39", "NOW"))
    assert "question 3 " not in short
    assert all(f"question {n} " in whole for n in range(40))
    assert {change.kind for change in reply.changes} - {"option"} == {"window"}
    assert preview.changes == reply.changes
    assert preview.estimated_tokens < preview.context_window == 1000


async def test_the_cut_moves_in_large_steps_and_keeps_turns_whole():
    bot = Bot()
    client = client_for({"a": small(bot, 4000)})
    for n in range(200):
        await client.get_response(f"{n} " + "x" * 160, session_id="s")
    assert {seen[0].role for seen in bot.seen} == {"user"}
    assert max(len("".join(texts(seen))) for seen in bot.seen) < 4000 * 3.5
    moves = sum(before[0] != after[0] for before, after in pairwise(bot.seen))
    assert 1 <= moves <= 8


async def test_a_providers_refusal_shortens_the_history_and_is_remembered(referee):
    referee.script(Reply("prompt is too long", status=400))
    client = client_for({"a": route_for(referee, "anthropic")})
    await client.add_messages("s", long_history())
    await client.get_response("one", session_id="s")
    await client.get_response("two", session_id="s")
    assert ["question 0 " in str(request.body) for request in referee.requests] == [
        True,
        False,
        False,
    ]


async def test_input_that_can_never_fit_is_refused_before_it_is_sent():
    bot = Bot()
    client = client_for({"a": small(bot)})
    with pytest.raises(ContextOverflowError, match=r"context window is 1,000\. Shorten"):
        await client.get_response("x" * 20_000, session_id="s")
    assert (bot.seen, await client.get_messages("s")) == ([], [])


async def test_a_provider_that_refuses_everything_gets_few_tries():
    bot = Bot(ContextOverflowError("too long"))
    client = client_for({"a": bot})
    await client.add_messages("s", long_history(1000))
    with pytest.raises(ContextOverflowError, match="even without earlier turns"):
        await client.get_response("hi", session_id="s")
    assert len(bot.seen) < 16
    assert bot.last_texts[1:] == ["hi"]


async def test_a_summary_is_made_once_and_stored(tmp_path):
    bot, summarizer = Bot(), Bot("SUMMARY", "SECOND")
    routes = {"small": small(bot), "large": Bot(), "writer": summarizer}
    for text in ("one", "two"):
        url = f"sqlite:///{tmp_path}/h.db"
        async with client_for(routes, summarizer="writer", history=url) as client:
            if text == "one":
                await client.add_messages("s", long_history())
            reply = await client.get_response(text, session_id="s")
        assert "SUMMARY" in bot.last_texts[1]
        assert "sent a summary" in reply.changes[-1].detail
    [seen] = summarizer.seen
    assert "question 0 " in seen[-1].text
    assert "SUMMARY" not in str(texts(await client.get_messages("s")))

    await client.add_messages("s", long_history(20)[1:])
    await client.get_response("three", session_id="s")
    assert "SECOND" in bot.last_texts[1]
    assert "SUMMARY" in summarizer.last_texts[-1]
    assert summarizer.last_texts[-1].count("question 0 ") <= 1


async def test_a_small_summarizer_reads_everything_in_parts():
    summarizer = Bot("so far")
    client = client_for({"a": small(Bot()), "writer": small(summarizer, 600)}, summarizer="writer")
    await client.add_messages("s", long_history())
    reply = await client.get_response("hi", session_id="s")
    read = "".join(call.prompt for call in reply.model_calls)
    assert len(summarizer.seen) > 1
    assert all(f"question {n} " in read for n in range(20))


async def test_a_failing_summarizer_does_not_end_the_turn():
    routes = {"a": small(Bot()), "writer": Bot(OverloadedError("down"))}
    client = client_for(routes, summarizer="writer")
    await client.add_messages("s", long_history())
    reply = await client.get_response("hi", session_id="s")
    assert [attempt.route for attempt in reply.attempts] == ["writer"] * 3 + ["a"]
    assert "summary" not in reply.changes[-1].detail


async def test_a_refusal_for_a_large_attachment_does_not_shrink_the_window_for_good():
    bot = Bot("ok", ContextOverflowError("too large"), "ok")
    client = client_for({"a": bot})
    for n in range(40):
        await client.get_response(f"turn {n}", session_id="s")
    assert bot.last_texts[0] == "turn 0"


async def test_system_messages_of_left_out_turns_count_and_stand_once():
    bot = Bot()
    client = client_for({"a": small(bot)})
    for _ in range(60):
        await client.get_response([Message.system("x" * 200), "hi"], session_id="s")
    assert len("".join(bot.last_texts)) < 1000 * 3.5
    await client.add_messages(
        "s",
        [m for n in range(60) for m in (Message.system(f"{n:200}"), "hi", Message.assistant("ok"))],
    )
    with pytest.raises(ContextOverflowError, match="system messages"):
        await client.get_response("hi", session_id="s")


async def test_a_summary_has_nothing_private_and_goes_with_the_messages_that_it_covers():
    async def secretive(messages, request):
        await request.context.record(Message.assistant("PRIVATE"))
        return "x" * 300

    writer = Bot("SUMMARY")
    client = client_for({"a": small(secretive), "writer": writer}, summarizer="writer")
    for _ in range(15):
        await client.get_response("hi", session_id="s")
    assert writer.seen
    assert "PRIVATE" not in str(writer.seen)
    await client.fork_session("s", "whole")
    await client.fork_session("s", "start", keep=1)
    await client.retract_messages("s", 1000)
    exports = [str(await client.export_session(name)) for name in ("whole", "start", "s")]
    assert ["SUMMARY" in export for export in exports] == [True, False, False]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("interrupted", [False, True])
async def test_a_history_that_ends_with_an_answer_is_valid(referee, dialect, interrupted):
    client = client_for({"a": route_for(referee, dialect)})
    said = Message.assistant("Once upon ").model_copy(update={"interrupted": interrupted})
    await client.get_response([Message.user("A story."), said], session_id="s")
    await client.get_response("Thanks.", session_id="s")
    asked = ["Continue from where" in str(request.body) for request in referee.requests]
    assert asked == [interrupted, interrupted]
