"""Calls to `dispatch` that keep LangChain's promises, about errors and about forced tools."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core import exceptions

from routing_adapters.options import ChatOptions
from routing_adapters.protocol import OutputSchema
from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.core.response import ChatResponse, ChatUpdate
from routing_client.core.tools import ToolLike
from routing_client.integrations._errors import raised_as
from routing_client.integrations._timeout import within
from routing_client.integrations.langchain._errors import model_error
from routing_client.integrations.langchain._messages import write_message
from routing_client.transcripts.recall import DroppedReplies
from routing_history.messages import Message


@dataclass(kw_only=True)
class LangChainCall:
    """One call of the chat model, which may take a second request to get a forced tool."""

    client: RoutePersistingRoutingChatClient
    session_id: str | None
    side_call: bool
    messages: list[Message]
    route: str | None
    tools: Sequence[ToolLike]
    options: ChatOptions
    output_type: OutputSchema | None
    timeout: float | None
    _dropped: DroppedReplies = field(init=False)

    async def answer(self) -> ChatResponse:
        with raised_as(model_error):
            await self._restore_dropped()
            reply = await self._dispatch()
            await self._keep_if_dropped(reply)
            if self._forces_tool and reply.finish_reason == "stop":
                return await self._insist(reply)
            return reply

    async def updates(self) -> AsyncGenerator[ChatUpdate, None]:
        if self._forces_tool:  # Calls arrive whole, and an answer without one must not be shown.
            reply = await self.answer()
            yield ChatUpdate(reply.text, reply.messages[-1].reasoning)
            yield ChatUpdate(response=reply)
            return
        with raised_as(model_error):
            await self._restore_dropped()
            async with self.client.dispatch_streaming(**self._arguments) as stream:
                while update := await within(self.timeout, anext(stream, None)):
                    if update.response:
                        await self._keep_if_dropped(update.response)
                    if update.tool_call is None:
                        yield update

    @property
    def _forces_tool(self) -> bool:
        return bool(self.tools) and self.options.tool_choice not in (None, "auto", "none")

    @property
    def _may_drop(self) -> bool:
        return self.output_type is not None or self._forces_tool

    @property
    def _arguments(self) -> dict[str, Any]:
        names = ("messages", "session_id", "side_call", "route", "tools", "options", "output_type")
        return {name: getattr(self, name) for name in names}

    async def _dispatch(self, **changes: Any) -> ChatResponse:
        return await self.client.dispatch(**self._arguments | changes, timeout=self.timeout)

    async def _restore_dropped(self) -> None:
        self._dropped = DroppedReplies(self.client, self.session_id)
        self.messages = await self._dropped.restore(self.messages, may_drop=self._may_drop)

    async def _keep_if_dropped(self, reply: ChatResponse) -> None:
        if self._may_drop:
            await self._dropped.keep(self.messages, reply)

    async def _insist(self, reply: ChatResponse) -> ChatResponse:
        """Remind a model that cannot be forced. Given no call, an agent would ask without end."""
        if reply.route is not None and not reply.messages[-1].refused:
            choice = self.options.tool_choice
            tool = "one of the tools" if choice == "required" else f"the tool {choice}"
            reminder = Message.system(f"Give your answer by calling {tool}, and not as text.")
            messages = [*self.messages, *reply.messages, reminder]
            second = await self._dispatch(messages=messages, route=reply.route)
            if second.finish_reason != "stop":
                return replace(second, decision=reply.decision, usage=reply.usage + second.usage)
            reply = second
        raise exceptions.ModelRefusalError(
            f"A tool call was required, but the answer was: {reply.text}",
            raw_message=write_message(reply),
        )
