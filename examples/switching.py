"""Switch models in the middle of a conversation. Needs OPENAI_API_KEY and ANTHROPIC_API_KEY."""

import asyncio

from routing_client import RoutePersistingRoutingChatClient


async def main() -> None:
    routes = {"fast": "openai:gpt-6-luna", "deep": "anthropic:claude-sonnet-5-5"}
    async with RoutePersistingRoutingChatClient(routes, history="sqlite:///chats.db") as client:
        await client.delete_session("demo")
        reply = await client.get_response("I'm Ada.", session_id="demo")
        print(f"{reply.route}: {reply.text}")

        for change in (await client.preview_route("demo", "deep")).changes:
            print(f"  the switch changes {change}")
        await client.set_active_route("demo", "deep")

        print("deep: ", end="")
        async for update in client.get_streaming_response("Who am I?", session_id="demo"):
            print(update.text, end="", flush=True)
        print()


asyncio.run(main())
