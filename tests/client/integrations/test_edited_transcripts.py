"""A transcript that is edited in place, or trimmed, is never answered from the cache."""

import agent_framework as af
import agents
import pytest
from langchain_core.messages import AIMessage, HumanMessage
from pydantic_ai import messages as pai
from pydantic_ai.direct import model_request

from routing_client.integrations import agent_framework, langchain, openai_agents, pydantic_ai
from routing_client.integrations.openai import async_openai_client
from tests.bots import Bot, client_for


def plain(role, text):
    message = {"role": role, "content": text}
    return message, lambda new: message.update(content=new)


def for_langchain(role, text):
    message = (HumanMessage if role == "user" else AIMessage)(text)
    return message, lambda new: setattr(message, "content", new)


def for_pydantic_ai(role, text):
    part = (pai.UserPromptPart if role == "user" else pai.TextPart)(text)
    message = (pai.ModelRequest if role == "user" else pai.ModelResponse)([part])
    return message, lambda new: setattr(part, "content", new)


def for_agent_framework(role, text):
    message = af.Message(role, [text])
    return message, lambda new: setattr(message.contents[0], "text", new)


FRAMEWORKS = {
    "openai": (
        plain,
        lambda c, m: async_openai_client(c, "s").chat.completions.create(model="auto", messages=m),
    ),
    "agents": (
        plain,
        lambda c, m: agents.Runner.run(
            agents.Agent("a", model=openai_agents.RoutingModel(c, "s")), m
        ),
    ),
    "langchain": (for_langchain, lambda c, m: langchain.RoutingChatModel(c).ainvoke(m)),
    "pydantic-ai": (for_pydantic_ai, lambda c, m: model_request(pydantic_ai.RoutingModel(c), m)),
    "agent-framework": (
        for_agent_framework,
        lambda c, m: agent_framework.RoutingChatClient(c).get_response(m),
    ),
}


@pytest.mark.parametrize("name", FRAMEWORKS)
async def test_each_edit_reaches_the_model(name):
    build, call = FRAMEWORKS[name]
    client, said = client_for({"a": (bot := Bot())}), list("abcdefg")
    messages, edits = zip(
        *(build(("user", "assistant")[n % 2], t) for n, t in enumerate(said)), strict=True
    )
    await call(client, list(messages))
    for position in reversed(range(len(said))):
        said[position] += "!"
        edits[position](said[position])
        await call(client, list(messages))
        assert bot.last_texts == said
    await call(client, [*messages[:2], *messages[4:]])
    assert bot.last_texts == [*said[:2], *said[4:]]
