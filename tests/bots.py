"""Small routes for tests that are not about a provider."""

import asyncio
import json

from routing_client import (
    Completion,
    FunctionAdapter,
    Message,
    RetryPolicy,
    RoutePersistingRoutingChatClient,
    ToolCallPart,
)

NO_WAIT = RetryPolicy(initial_delay=0, max_delay=0)


def client_for(routes, **settings):
    """A client that retries without waiting. A plain function stands for its adapter."""
    adapters = {name: FunctionAdapter(r) if callable(r) else r for name, r in routes.items()}
    return RoutePersistingRoutingChatClient(adapters, **{"retry": NO_WAIT} | settings)


class Bot:
    """Gives its answers in turn, repeats the last, and keeps what it was sent."""

    def __init__(self, *answers):
        self.answers = list(answers or ["ok"])
        self.seen = []

    async def __call__(self, messages):
        self.seen.append(messages)
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        if isinstance(answer, Exception):
            raise answer
        return answer

    @property
    def last_texts(self):
        return texts(self.seen[-1])


class SlowToLoad:
    """Like an SDK or a local model, it loads on its first call unless it was prepared."""

    def __init__(self, *answers, failure=None):
        self.bot, self.failure = Bot(*answers), failure
        self.loaded = False

    async def prepare(self):
        if not self.loaded:
            await asyncio.sleep(0.6)
        if self.failure:
            raise self.failure
        self.loaded = True

    async def complete(self, request):
        await self.prepare()
        return Completion(Message.assistant(await self.bot(request.messages)))


def texts(messages):
    return [message.text for message in messages]


def calling(*calls):
    """An assistant message with these (name, arguments) calls."""
    return Message.assistant(
        *(
            ToolCallPart(id=f"call{n}", name=name, raw_arguments=json.dumps(arguments))
            for n, (name, arguments) in enumerate(calls)
        )
    )


async def answer(client, input, *, stream, session_id="s", **arguments):
    """The reply to a turn, streamed or not."""
    if not stream:
        return await client.get_response(input, session_id=session_id, **arguments)
    updates = client.get_streaming_response(input, session_id=session_id, **arguments)
    return [update async for update in updates][-1].response
