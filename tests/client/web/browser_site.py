"""The web chat on loopback, mounted under a prefix, with models that a test speaks for."""

import asyncio
from contextlib import asynccontextmanager, contextmanager

from starlette.applications import Starlette
from starlette.responses import HTMLResponse
from starlette.routing import Mount

from routing_client import Budget, Completion, Delta, Message, Price, RetryPolicy, Tool, Usage
from routing_client.web import create_app
from tests.bots import client_for
from tests.client.gateway.conftest import running

BUDGET = 1_000_000


class Actor:
    """Streams what it is handed from any thread: text or a `Delta`, then the end or an error."""

    price = Price(input=2, output=10)

    def __init__(self, model, loop):
        self.model, self.loop = model, loop
        self.pieces, self.seen = asyncio.Queue(), []

    def say(self, *pieces):
        for piece in pieces:
            self.loop().call_soon_threadsafe(self.pieces.put_nowait, piece)

    def answer(self, text, *parts, **ending):
        ending.setdefault("usage", Usage(input_tokens=1200, output_tokens=300))
        self.say(text, (parts, ending))

    def start_over(self):
        self.answer("")  # For a turn that a test has left running.
        self.pieces, self.seen = asyncio.Queue(), []

    async def complete(self, request):
        return [event async for event in self.stream(request)][-1]

    async def stream(self, request):
        self.seen.append(request.messages)
        pieces, said = self.pieces, ""
        while isinstance(piece := await pieces.get(), str | Delta):
            delta = Delta(piece) if isinstance(piece, str) else piece
            said += delta.text
            yield delta
        if isinstance(piece, Exception):
            raise piece
        parts, ending = piece
        yield Completion(Message.assistant(*filter(None, [said]), *parts), **ending)


class Site:
    def __init__(self, folder):
        self.fast = Actor("small-2", lambda: self._loop)
        self.deep = Actor("large-2", lambda: self._loop)
        self.refunded, self._requests, self._is_down = [], set(), False
        self.client = client_for(
            {"fast": self.fast, "deep": self.deep},
            history=f"sqlite:///{folder}/chats.db",
            retry=RetryPolicy(retries=0, cooldown=0),
            budgets=[Budget(tokens=BUDGET, per="user")],
        )

    @contextmanager
    def serving(self):
        def refund(order: int) -> str:
            """Refund an order."""
            self.refunded.append(order)
            return f"Order {order} is refunded."

        @asynccontextmanager
        async def lifespan(app):
            self._loop = asyncio.get_running_loop()
            async with self.client:
                yield

        self._chat = create_app(
            self.client,
            user=lambda request: request.cookies.get("user"),
            tools=[Tool(refund, needs_approval=True)],
        )
        with running(Starlette(routes=[Mount("/help", self._proxy)], lifespan=lifespan)) as origin:
            self.url = f"{origin}/help/"
            yield self

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def start_over(self):
        self.fast.start_over()
        self.deep.start_over()
        self.refunded.clear()

    @contextmanager
    def outage(self):
        """As a proxy that has lost its server: streams break, and requests get its error page."""
        self._is_down = True
        for request in list(self._requests):
            self._loop.call_soon_threadsafe(request.cancel)
        try:
            yield
        finally:
            self._is_down = False

    async def _proxy(self, scope, receive, send):
        if self._is_down:
            return await HTMLResponse("<h1>Bad Gateway</h1>", 502)(scope, receive, send)
        self._requests.add(request := asyncio.create_task(self._chat(scope, receive, send)))
        request.add_done_callback(self._requests.discard)
        await asyncio.wait([request])
        return None if request.cancelled() else request.result()
