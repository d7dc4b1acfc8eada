"""Calls to `dispatch` that keep LangChain's promises, about errors and about forced tools."""

from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import Any

from langchain_core import exceptions

from routing_client.client import RoutePersistingRoutingChatClient
from routing_client.integrations._errors import raised_as
from routing_client.integrations.langchain._errors import model_error
from routing_client.integrations.langchain._messages import write_message
from routing_client.response import ChatResponse, ChatUpdate
from routing_history.messages import Message


async def answer(client: RoutePersistingRoutingChatClient, call: dict[str, Any]) -> ChatResponse:
    with raised_as(model_error):
        reply = await client.dispatch(**call)
        if _forces_tool(call) and reply.finish_reason == "stop":
            return await _insist(client, call, reply)
        return reply


async def updates(
    client: RoutePersistingRoutingChatClient, call: dict[str, Any]
) -> AsyncGenerator[ChatUpdate, None]:
    if _forces_tool(call):  # Calls arrive whole, and an answer without one must not be shown.
        reply = await answer(client, call)
        yield ChatUpdate(reply.text, reply.messages[-1].reasoning)
        yield ChatUpdate(response=reply)
        return
    with raised_as(model_error):
        async with client.dispatch_streaming(**call) as stream:
            async for update in stream:
                if update.tool_call is None:
                    yield update


def _forces_tool(call: dict[str, Any]) -> bool:
    return bool(call["tools"]) and call["options"].tool_choice not in (None, "auto", "none")


async def _insist(
    client: RoutePersistingRoutingChatClient, call: dict[str, Any], reply: ChatResponse
) -> ChatResponse:
    """Remind a model that cannot be forced. Given no call, an agent would ask again without end."""
    if reply.route is not None and not reply.messages[-1].refused:
        choice = call["options"].tool_choice
        tool = "one of the tools" if choice == "required" else f"the tool {choice}"
        reminder = Message.system(f"Give your answer by calling {tool}, and not as text.")
        messages = [*call["messages"], *reply.messages, reminder]
        again: dict[str, Any] = {"messages": messages, "route": reply.route}
        second = await client.dispatch(**call | again)
        if second.finish_reason != "stop":
            return replace(second, decision=reply.decision, usage=reply.usage + second.usage)
        reply = second
    raise exceptions.ModelRefusalError(
        f"A tool call was required, but the answer was: {reply.text}",
        raw_message=write_message(reply),
    )
