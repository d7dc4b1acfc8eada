import base64

from langchain.agents import create_agent
from langchain_core.exceptions import IncompleteStreamError, ModelRateLimitError
from langchain_core.messages import AIMessageChunk, HumanMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from routing_client.integrations.langchain import RoutingChatModel
from tests.client.integrations.drivers.base import INSTRUCTIONS, Answer, Driver


class LangChainDriver(Driver):
    rate_limit_error = ModelRateLimitError
    cut_stream_error = IncompleteStreamError
    history_link = {"previous_response_id": "resp_1"}  # noqa: RUF012

    async def say_async(self, text, **extras):
        async with AsyncSqliteSaver.from_conn_string(str(self.file)) as saver:
            agent, arguments = self._run(saver, text, **extras)
            return _answer([event async for event in agent.astream(**arguments)])

    def say_blocking(self, text, **extras):
        with SqliteSaver.from_conn_string(str(self.file)) as saver:
            agent, arguments = self._run(saver, text, **extras)
            return _answer(list(agent.stream(**arguments)))

    def _run(self, saver, text, image=None, output=None, settings=None):
        agent = create_agent(
            RoutingChatModel(self.client, **settings or {}),
            self.tools,
            system_prompt=INSTRUCTIONS,
            response_format=output,
            checkpointer=saver,
        )
        if image:
            encoded = base64.b64encode(image).decode()
            text = [text, {"type": "image", "base64": encoded, "mime_type": "image/png"}]
        return agent, {
            "input": {"messages": [HumanMessage(text)]},
            "config": {"configurable": {"thread_id": self.session_id}},
            "stream_mode": ["values", "messages"] if self.stream else ["values"],
        }


def _answer(events):
    state = [payload for mode, payload in events if mode == "values"][-1]
    chunks = [payload[0] for mode, payload in events if mode == "messages"]
    pieces = [chunk.text for chunk in chunks if isinstance(chunk, AIMessageChunk) and chunk.text]
    message = state["messages"][-1]
    usage = message.usage_metadata
    cached = usage["input_token_details"]["cache_read"]
    tokens = usage["input_tokens"], cached, usage["output_tokens"]
    value = state.get("structured_response")
    return Answer(message.text, message.response_metadata, tokens, value, pieces)
