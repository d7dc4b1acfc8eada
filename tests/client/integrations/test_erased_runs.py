"""A run whose session is erased under it stores nothing more."""

import agent_framework as af
import agents
import pydantic_ai as pai
import pytest
from langchain_core.exceptions import ModelRefusalError
from pydantic import BaseModel

from routing_client import Message
from routing_client.integrations import agent_framework, langchain, openai_agents, pydantic_ai
from tests.bots import client_for


class City(BaseModel):
    name: str


async def erasing_client(answer, *, comes_back=False):
    async def erase_and_answer(messages):
        if "zebrafever" in messages[-1].text:
            assert await client.delete_session("s")
            if comes_back:
                await client.update_session("s", title="Another")
        return answer

    client = client_for({"a": erase_and_answer})
    await client.update_session("s", metadata={"user": "ada"})
    return client


def with_agents(client, text, **settings):
    agent = agents.Agent("a", model=openai_agents.RoutingModel(client, "s"), **settings)
    return agents.Runner.run(agent, text, session=openai_agents.RoutingSession(client, "s"))


def with_agent_framework(client, text):
    history = agent_framework.RoutingHistoryProvider(client)
    agent = af.Agent(agent_framework.RoutingChatClient(client), context_providers=[history])
    return agent.run(text, session=af.AgentSession(session_id="s"))


STRUCTURED = {
    "agents": lambda c, text: with_agents(c, text, output_type=City),
    "pydantic-ai": lambda c, text: pai.Agent(
        pydantic_ai.RoutingModel(c, "s"), output_type=City
    ).run(text),
    "langchain": lambda c, text: (
        langchain.RoutingChatModel(c, "s").with_structured_output(City).ainvoke(text)
    ),
}


@pytest.mark.parametrize("comes_back", [False, True])
@pytest.mark.parametrize("name", STRUCTURED)
async def test_a_dropped_refusal_is_not_noted(name, comes_back):
    refusal = Message.assistant("Not about zebrafever.", refused=True)
    client = await erasing_client(refusal, comes_back=comes_back)
    with pytest.raises((agents.AgentsException, pai.UnexpectedModelBehavior, ModelRefusalError)):
        await STRUCTURED[name](client, "zebrafever")
    exports = [await client.export_session(each.id) for each in await client.list_sessions()]
    assert len(exports) == comes_back
    assert "zebrafever" not in repr(exports)


@pytest.mark.parametrize("run", [with_agents, with_agent_framework])
async def test_the_runs_messages_are_not_stored_but_the_next_runs_are(run):
    client = await erasing_client("Yes.")
    await run(client, "zebrafever")
    assert await client.list_sessions() == []
    await run(client, "Hello")
    assert [message.text for message in await client.get_messages("s")] == ["Hello", "Yes."]
