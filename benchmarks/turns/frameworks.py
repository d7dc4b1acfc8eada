"""Each framework on our client, and on a model that does nothing. Most keep their own store."""

import json
from functools import partial

from benchmarks.turns import contenders
from benchmarks.turns.contenders import KEY, Ours
from benchmarks.turns.workload import MARK, text


def _client(url, folder):
    return Ours("openai-chat", url, folder).client


class SdkOnOurs(contenders.ChatSdk):
    def __init__(self, url, folder):
        super().__init__(url, folder)
        self.client = _client(url, folder)

    async def seed(self, session, messages):
        from routing_client.integrations.openai import async_openai_client

        await super().seed(session, messages)
        create = async_openai_client(self.client, session).chat.completions.create
        self.create = lambda model, **arguments: create(model="auto", **arguments)


class SdkOnNothing(contenders.ChatSdk):
    def __init__(self, url, folder):
        import httpx2
        from openai import AsyncOpenAI

        def answer(request):
            message = {"role": "assistant", "content": text(request.content.count(MARK.encode()))}
            return httpx2.Response(
                200,
                text=json.dumps({"choices": [{"message": message}]}),
                headers={"content-type": "application/json"},
            )

        super().__init__(url, folder)
        http = httpx2.AsyncClient(transport=httpx2.MockTransport(answer))
        self.create = AsyncOpenAI(
            base_url=url, api_key=KEY, http_client=http
        ).chat.completions.create


class PydanticOnOurs(contenders.PydanticAI):
    def __init__(self, url, folder):
        from pydantic_ai import Agent

        from routing_client.integrations.pydantic_ai import RoutingModel

        self.agent, self.sessions = Agent(RoutingModel(_client(url, folder))), {}


class PydanticOnNothing(contenders.PydanticAI):
    def __init__(self, url, folder):
        from pydantic_ai import Agent, ModelResponse, TextPart
        from pydantic_ai.models.test import TestModel

        class Nothing(TestModel):
            async def request(self, messages, *settings):
                return ModelResponse([TextPart(text(len(messages)))])

        self.agent, self.sessions = Agent(Nothing()), {}


class AgentsOnOurs(contenders.OpenAIAgents):
    def __init__(self, url, folder):
        super().__init__(url, folder)
        self.client = _client(url, folder)

    async def seed(self, session, messages):
        from routing_client.integrations.openai_agents import RoutingModel

        await super().seed(session, messages)
        self.agent.model = RoutingModel(self.client, session)


class AgentsOnOurSession(AgentsOnOurs):
    def __init__(self, url, folder):
        from routing_client.integrations.openai_agents import RoutingSession

        super().__init__(url, folder)
        self.open = partial(RoutingSession, self.client)


class AgentsOnNothing(contenders.OpenAIAgents):
    def __init__(self, url, folder):
        import agents
        from openai.types.responses import ResponseOutputMessage

        class Nothing(agents.Model):
            stream_response = None

            async def get_response(self, system_instructions, input, *given, **named):
                content = [{"type": "output_text", "text": text(len(input)), "annotations": []}]
                fields = {"id": "m", "type": "message", "role": "assistant", "status": "completed"}
                said = ResponseOutputMessage(content=content, **fields)
                return agents.ModelResponse([said], agents.Usage(), None)

        super().__init__(url, folder)
        self.agent.model = Nothing()


class LangGraphOnOurs(contenders.LangGraph):
    def model(self, url, folder):
        from routing_client.integrations.langchain import RoutingChatModel

        return RoutingChatModel(_client(url, folder))


class LangGraphOnNothing(contenders.LangGraph):
    def model(self, url, folder):
        from langchain_core.language_models import BaseChatModel
        from langchain_core.messages import AIMessage
        from langchain_core.outputs import ChatGeneration, ChatResult

        class Nothing(BaseChatModel):
            _llm_type = property(lambda self: "nothing")

            def _generate(self, messages, *given, **named):
                return ChatResult(
                    generations=[ChatGeneration(message=AIMessage(text(len(messages))))]
                )

        return Nothing()


class FrameworkOnOurs(contenders.AgentFramework):
    def model(self, url, folder):
        from routing_client.integrations.agent_framework import RoutingChatClient

        return RoutingChatClient(_client(url, folder))


class FrameworkOnNothing(contenders.AgentFramework):
    def model(self, url, folder):
        import agent_framework as af

        class Nothing(af.FunctionInvocationLayer, af.BaseChatClient):
            async def _inner_get_response(self, *, messages, **named):
                return af.ChatResponse(messages=[af.Message("assistant", [text(len(messages))])])

        return Nothing()


# For each framework: on its own OpenAI client, on ours, and on nothing.
FRAMEWORKS = {
    "openai SDK": (contenders.ChatSdk, SdkOnOurs, SdkOnNothing),
    "Pydantic AI": (contenders.PydanticAI, PydanticOnOurs, PydanticOnNothing),
    "OpenAI Agents": (contenders.OpenAIAgents, AgentsOnOurs, AgentsOnNothing),
    "OpenAI Agents, our session": (contenders.OpenAIAgents, AgentsOnOurSession, AgentsOnNothing),
    "LangGraph": (contenders.LangGraph, LangGraphOnOurs, LangGraphOnNothing),
    "Agent Framework": (contenders.AgentFramework, FrameworkOnOurs, FrameworkOnNothing),
}
VARIANTS = {
    (name, side): build for name, builds in FRAMEWORKS.items() for side, build in enumerate(builds)
}
