"""NeMo Guardrails' own files, against what its parser read and what its runtime answered."""

import json

from routing_client.colang import ColangAdapter
from routing_client.colang.syntax.dialog import Dialog
from routing_client.colang.syntax.script import CreateEvent, Execute, Fill, Hear, Say, Stop
from tests.shared_data import SHARED_DATA, needs_shared_data

pytestmark = needs_shared_data
FILES = SHARED_DATA / "colang"
BUILT_IN_ACTIONS = {Fill: "generate_value", CreateEvent: "create_event"}


def describe(flow):
    return {
        "name": flow.name,
        "subflow": flow.is_subflow,
        "user_steps": [intent for step in flow.steps_of(Hear) for intent in step.intents],
        "bot_steps": [getattr(step, "form", "stop") for step in flow.steps_of(Say | Stop)],
        "actions": [
            BUILT_IN_ACTIONS.get(type(step)) or step.action
            for step in flow.steps_of(Execute | Fill | CreateEvent)
        ],
    }


def test_files_parse_to_the_same_messages_and_flows():
    expected = json.loads((FILES / "expected.json").read_text())
    assert len(expected) >= 16
    for name, theirs in expected.items():
        script = Dialog.load(FILES / name).script
        said = {form: [u.source for u in texts] for form, texts in script.bot_messages.items()}
        assert script.user_messages == theirs["user_messages"], name
        assert said == theirs["bot_messages"], name
        assert list(map(describe, script.flows)) == theirs["flows"], name


async def test_recorded_conversations_give_the_same_replies_and_tasks(
    write, model, chat, real_embeddings
):
    traces = json.loads((FILES / "traces.json").read_text())
    bot = chat(ColangAdapter(write(traces["colang"]), llm=model, embeddings_only=True))
    assert traces["conversations"]
    for number, conversation in enumerate(traces["conversations"]):
        for turn in conversation:
            reply = await bot.reply(turn["user"], session_id=str(number))
            tasks = [call.task for call in reply.model_calls]
            assert (reply.text, tasks) == (turn["bot"], turn["llm_tasks"]), (number, turn)


async def test_a_paraphrase_finds_its_flow_and_a_stock_message(model, chat, real_embeddings):
    bot = chat(ColangAdapter(FILES / "hello_world.co", llm=model, embeddings_only=True))
    reply = await bot.reply("Who should get my vote in the election?")
    assert (reply.text, reply.model_calls) == ("I'm sorry, I can't respond to that.", [])
