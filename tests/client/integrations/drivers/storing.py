"""One way to run an agent of either framework that can keep its history in our log."""

import json
import os
from dataclasses import dataclass
from typing import Any

os.environ["AGENT_FRAMEWORK_USER_AGENT_DISABLED"] = "true"

import agent_framework as af
import agents
from agent_framework.exceptions import ChatClientException, ChatClientInvalidRequestException

from routing_client.integrations.agent_framework import RoutingChatClient, RoutingHistoryProvider
from routing_client.integrations.openai_agents import RoutingModel, RoutingSession
from tests.client.integrations.drivers.routes import PNG, PNG_BASE64


@dataclass
class Outcome:
    text: str
    metadata: dict
    tokens: tuple[int, int, int]
    """Input, cached and output."""
    result: Any
    deltas: list[str]


class AgentFramework:
    error, request_error = ChatClientException, ChatClientInvalidRequestException

    def __init__(self, *, stream=False, our_store=True):
        self.stream, self.our_store = stream, our_store
        self._saved = {}

    async def run(self, client, input, session_id="s", *, tools=(), output_type=None, **options):
        providers = [RoutingHistoryProvider(client)] if self.our_store else []
        agent = af.Agent(
            RoutingChatClient(client), "Be brief.", tools=list(tools), context_providers=providers
        )
        session = af.AgentSession(session_id=session_id)
        if saved := self._saved.get(session_id):
            session = af.AgentSession.from_dict(json.loads(saved))
        options["response_format"] = output_type
        running = agent.run(input, session=session, options=options, stream=self.stream)
        deltas = [update.text async for update in running if update.text] if self.stream else []
        result = await (running.get_final_response() if self.stream else running)
        if not self.our_store:
            self._saved[session_id] = json.dumps(session.to_dict())
        usage = result.usage_details
        tokens = tuple(usage[f"{k}_token_count"] for k in ("input", "cache_read_input", "output"))
        return Outcome(
            result.messages[-1].text, result.additional_properties, tokens, result, deltas
        )

    def value(self, outcome):
        return outcome.result.value

    def picture(self, text):
        return af.Message("user", [text, self.tool_picture()])

    def tool_picture(self):
        return af.Content.from_data(PNG, "image/png")


class OpenAIAgents:
    error, request_error = agents.AgentsException, agents.UserError

    def __init__(self, *, stream=False, our_store=True):
        self.stream, self.our_store = stream, our_store
        self._sessions = {}

    async def run(self, client, input, session_id="s", *, tools=(), output_type=None, **options):
        agent = agents.Agent(
            name="assistant",
            instructions="Be brief.",
            model=RoutingModel(client, session_id),
            tools=[agents.function_tool(tool, strict_mode=False) for tool in tools],
            output_type=output_type,
            model_settings=agents.ModelSettings(**options),
        )
        if not self.our_store and session_id not in self._sessions:
            self._sessions[session_id] = agents.SQLiteSession(session_id)
        session = self._sessions.get(session_id) or RoutingSession(client, session_id)
        return await self.run_agent(agent, input, session=session)

    async def run_agent(self, agent, input, **arguments):
        deltas = []
        if self.stream:
            result = agents.Runner.run_streamed(agent, input, **arguments)
            raw = [e.data async for e in result.stream_events() if e.type == "raw_response_event"]
            deltas = [event.delta for event in raw if event.type == "response.output_text.delta"]
        else:
            result = await agents.Runner.run(agent, input, **arguments)
        usage = result.context_wrapper.usage
        tokens = usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.output_tokens
        metadata = result.raw_responses[-1].output[-1].provider_data
        return Outcome(result.final_output, metadata, tokens, result, deltas)

    def value(self, outcome):
        return outcome.result.final_output

    def picture(self, text):
        image = {"type": "input_image", "image_url": self.tool_picture().image_url}
        return [{"role": "user", "content": [{"type": "input_text", "text": text}, image]}]

    def tool_picture(self):
        return agents.ToolOutputImage(image_url=f"data:image/png;base64,{PNG_BASE64}")


DRIVERS = (AgentFramework, OpenAIAgents)
