"""Each contender, used as its own documentation shows. All start with the same history.

`seed` stores a history without warming any cache, `turn` gives the reply's text, and `stream`
yields its pieces.
"""

import json
import sqlite3
from collections import defaultdict
from functools import partial

from benchmarks.turns.workload import MODEL, text

KEY = "bench-key"


class Ours:
    def __init__(self, prefix, url, folder, history=None):
        from routing_adapters.registry import resolve_adapter
        from routing_client import RoutePersistingRoutingChatClient

        base_url = url if prefix == "anthropic" else f"{url}/v1"
        routes = {"main": resolve_adapter(f"{prefix}:{MODEL}", base_url=base_url, api_key=KEY)}
        history = history or f"sqlite:///{folder}/history.db"
        self.open = partial(RoutePersistingRoutingChatClient, routes, history=history)
        self.client = self.open()

    async def seed(self, session, messages):
        await self.open().add_messages(session, messages)

    async def turn(self, session, said):
        return (await self.client.get_response(said, session_id=session)).text

    async def stream(self, session, said):
        async for update in self.client.get_streaming_response(said, session_id=session):
            yield update.text

    async def close(self):
        await self.client.aclose()


class Floor:
    """A POST of ready bytes, and one bare commit that is as durable as ours."""

    def __init__(self, url, folder):
        import httpx2

        self.http, self.url = (
            httpx2.AsyncClient(limits=httpx2.Limits()),
            f"{url}/v1/chat/completions",
        )
        self.db = sqlite3.connect(folder / "floor.db")
        self.db.executescript(
            "pragma journal_mode=wal; pragma synchronous=full; create table log (session, body)"
        )
        self.bodies = {}

    async def seed(self, session, messages):
        more = [{"role": "user", "content": text(n)} for n in range(3)]
        self.bodies[session] = [json.dumps(messages + more[:n]).encode() for n in (3, 1)]

    async def turn(self, session, said):
        response = await self.http.post(self.url, content=self.bodies[session].pop())
        reply = response.json()["choices"][0]["message"]["content"]
        with self.db:
            self.db.executemany(
                "insert into log values (?, ?)", [(session, said), (session, reply)]
            )
        return reply

    async def stream(self, session, said):
        async with self.http.stream("POST", self.url, content=said) as response:
            async for line in response.aiter_lines():
                if line.startswith("data: {"):
                    yield json.loads(line[6:])["choices"][0]["delta"].get("content")


class ChatSdk:
    def __init__(self, url, folder):
        from openai import AsyncOpenAI

        self.sdk = AsyncOpenAI(base_url=f"{url}/v1", api_key=KEY)
        self.create, self.sessions = self.sdk.chat.completions.create, defaultdict(list)

    async def seed(self, session, messages):
        self.sessions[session] = messages

    async def turn(self, session, said):
        messages = self.sessions[session]
        messages.append({"role": "user", "content": said})
        reply = (await self.create(model=MODEL, messages=messages)).choices[0].message.content
        messages.append({"role": "assistant", "content": reply})
        return reply

    async def stream(self, session, said):
        messages = [{"role": "user", "content": said}]
        async for chunk in await self.create(model=MODEL, messages=messages, stream=True):
            yield chunk.choices[0].delta.content


class ResponsesSdk(ChatSdk):
    async def stream(self, session, said):
        events = await self.sdk.responses.create(model=MODEL, input=said, store=False, stream=True)
        async for event in events:
            if event.type == "response.output_text.delta":
                yield event.delta


class AnthropicSdk:
    def __init__(self, url, folder):
        from anthropic import AsyncAnthropic

        self.create = AsyncAnthropic(base_url=url, api_key=KEY).messages.create

    async def stream(self, session, said):
        messages = [{"role": "user", "content": said}]
        async for event in await self.create(
            model=MODEL, messages=messages, max_tokens=9, stream=True
        ):
            if event.type == "content_block_delta":
                yield event.delta.text


class LiteLLMRouter(ChatSdk):
    def __init__(self, url, folder):
        from litellm import Router

        params = {"model": f"openai/{MODEL}", "api_base": f"{url}/v1", "api_key": KEY}
        router = Router([{"model_name": MODEL, "litellm_params": params}])
        self.create, self.sessions = router.acompletion, defaultdict(list)


class PydanticAI:
    def __init__(self, url, folder):
        from pydantic_ai import Agent
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        provider = OpenAIProvider(base_url=f"{url}/v1", api_key=KEY)
        self.agent, self.sessions = Agent(OpenAIChatModel(MODEL, provider=provider)), {}

    async def seed(self, session, messages):
        from pydantic_ai import messages as m

        self.sessions[session] = _convert(
            messages,
            user=lambda said: m.ModelRequest([m.UserPromptPart(said)]),
            assistant=lambda said: m.ModelResponse([m.TextPart(said)]),
            call=lambda id, arguments: m.ModelResponse([m.ToolCallPart("lookup", arguments, id)]),
            result=lambda id, said: m.ModelRequest([m.ToolReturnPart("lookup", said, id)]),
        )

    async def turn(self, session, said):
        result = await self.agent.run(said, message_history=self.sessions.get(session))
        self.sessions[session] = result.all_messages()
        return result.output

    async def stream(self, session, said):
        async with self.agent.run_stream(said) as result:
            async for piece in result.stream_text(delta=True, debounce_by=None):
                yield piece


class OpenAIAgents:
    def __init__(self, url, folder):
        import agents
        from openai import AsyncOpenAI

        sdk = AsyncOpenAI(base_url=f"{url}/v1", api_key=KEY)
        self.agent = agents.Agent("bench", model=agents.OpenAIChatCompletionsModel(MODEL, sdk))
        self.runner, self.sessions = agents.Runner, {}
        self.open = partial(agents.SQLiteSession, db_path=folder / "sessions.db")

    def session(self, name):
        if name not in self.sessions:
            self.sessions[name] = self.open(name)
        return self.sessions[name]

    async def seed(self, session, messages):
        items = _convert(
            messages,
            user=lambda said: {"role": "user", "content": said},
            assistant=lambda said: {"role": "assistant", "content": said},
            call=lambda id, arguments: {
                "type": "function_call",
                "call_id": id,
                "name": "lookup",
                "arguments": arguments,
            },
            result=lambda id, said: {"type": "function_call_output", "call_id": id, "output": said},
        )
        await self.session(session).add_items(items)

    async def turn(self, session, said):
        return (await self.runner.run(self.agent, said, session=self.session(session))).final_output

    async def stream(self, session, said):
        result = self.runner.run_streamed(self.agent, said, session=self.session(session))
        async for event in result.stream_events():
            if event.type == "raw_response_event" and event.data.type.endswith("output_text.delta"):
                yield event.data.delta

    async def close(self):
        for session in self.sessions.values():
            session.close()


class LangGraph:
    def __init__(self, url, folder):
        import aiosqlite
        from langchain.agents import create_agent
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

        self.db = aiosqlite.connect(folder / "checkpoints.db")
        self.graph = create_agent(self.model(url, folder), checkpointer=AsyncSqliteSaver(self.db))

    def model(self, url, folder):
        from langchain_openai import ChatOpenAI

        return ChatOpenAI(model=MODEL, base_url=f"{url}/v1", api_key=KEY)

    async def seed(self, session, messages):
        await self.graph.aupdate_state(_thread(session), {"messages": messages}, as_node="model")

    async def turn(self, session, said):
        return (await self.graph.ainvoke({"messages": [said]}, _thread(session)))["messages"][
            -1
        ].text

    async def stream(self, session, said):
        chunks = self.graph.astream({"messages": [said]}, _thread(session), stream_mode="messages")
        async for chunk, _ in chunks:
            yield chunk.text

    async def close(self):
        await self.db.close()


class AgentFramework:
    def __init__(self, url, folder):
        from agent_framework import Agent, AgentSession, FileHistoryProvider

        model = self.model(url, folder)
        self.history = FileHistoryProvider(folder)
        self.agent, self.session = Agent(model, context_providers=[self.history]), AgentSession

    def model(self, url, folder):
        from agent_framework.openai import OpenAIChatCompletionClient

        return OpenAIChatCompletionClient(model=MODEL, base_url=f"{url}/v1", api_key=KEY)

    async def seed(self, session, messages):
        from agent_framework import Content, Message

        converted = _convert(
            messages,
            user=lambda said: Message("user", [said]),
            assistant=lambda said: Message("assistant", [said]),
            call=lambda id, arguments: Message(
                "assistant", [Content.from_function_call(id, "lookup", arguments=arguments)]
            ),
            result=lambda id, said: Message(
                "tool", [Content.from_function_result(id, result=said)]
            ),
        )
        await self.history.save_messages(session, converted)

    async def turn(self, session, said):
        return (await self.agent.run(said, session=self.session(session_id=session))).text

    async def stream(self, session, said):
        async for update in self.agent.run(
            said, session=self.session(session_id=session), stream=True
        ):
            yield update.text


def _thread(session):
    return {"configurable": {"thread_id": session}}


def _convert(messages, *, user, assistant, call, result):
    def convert(message):
        if calls := message.get("tool_calls"):
            return call(calls[0]["id"], calls[0]["function"]["arguments"])
        if message["role"] == "tool":
            return result(message["tool_call_id"], message["content"])
        return (user if message["role"] == "user" else assistant)(message["content"])

    return list(map(convert, messages))


FLOOR = "Durable floor"
OURS = {
    "routing-client, Chat Completions": partial(Ours, "openai-chat"),
    "routing-client, Responses": partial(Ours, "openai"),
    "routing-client, Anthropic": partial(Ours, "anthropic"),
    "routing-client, Gemini": partial(Ours, "gemini"),
}
SDKS = {
    "openai SDK, Chat Completions": ChatSdk,
    "openai SDK, Responses": ResponsesSdk,
    "anthropic SDK": AnthropicSdk,
}
LIST_PEERS = {"LiteLLM Router": LiteLLMRouter, "Pydantic AI": PydanticAI}
SQLITE_PEERS = {"OpenAI Agents": OpenAIAgents, "LangGraph": LangGraph}
STORING_PEERS = SQLITE_PEERS | {"Agent Framework": AgentFramework}
CONTENDERS = {FLOOR: Floor} | OURS | SDKS | LIST_PEERS | STORING_PEERS
