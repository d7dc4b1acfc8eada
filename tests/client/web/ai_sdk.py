"""Runs ai_sdk.mjs against two workers that share one store.

Run it only in a network namespace that has nothing but loopback, as test_ai_sdk.py does.
"""

import asyncio
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from routing_client import (
    AuthenticationError,
    Completion,
    Delta,
    MediaPart,
    Message,
    Passage,
    ReasoningPart,
    StreamCutError,
    Tool,
)
from routing_client.web import create_app
from tests.bots import calling, client_for
from tests.servers import free_port, serving


class Scripted:
    """Does what the last question says."""

    def __init__(self, *, can_fail):
        self.can_fail = can_fail

    async def complete(self, request):
        return [event async for event in self.stream(request)][-1]

    async def stream(self, request):
        asked = next(m.text for m in reversed(request.messages) if m.role == "user")
        has_results = request.messages[-1].role == "tool"
        if asked.startswith("refund") and not has_results:
            yield Completion(calling(("refund", {"order": 1}), ("refund", {"order": 2})))
        elif asked == "look" and not has_results:
            yield Completion(calling(("look", {}), ("look", {"fails": True})))
        elif asked.endswith("ramble"):
            yield Delta("On and on")
            await asyncio.Event().wait()
        elif asked == "break off" and self.can_fail:
            yield Delta("Half")
            raise StreamCutError("The provider's words")
        elif asked == "fail" and self.can_fail:
            raise AuthenticationError("The provider's words")
        elif asked == "think":
            yield Delta(reasoning="Hmm")
            yield Delta("Yes")
            yield Completion(Message.assistant(ReasoningPart(text="Hmm"), "Yes"))
        elif asked == "cite":
            yield Delta("See")
            picture = MediaPart(media_type="image/png", data=b"picture")
            found = [Passage(source=s, text="") for s in ("https://example.com/a", "returns.md")]
            yield Completion(Message.assistant("See", picture), sources=found)
        else:
            pieces = ["Done"] if has_results else ["You said ", asked]
            for piece in pieces:
                yield Delta(piece)
            yield Completion(Message.assistant("".join(pieces)))


def look(fails: bool = False) -> dict:
    """Look."""
    if fails:
        raise OSError("The developer's words")
    return {"seen": True}


def refund(order: int) -> str:
    """Refund."""
    return f"Refunded {order}"


def worker():
    routes = {"fast": Scripted(can_fail=True), "deep": Scripted(can_fail=False)}
    client = client_for(routes, history="sqlite:///chats.db")
    return create_app(client, tools=[look, Tool(refund, needs_approval=True)])


def main(programs, home):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    with ExitStack() as stack:
        urls = []
        for _ in range(2):
            command = [sys.executable, "-m", "uvicorn", "--factory", f"{__spec__.name}:worker"]
            command += ["--app-dir", Path.cwd(), "--log-level", "warning"]
            command += ["--port", port := free_port()]
            server = stack.enter_context(serving(command, port, cwd=home))
            stack.callback(server.kill)  # A reply that was not stopped would hold it up.
            urls.append(f"http://127.0.0.1:{port}")
        script = [programs / "node", Path(__file__).with_suffix(".mjs"), programs.parent, *urls]
        subprocess.run(script, env={}, check=True, timeout=120)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
