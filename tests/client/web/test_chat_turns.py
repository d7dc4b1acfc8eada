"""Sending, editing, regenerating, approving and resuming, also when a request comes twice."""

import asyncio
import itertools

import pytest

from routing_client import (
    BadRequestError,
    Budget,
    Completion,
    Hooks,
    InvalidInputError,
    Message,
    OverloadedError,
    Tool,
    Usage,
)
from tests.bots import Bot, calling, texts
from tests.client.turns.test_detached import Puppet, look
from tests.client.web.visitor import (
    begin,
    chunks,
    decide,
    edit,
    reason,
    regenerate,
    said,
    submit,
    visit,  # noqa: F401
)

# ruff: noqa: F811
FAILURE = RuntimeError("provider's words")
REFUNDS = calling(("refund", {"order": 1}), ("refund", {"order": 2}))
AGAIN = {"edit": edit("q", "B"), "regenerate": regenerate("q", "A", "reply-q")}


class Redactor(Hooks):
    def on_input(self, event):
        return [Message.user(event.messages[-1].text.replace("4242", "[card]"))]


def counting():
    numbers = itertools.count(1)
    return lambda messages: f"{messages[-1].text}{next(numbers)}"


@pytest.fixture
def refunded():
    return []


@pytest.fixture
def tools(refunded):
    def refund(order: int) -> dict:
        """Refund."""
        refunded.append(order)
        return {"order": order}

    return [Tool(refund, needs_approval=True)]


@pytest.fixture(params=["submit", "edit", "regenerate", "earlier", "approve", "deny"])
async def kind(request, visit, tools):
    """A chat, and a request of each kind that it is ready for."""
    is_verdict = request.param in ("approve", "deny")
    ada = visit(Bot(calling(("refund", {"order": 1})) if is_verdict else "old"), tools=tools)
    await ada.post(submit("q", "A"))
    if is_verdict:
        return decide("reply-q", dict.fromkeys(await ada.calls(), request.param == "approve"))
    if request.param == "earlier":
        await ada.post(submit("later", "Z"))
    return (
        submit("next", "N")
        if request.param == "submit"
        else AGAIN.get(request.param, AGAIN["regenerate"])
    )


async def test_a_post_that_is_sent_twice_is_one_turn(visit, tools, kind, refunded):
    model = Puppet("New ")
    one, other = visit(model, tools=tools), visit(model, tools=tools)
    before = len(await one.client.get_turns("c"))
    at_once = [asyncio.create_task(worker.post(kind)) for worker in (one, other)]
    while not model.calls:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    meanwhile = await begin(other.post(kind))
    model.say("reply", None)
    responses = [*await asyncio.gather(*at_once, meanwhile), await other.post(kind)]
    assert [said(response) for response in responses] == ["New reply"] * 4
    assert {chunks(r)[0]["messageId"] for r in responses} == {(await one.last())["id"]}
    assert (model.calls, len(await one.client.get_turns("c"))) == (1, before + 1)
    assert len(refunded) <= 1


async def test_a_copy_that_comes_after_the_chat_has_gone_on_changes_nothing(visit, tools, kind):
    ada = visit(counting(), tools=tools)
    await ada.post(kind)
    await ada.post(submit("more", "M"))
    before = await ada.get()
    assert (await ada.post(kind)).status_code in (200, 409)
    assert await ada.get() == before


async def test_a_reload_joins_each_kind_of_turn_and_another_worker_stops_it(visit, tools, kind):
    model = Puppet("Half")
    one, other = visit(model, tools=tools), visit(Bot(), tools=tools)
    sent = await begin(one.post(kind))
    shown = await other.get()
    assert shown["running"] and "Half" not in str(shown)
    joined = await begin(other.http.get("/api/chat/c/stream"))
    async for update in other.client.follow("c"):
        if update.text:
            break
    assert (await other.http.post("/api/chat/c/stop")).json() == {"stopped": True}
    for response in (await sent, await joined):
        assert said(response) == "Half"
        assert chunks(response)[-1]["messageMetadata"]["status"] == "stopped"
    assert chunks(await sent)[0] == chunks(await joined)[0]
    if kind["messages"][0]["role"] == "assistant":  # Only the reader who joins lacks the call.
        assert [len(chunks(await r, "tool-input")) for r in (sent, joined)] == [0, 1]
        assert [len(chunks(await r, "tool-output")) for r in (sent, joined)] == [1, 1]
    else:
        assert shown["messages"][-1]["parts"] == kind["messages"][0]["parts"]
        assert shown["messages"][-1]["metadata"]["status"] == "running"
    assert (await other.http.get("/api/chat/c/stream")).status_code == 204


async def test_a_message_that_is_sent_during_a_reply_waits_for_it(visit):
    ada = visit(model := Puppet("One"))
    first = await begin(ada.post(submit("q", "A")))
    second = asyncio.create_task(ada.post(submit("r", "B")))
    assert (await ada.post(submit("q", "Not A"))).status_code == 409
    model.say(None, "Two", None)
    await asyncio.gather(first, second)
    assert await ada.texts() == ["A", "One", "B", "Two"]


async def test_an_edit_can_go_back_to_an_earlier_text(visit):
    ada = visit(counting())
    await ada.post(submit("q", "A"))
    assert [said(await ada.post(edit("q", text))) for text in "BAB"] == ["B2", "A3", "B4"]
    assert await ada.texts() == ["B", "B4"]


async def test_each_regeneration_is_a_new_answer_and_may_name_its_route(visit):
    ada = visit({"a": counting(), "b": Bot("from b")})
    await ada.post(submit("q", "A"))
    assert [said(await ada.post(regenerate("q", "A"))) for _ in range(2)] == ["A2", "A3"]
    await ada.post(regenerate("q", "A", (await ada.last())["id"]) | {"route": "b"})
    assert await ada.texts() == ["A", "from b"]
    assert ((await ada.last())["metadata"]["route"], (await ada.get())["route"]) == ("b", "a")


async def test_regenerating_an_earlier_answer_takes_back_what_follows(visit):
    ada = visit(counting())
    for id in "ABC":
        await ada.post(submit(id, id))
    await ada.post(regenerate("B", "B", "reply-B"))
    assert await ada.texts() == texts(await ada.client.get_messages("c")) == ["A", "A1", "B", "B4"]


async def test_a_tab_that_is_out_of_date_takes_nothing_back(visit):
    ada = visit(counting())
    for body in (submit("q", "A"), submit("r", "R"), edit("q", "B")):
        await ada.post(body)
    for body in (AGAIN["regenerate"], edit("r", "S"), regenerate("r", "R"), submit("q", "C")):
        assert (await ada.post(body)).status_code == 409
    assert await ada.texts() == ["B", "B3"]


@pytest.mark.parametrize(
    "again",
    [
        submit("q", "A"),
        regenerate("q", "A"),
        regenerate("q", "A", "reply-q"),
        edit("q", "A"),
        edit("q", "B"),
    ],
)
async def test_a_failed_question_is_kept_and_can_be_asked_again(visit, again):
    ada = visit(Bot("first", FAILURE, "second"))
    await ada.post(submit("p", "P"))
    why = reason(await ada.post(submit("q", "A")))
    assert (await ada.last())["metadata"] == {"turnId": "q", "status": "failed", "error": why}
    assert said(await ada.post(again)) == "second"
    assert await ada.texts() == ["P", "first", again["messages"][0]["parts"][0]["text"], "second"]


async def test_a_failed_question_stays_until_an_edit_above_it(visit):
    ada = visit(Bot("one", FAILURE, "two", "three", "four"))
    for body in (submit("p", "P"), submit("q", "Q"), submit("r", "R"), edit("r", "S")):
        await ada.post(body)
    assert await ada.texts() == ["P", "one", "Q", "S", "three"]
    await ada.post(edit("p", "O"))
    assert await ada.texts() == ["O", "four"]


@pytest.mark.parametrize("has_reloaded", [False, True])
async def test_a_failed_edit_costs_nothing_and_is_retried_with_its_own_text(visit, has_reloaded):
    ada = visit(Bot("one", FAILURE, "two", "three"))
    await ada.post(submit("q", "A"))
    await ada.post(edit("q", "B"))
    assert await ada.texts() == ["A", "one", "B"]
    retry = regenerate((await ada.last())["id"] if has_reloaded else "q", "B", "reply-q~1")
    assert [said(await ada.post(retry)) for _ in range(2)] == ["two", "two"]
    assert await ada.texts() == ["B", "two"]


async def test_retrying_what_never_arrived_sends_it(visit):
    ada = visit(counting())
    assert said(await ada.post(regenerate("q", "A"))) == "A1"
    assert said(await ada.post(regenerate("q", "An edit"))) == "An edit2"
    assert await ada.texts() == ["An edit", "An edit2"]


@pytest.mark.parametrize("repeats_the_first", [False, True])
async def test_two_approvals_are_decided_one_by_one(visit, tools, refunded, repeats_the_first):
    ada = visit(Bot(REFUNDS, "Done"), tools=tools)
    await ada.post(submit("q", "A"))
    one, two = await ada.calls()
    first = await ada.post(decide("reply-q", {one: True}))
    assert len(chunks(first, "tool-output")) == 1 and not chunks(first, "tool-approval-request")
    assert await ada.calls() == {one: "output-available", two: "approval-requested"}
    assert (await ada.post(decide("reply-q", {one: False}))).status_code == 409
    second = decide("reply-q", ({one: True} if repeats_the_first else {}) | {two: False})
    assert [said(await ada.post(second)) for _ in range(2)] == ["Done", "Done"]
    assert chunks(await ada.post(decide("reply-q", {one: True})), "tool") == chunks(first, "tool")
    assert await ada.calls() == {one: "output-available", two: "output-denied"}
    assert (refunded, await ada.texts()) == ([1], ["A", "Done"])


async def test_of_two_opposite_verdicts_one_counts(visit, tools, refunded):
    model = Bot(calling(("refund", {"order": 1})), "Done")
    one, other = visit(model, tools=tools), visit(model, tools=tools)
    await one.post(submit("q", "A"))
    [call] = await one.calls()
    yes, no = await asyncio.gather(
        one.post(decide("reply-q", {call: True})), other.post(decide("reply-q", {call: False}))
    )
    assert sorted([yes.status_code, no.status_code]) == [200, 409]
    assert refunded == [1] * yes.is_success and "pending_calls" not in yes.text + no.text


async def test_a_new_message_denies_what_waits(visit, tools, refunded):
    ada = visit(Bot(REFUNDS, "Fine"), tools=tools)
    await ada.post(submit("q", "A"))
    verdicts = dict.fromkeys(await ada.calls(), True)
    await ada.post(submit("r", "Never mind"))
    assert (await ada.post(decide("reply-q", verdicts))).status_code == 409
    parts = (await ada.get())["messages"][1]["parts"]
    assert ([part["state"] for part in parts[1:]], refunded) == (["output-denied"] * 2, [])


@pytest.mark.parametrize("later", [submit("r", "B"), edit("q", "B")])
async def test_a_question_that_fails_also_ends_the_wait(visit, tools, refunded, later):
    ada = visit(Bot(REFUNDS, FAILURE, "Fine"), tools=tools)
    await ada.post(submit("q", "A"))
    verdicts = dict.fromkeys(await ada.calls(), True)
    await ada.post(later)
    assert "approval" not in str(await ada.get())
    assert (await ada.post(decide("reply-q", verdicts))).status_code == 409
    assert said(await ada.post(regenerate((await ada.last())["id"], "B"))) == "Fine"
    assert refunded == []


@pytest.mark.parametrize("after_a_tool", [False, True])
async def test_an_edit_that_is_cut_off_shows_what_was_said(visit, after_a_tool):
    first = ["Let me look. ", calling(("look", {}))] if after_a_tool else []
    model = Puppet("Old", None, *first, "Half", OverloadedError("Busy"), "Whole", None)
    ada = visit(model, tools=[look])
    await ada.post(submit("q", "A"))
    shown = said(await ada.post(edit("q", "B")))
    assert shown.endswith("Half") and await ada.texts() == ["A", "Old", "B", shown]
    *_, asked, reply = (await ada.get())["messages"]
    assert (reply["metadata"]["status"], reply["metadata"]["route"]) == ("failed", "a")
    await ada.post(regenerate(asked["id"], "B", reply["id"]))
    assert await ada.texts() == ["B", shown.replace("Half", "Whole")]


async def test_a_reply_that_is_stopped_in_an_approved_tool_says_so(visit):
    has_begun = asyncio.Event()

    async def wait() -> None:
        """Wait."""
        has_begun.set()
        await asyncio.Event().wait()

    ada = visit(Bot(calling(("wait", {}))), tools=[Tool(wait, needs_approval=True)])
    await ada.post(submit("q", "A"))
    sent = await begin(ada.post(decide("reply-q", dict.fromkeys(await ada.calls(), True))))
    await has_begun.wait()
    await ada.http.post(f"{ada.path}/stop")
    streamed = chunks(await sent)[-1]["messageMetadata"]
    assert streamed["status"] == (await ada.last())["metadata"]["status"] == "stopped"


async def test_a_retry_after_an_approval_does_not_run_the_tool_again(visit, tools, refunded):
    ada = visit(Bot(REFUNDS, FAILURE, "Done"), tools=tools)
    await ada.post(submit("q", "A"))
    why = reason(await ada.post(decide("reply-q", dict.fromkeys(await ada.calls(), True))))
    assert (await ada.last())["metadata"]["error"] == why
    retried = await ada.post(regenerate("q", "A", "reply-q"))
    assert (said(retried), len(chunks(retried, "tool-output-available"))) == ("Done", 2)
    assert (sorted(refunded), await ada.texts()) == ([1, 2], ["A", "Done"])


async def test_a_spent_budget_keeps_the_question_and_outlives_the_chat(visit):
    class Costly:
        async def complete(self, request):
            return Completion(Message.assistant("ok"), usage=Usage(input_tokens=100))

    ada = visit(Costly(), budgets=[Budget(tokens=50, per="user")])
    await ada.post(submit("q", "A"))
    assert reason(await ada.post(submit("r", "B"))) == "You have reached your usage limit."
    assert await ada.texts() == ["A", "ok", "B"]
    await ada.http.delete(ada.path)
    assert "limit" in reason(await ada.but(chat="new").post(submit("q", "A")))
    assert [day["inputTokens"] for day in (await ada.get("/api/usage"))["usage"]] == [100]
    assert said(await ada.but(user="bob", chat="his").post(submit("q", "A"))) == "ok"


async def test_a_chat_that_is_deleted_during_a_reply_stays_deleted(visit):
    one, other = visit(Puppet("Half")), visit(Bot())
    sent = await begin(one.post(submit("q", "A")))
    assert (await other.http.delete(other.path)).status_code == 204
    assert chunks(await sent)[-1]["type"] in ("finish", "error")
    await one.client.aclose()
    assert await other.client.list_sessions() == []


async def test_deleting_a_chat_does_not_wait_for_a_queued_reply(visit):
    one, other = visit(Puppet("Half")), visit(Bot())
    sent = await begin(one.post(submit("q", "A")))
    queued = await begin(one.post(submit("r", "B")))
    assert (await other.http.delete(other.path)).status_code == 204
    await asyncio.gather(sent, queued)
    assert await other.client.list_sessions() == []


async def test_a_title_and_a_route_can_change_during_a_reply(visit):
    ada = visit({"a": (model := Puppet("Whole")), "b": Bot("from b")})
    sent = await begin(ada.post(submit("q", "A")))
    await ada.http.patch(ada.path, json={"title": " My\n chat "})
    await ada.http.put(f"{ada.path}/route", json={"route": "b"})
    model.say(None)
    await sent
    await ada.post(submit("r", "B"))
    assert ((await ada.get())["title"], await ada.texts()) == (
        "My chat",
        ["A", "Whole", "B", "from b"],
    )


async def test_a_chat_that_a_program_wrote_is_shown_and_can_go_on(visit):
    ada = visit(counting())
    written = [Message.system("Rules"), Message.user("A"), Message.assistant("a")]
    await ada.client.add_messages("c", written)
    both = [Message.user("B"), Message.user("C")]
    await ada.client.get_response(both, session_id="c", metadata={"user": "ada"})
    await ada.client.get_response(session_id="c", regenerate=True)
    assert await ada.texts() == ["A", "a", "B", "C", "C2"]
    ids = [message["id"] for message in (await ada.get())["messages"]]
    for _ in range(2):
        await ada.post(edit(ids[3], "D"))
    assert await ada.texts() == ["A", "a", "B", "D", "D3"]
    for _ in range(2):
        await ada.post(regenerate(ids[0], "A", ids[1]))
    assert texts(await ada.client.get_messages("c")) == ["Rules", "A", "A4"]


async def test_what_a_hook_takes_out_is_stored_nowhere(visit, tmp_path):
    ada = visit(counting(), hooks=[Redactor()])
    for body in (submit("q", "A 4242"), edit("q", "B 4242"), edit("q", "C 4242")):
        assert said(await ada.post(body)) == said(await ada.post(body))
    assert said(await ada.post(regenerate("q", "C 4242"))) == "C [card]4"
    assert ((await ada.get())["title"], await ada.texts()) == (
        "A [card]",
        ["C [card]", "C [card]4"],
    )
    assert not [file for file in tmp_path.iterdir() if b" 4242" in file.read_bytes()]


async def test_a_second_edit_during_a_reply_is_not_taken_for_a_copy(visit):
    ada = visit(model := Puppet("One", None), hooks=[Redactor()])
    await ada.post(submit("q", "A"))
    first = await begin(ada.post(edit("q", "B 4242")))
    second = await begin(ada.post(edit("q", "C 4242")))
    model.say("Two", None, "Three", None)
    await asyncio.gather(first, second)
    assert await ada.texts() == ["C [card]", "Three"]


@pytest.mark.parametrize("error", [RuntimeError, InvalidInputError, BadRequestError])
@pytest.mark.parametrize("where", ["model", "tool", "on_input", "on_answer", "user"])
async def test_no_developers_or_providers_message_reaches_the_browser(visit, where, error):
    def fail(*arguments):
        raise error("internal words")

    def look() -> str:
        """Look."""
        return fail()

    settings = {"user": fail} if where == "user" else {}
    if where.startswith("on_"):
        settings["hooks"] = [type("Failing", (Hooks,), {where: fail})()]
    model = fail if where == "model" else Bot(calling(("look", {})), "ok")
    ada = visit(model, tools=[look], **settings)
    sent = await ada.post(submit("q", "A"))
    assert chunks(sent, "tool-output-error") if where == "tool" else reason(sent).endswith(".")
    assert "internal" not in sent.text + (await ada.http.get(ada.path)).text
