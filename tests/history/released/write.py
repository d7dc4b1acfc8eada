"""How the `*-talks.*` files were written: by a release's own client, on each kind of database.

Run it from the project's root, with a checkout of the release first on the path:

    PYTHONPATH=$OLD:$OLD/history:$OLD/adapters python tests/history/released/write.py 0.2.0
"""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import routing_client
from routing_client import (
    Completion,
    Message,
    RoutePersistingRoutingChatClient,
    ToolCallPart,
    Usage,
)


def refund(order: int) -> str:
    return f"refunded {order}"


class Clerk:
    async def complete(self, request):
        said = request.messages[-1].text
        calls = [
            ToolCallPart(id=f"c{n}", name="refund", raw_arguments=f'{{"order": {n}}}')
            for n in (said.split()[1:] if said.startswith("Refund") else [])
        ]
        message = Message.assistant(*calls or [f"saw {len(request.messages)}"])
        return Completion(message, usage=Usage(input_tokens=10, output_tokens=2, cost=0.5))


ROUTES = {"fast": Clerk(), "deep": Clerk()}


async def talk(release, url):
    """Hold the conversations, and give their exports."""
    async with RoutePersistingRoutingChatClient(ROUTES, history=url) as client:
        await client.get_response("Where is the ferry?", session_id="chat")
        await client.set_active_route("chat", "deep")
        await client.get_response("Refund 1", session_id="chat", tools=[refund])
        if release != "0.1.0":
            await client.get_response(session_id="chat", regenerate=True, tools=[refund])
            await client.update_session("chat", title="Trip", metadata={"user": "ada"})
            guarded = [routing_client.Tool(refund, needs_approval=True)]
            await client.get_response("Refund 2", session_id="pending", tools=guarded)
            await client.get_response("Refund 3 4 5", session_id="partly", tools=guarded)
            verdicts = {"c3": True, "c4": "Too late."}
            await client.get_response(session_id="partly", tools=guarded, approvals=verdicts)
        return [await client.export_session(each.id) for each in await client.list_sessions()]


def write(release):
    from tests.postgres import Postgres

    stem = Path(__file__).with_name(f"{release}-talks")
    exports = {"sqlite": asyncio.run(talk(release, f"sqlite:///{stem}.sqlite"))}
    with Postgres() as server:
        exports["postgresql"] = asyncio.run(talk(release, server.url()))
        command = ["pg_dump", "--inserts", "--no-owner", server.url()]
        lines = subprocess.check_output(command, text=True).splitlines(keepends=True)
    skipped = ("--", "\n", "\\", "SET ", "SELECT pg_catalog.set_config")
    Path(f"{stem}.postgres.sql").write_text("".join(x for x in lines if not x.startswith(skipped)))
    Path(f"{stem}.json").write_text(json.dumps(exports) + "\n")
    for side_file in stem.parent.glob("*.sqlite-*"):
        side_file.unlink()


if __name__ == "__main__":
    write(sys.argv[1])
