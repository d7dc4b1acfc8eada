"""A dialog among other routes, and in front of them."""

import asyncio
from pathlib import Path

import pytest
from pydantic import BaseModel

import routing_client.colang
from routing_client import (
    ConfigurationError,
    FunctionAdapter,
    Message,
    Passage,
    RouteChoice,
    RoutePersistingRoutingChatClient,
    UnsupportedInputError,
    Verdict,
)
from routing_client.colang.settings import ColangSettings

BOOKING = """
    define bot booked
      "Booked for $who"
    define flow booking
      user book
      $who = $session_id
      bot when
      user date
      bot booked
"""
OPEN = FunctionAdapter(lambda messages: "open: " + "|".join(m.text for m in messages))


def test_exports():
    assert routing_client.colang.__all__ == ["ColangAdapter", "ColangError", "ColangRails"]


def test_triggers_are_the_opening_intents(terse):
    more = "    define flow\n      user ...\n    define subflow s\n      user hidden"
    assert terse(BOOKING + more).triggers == {"book": 0.0}


async def test_a_flow_survives_a_detour_a_restart_and_a_fork(terse, chat, tmp_path):
    url = f"sqlite:///{tmp_path}/chats.db"
    before = chat({"script": terse(BOOKING), "open": OPEN}, history=url)
    await before.reply("book")
    assert (await before.reply("joke", route="open")).text == "open: book|WHEN|joke"
    await before.client.fork_session("s", "fork")
    await before.client.aclose()

    after = chat({"script": terse(BOOKING), "open": OPEN}, history=url)
    replies = [await after.reply("date", session_id) for session_id in ("s", "fork")]
    await after.client.aclose()
    assert [reply.text for reply in replies] == ["Booked for s"] * 2
    assert 'user "joke"\nbot "open: book|WHEN|joke"\nuser "date"' in replies[0].dialog_history


@pytest.mark.parametrize(
    ("edit", "answer"),
    [
        (("      bot when", "      # Politely.\n      bot when"), "Booked for s"),
        (("Booked for", "Done for"), "Done for s"),
        (("      bot when", "      bot hello\n      bot when"), "FALLBACK"),
    ],
)
async def test_only_an_edit_to_its_steps_ends_a_waiting_flow(terse, chat, edit, answer):
    before = chat(terse(BOOKING))
    await before.reply("book")
    after = chat(terse(BOOKING.replace(*edit)), history=before.history)
    assert await after.texts("date") == [answer]


async def test_sessions_share_nothing(terse, chat):
    bot, ids = chat(terse(BOOKING)), list("abcdefgh")
    await asyncio.gather(*(bot.reply("book", each) for each in ids))
    replies = await asyncio.gather(*(bot.reply("date", each) for each in ids))
    assert [reply.text for reply in replies] == [f"Booked for {each}" for each in ids]
    assert {len(reply.dialog_history.splitlines()) for reply in replies} == {8}


async def test_dispatch_and_streaming(terse, chat):
    client = chat(terse(BOOKING)).client
    asked = await client.dispatch([Message.user("book")], session_id="d")
    transcript = [Message.user("book"), *asked.messages, Message.user("date")]
    updates = [update.text async for update in client.dispatch_streaming(transcript)]
    assert "".join(updates) == "Booked for d"


async def test_a_router_gets_the_session_back(terse, chat):
    def router(request):
        return RouteChoice("script", sticky=True) if request.text == "book" else None

    bot = chat({"open": OPEN, "script": terse(BOOKING)}, router=router)
    routes = [(await bot.reply(text)).route for text in ("date", "book", "date", "date")]
    assert routes == ["open", "script", "script", "open"]


async def test_llm_can_be_a_route_or_a_model_string(terse, chat, model, referee, monkeypatch):
    assert await chat({"script": terse(BOOKING, llm="m"), "m": model}).texts("other") == [
        "FALLBACK"
    ]
    for name in ("script", "absent"):
        with pytest.raises(ConfigurationError, match="not a model's route"):
            chat({"script": terse(BOOKING, llm=name), "m": model})

    monkeypatch.setenv("OPENAI_BASE_URL", referee.url("openai"))
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    bot = chat(terse(BOOKING, llm="openai-chat:gpt-5-mini"))
    reply = await bot.reply("other")
    await bot.client.aclose()
    assert reply.text == "ok"
    assert reply.usage.total_tokens == sum(c.usage.total_tokens for c in reply.model_calls) > 0


async def test_a_schema_is_refused(terse, chat):
    class Answer(BaseModel):
        text: str

    with pytest.raises(UnsupportedInputError, match="output_type"):
        await chat(terse(BOOKING)).reply("book", output_type=Answer)


async def test_passages_reach_the_message_prompt_and_not_the_intent(terse, chat, model):
    class Library:
        async def respond(self, request):
            return Verdict(passages=[Passage(source="menu.md", text="Soup is 4.")])

    model.answers = ["bot tell price", "Four."]
    reply = await chat(terse(BOOKING), responders=[Library()]).reply("other")
    assert reply.dialog_history.startswith('user "other"\n  other')
    assert "Soup is 4." in model.prompts[-1]


async def test_a_responder_answers_its_flows_and_passes_the_rest(terse, chat, model):
    bot = chat({"open": OPEN}, responders=[terse(BOOKING)])
    model.answers = ["ask for a joke"]
    replies = [await bot.reply(text) for text in ("book", "other", "tell a joke", "date")]
    assert [reply.route for reply in replies] == [None, "open", "open", None]
    assert (replies[1].text, replies[3].text) == ("open: book|WHEN|other", "Booked for s")
    assert [len(reply.model_calls) for reply in replies] == [0, 0, 1, 0]
    assert not any(message.private for message in await bot.client.get_messages("s"))


async def test_a_responder_keeps_what_a_passed_turn_changed(terse, chat):
    source = BOOKING.replace("$who = $session_id", "pass") + (
        '    define flow\n      user name\n      $who = "Ada"'
    )
    bot = chat({"open": OPEN}, responders=[terse(source)])
    assert await bot.texts("name", "book", "date") == ["open: name", "WHEN", "Booked for Ada"]


async def test_two_responders_keep_their_own_state(terse, chat):
    quiz = 'define user date\n  "date"\ndefine flow\n  user quiz\n  $who = 1\n  bot ask'
    responders = [terse(quiz, name="quiz", fallback_intent="x"), terse(BOOKING, name="booking")]
    bot = chat({"open": OPEN}, responders=responders)
    assert await bot.texts("book", "quiz", "date") == ["WHEN", "ASK", "Booked for s"]


def test_two_responders_with_one_name_are_refused(terse, chat):
    with pytest.raises(ConfigurationError, match=r"named 'dialog'.* another `name`"):
        chat({"open": OPEN}, responders=[terse(BOOKING), terse(BOOKING)])


async def test_a_responder_keeps_its_state_when_its_folder_moves(terse, chat, tmp_path):
    folders = [tmp_path / release / "config" for release in ("v1", "v2")]
    for folder in folders:
        folder.parent.mkdir()
    before = chat({"open": OPEN}, responders=[terse(BOOKING, name=folders[0])])
    await before.reply("book")
    responders = [terse(BOOKING, name=folders[1])]
    after = chat({"open": OPEN}, responders=responders, history=before.history)
    assert await after.texts("date") == ["Booked for s"]


async def test_a_responder_guards_every_route(dialog, chat, model):
    source = 'define subflow guard\n  if "secret" in $user_message\n    bot "No."\n    stop'
    bot = chat({"open": OPEN}, responders=[dialog(source, "rails: {input: {flows: [guard]}}")])
    assert await bot.texts("a secret", "hello") == ["No.", "open: hello"]
    assert model.prompts == []


@pytest.mark.parametrize(
    ("side", "cause"), [("output", "would not see the replies"), ("input", "sent the original")]
)
def test_rails_that_could_not_work_are_refused_in_a_responder(dialog, chat, side, cause):
    source = 'define subflow mask\n  $user_message = "x"'
    script = dialog(source, f"rails: {{{side}: {{flows: [mask]}}}}")
    with pytest.raises(ConfigurationError, match=cause):
        chat({"open": OPEN}, responders=[script])


ACTION_FLOW = 'define user go\n  "go"\ndefine flow\n  user go\n  $x = execute look up\n  bot $x'


@pytest.mark.parametrize("actions", ["acts.py", "acts.py:look_up", "acts", ["acts:look_up"]])
async def test_settings_load_actions(write, chat, model, tmp_path, actions):
    write(ACTION_FLOW)
    (tmp_path / "acts.py").write_text("def look_up():\n    return 'found'")
    settings = ColangSettings(path="dialog", llm="m", actions=actions, embeddings_only=True)
    assert await chat({"script": settings.build(tmp_path), "m": model}).texts("go") == ["found"]


@pytest.mark.parametrize(
    ("actions", "cause"),
    [("absent.py", "could not be loaded"), ("json:absent", "no function 'absent'")],
)
def test_settings_name_actions_that_are_not_there(tmp_path, actions, cause):
    with pytest.raises(ConfigurationError, match=cause):
        ColangSettings(path="dialog", llm="m", actions=actions).build(tmp_path)


@pytest.mark.parametrize(
    "table",
    [
        '[routes.script]\nmodel = "colang:dialog"',
        '[[responders]]\ntype = "colang"\npath = "dialog"',
    ],
)
async def test_from_routing_toml(write, tmp_path, table):
    write(ACTION_FLOW)
    (tmp_path / "acts.py").write_text("async def look_up():\n    return 'found'")
    (tmp_path / "routing.toml").write_text(
        f'{table}\nllm = "m"\nactions = "acts.py"\nembeddings_only = true\n'
        '[routes.m]\nmodel = "openai-chat:m"\nbase_url = "http://127.0.0.1:9/v1"'
    )
    async with RoutePersistingRoutingChatClient.from_config(tmp_path / "routing.toml") as client:
        assert (await client.get_response("go", session_id="s")).text == "found"


async def test_the_coexistence_example_books_without_a_model(real_embeddings):
    config = Path(__file__).parents[3] / "examples" / "coexistence" / "routing.toml"
    said = ["Could I reserve a table?", "4", "When do you close?", "On Saturday", "Yes"]
    async with RoutePersistingRoutingChatClient.from_config(config) as client:
        replies = [await client.get_response(text, session_id="s") for text in said]
        session = await client.get_session("s")
    assert {(reply.route, len(reply.model_calls)) for reply in replies} == {("booking", 0)}
    assert replies[3].text == "On Saturday, a table for 4. Shall I book it?"
    assert replies[4].text.startswith("Booked.")
    assert session.route is None
