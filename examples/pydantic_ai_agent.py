"""A Pydantic AI agent that moves from OpenAI to Claude.

Needs the `pydantic-ai` extra, OPENAI_API_KEY and ANTHROPIC_API_KEY.
"""

import asyncio

from pydantic_ai import Agent

from routing_client import RoutePersistingRoutingChatClient
from routing_client.integrations.pydantic_ai import RoutingModel

client = RoutePersistingRoutingChatClient(
    {"fast": "openai:gpt-6-luna", "deep": "anthropic:claude-sonnet-5-5"},
    fallbacks={"deep": ["fast"]},
)
agent = Agent(RoutingModel(client), instructions="Be brief.")


@agent.tool_plain
def weather(city: str) -> str:
    """Today's weather in a city."""
    return f"Sunny in {city}"


async def main() -> None:
    async with client:
        first = await agent.run("What's the weather in Oslo?", conversation_id="ada")
        await client.set_active_route("ada", "deep")
        second = await agent.run("Do I need a coat?", message_history=first.all_messages())
    for result in (first, second):
        print(f"[{result.response.provider_details['route']}] {result.output}")


if __name__ == "__main__":
    asyncio.run(main())
