import asyncio
from dataclasses import dataclass, field

INSTRUCTIONS = "Be brief."


@dataclass
class Answer:
    text: str
    routing: dict
    usage: tuple
    """The last model call's input, cached and output tokens."""
    value: object = None
    pieces: list = field(default_factory=list)


class Driver:
    def __init__(self, client, session_id, folder, *, stream=False, sync=False, tools=()):
        self.client, self.session_id, self.stream, self.sync = client, session_id, stream, sync
        self.tools = list(tools)
        self.file = folder / f"{session_id}.history"

    async def say(self, text, **extras):
        """`extras` are `image` (PNG bytes), `output` (a model class) and `settings`."""
        if self.sync:
            return await asyncio.to_thread(self.say_blocking, text, **extras)
        return await self.say_async(text, **extras)
