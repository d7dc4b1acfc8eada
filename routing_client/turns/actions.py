"""Saving what an adapter's own actions do, such as those of a scripted dialog."""

from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any

from routing_client.turns.base_writer import Writer
from routing_client.turns.hooks import HookRunner
from routing_client.turns.time_limits import RunningWork
from routing_history.messages import Message, Origin


@dataclass(frozen=True, slots=True)
class ActionLog:
    """Like a tool's, an action's call is saved before it runs, and its result as it ends."""

    writer: Writer
    hooks: HookRunner | None
    running: RunningWork

    async def record(self, speaker: Origin, messages: list[Message]) -> None:
        if self.hooks:
            messages = await self.hooks.on_tool_results(messages, speaker.route)
        private = {"private": True, "origin": speaker}
        await self.writer.save_action([message.model_copy(update=private) for message in messages])

    async def finish_later(self, work: Coroutine[Any, Any, None]) -> None:
        self.running.start(work)
        await self.writer.give_up_session()
