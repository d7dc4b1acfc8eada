"""A cascade behind each framework, which holds the transcript and runs the tools."""

import pytest
from pydantic_ai import ModelRetry

from routing_client import Cascade, Message, ToolCallPart
from tests.bots import Bot, client_for
from tests.client.integrations.drivers.langchain import LangChainDriver
from tests.client.integrations.drivers.openai_sdk import OpenAIDriver
from tests.client.integrations.drivers.pydantic_ai import PydanticAIDriver
from tests.client.integrations.drivers.storing import DRIVERS

HOLDING = (OpenAIDriver, PydanticAIDriver, LangChainDriver)
CASES = [(kind, False) for kind in (*HOLDING, *DRIVERS)] + [(kind, True) for kind in DRIVERS]


@pytest.fixture(params=CASES, ids=lambda case: case[0].__name__ + "-our-store" * case[1])
def framework(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def chat_with(request, framework, tmp_path):
    """Gives a function from a question to the answer's text, its pieces and its metadata."""
    (kind, our_store), stream = framework, request.param

    def start(cheap, strong, tools=(), check=None):
        cascade = Cascade(["cheap", "strong"], check=check)
        client = client_for({"thrifty": cascade, "cheap": cheap, "strong": strong})
        if kind in HOLDING:
            driver = kind(client, "s", tmp_path, stream=stream, tools=tools)
        else:
            driver = kind(stream=stream, our_store=our_store)

        async def say(text):
            if kind in HOLDING:
                answer = await driver.say(text)
                whole, pieces, routing = answer.text, answer.pieces, answer.routing
            else:
                outcome = await driver.run(client, text, tools=tools)
                whole, pieces, routing = outcome.text, outcome.deltas, outcome.metadata
            assert "".join(pieces) == (whole if stream else "")
            return whole, [each["cause"] for each in routing["escalations"]]

        return say

    return start


def call(number, tool, arguments):
    return Message.assistant(ToolCallPart(id=f"call{number}", name=tool, raw_arguments=arguments))


def tools_for(kind, asked):
    def find(order: int) -> str:
        """Find an order."""
        asked.append(order)
        if order == 7:
            return "Shipped."
        if kind is OpenAIDriver:  # The SDK runs no tools, so the words are the program's own.
            return "LookupError: no such order"
        raise (ModelRetry if kind is PydanticAIDriver else LookupError)("No such order.")

    def track(order: int) -> str:
        """Track an order."""
        return find(order)

    return [find, track]


def failing(kind, number):
    """LangChain reports bad arguments to the model, but lets a tool's exception end the run."""
    return f'{{"order": "#{number}"}}' if kind is LangChainDriver else f'{{"order": {number}}}'


async def test_a_rejected_answer_is_never_shown_and_the_next_turn_starts_again(chat_with):
    cheap, strong = Bot("No idea.", "Oslo."), Bot("Paris.")
    say = chat_with(cheap, strong, check=lambda event: event.message.text != "No idea.")

    assert await say("France?") == ("Paris.", ["check"])
    assert await say("Norway?") == ("Oslo.", [])
    assert cheap.last_texts[-3:] == ["France?", "Paris.", "Norway?"]


async def test_two_failed_rounds_pass_the_turn_on(chat_with, framework):
    kind, asked = framework[0], []
    cheap = Bot(call(1, "find", failing(kind, 1)), call(2, "track", failing(kind, 2)), "Welcome.")
    strong = Bot(call(3, "find", '{"order": 7}'), "It has shipped.")
    say = chat_with(cheap, strong, tools_for(kind, asked))

    assert (await say("My order?"))[0] == "It has shipped."
    assert asked == ([7] if kind is LangChainDriver else [1, 2, 7])
    assert await say("Thanks.") == ("Welcome.", [])


async def test_a_repeated_failed_call_does_not_run(chat_with, framework):
    kind, asked = framework[0], []
    cheap = Bot(*(call(number, "find", failing(kind, 1)) for number in (1, 2)))
    say = chat_with(cheap, Bot("Which order?"), tools_for(kind, asked))

    assert await say("My order?") == ("Which order?", ["repeated_call"])
    assert asked == ([] if kind is LangChainDriver else [1])
