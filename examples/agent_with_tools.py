"""An agent with tools and a fallback. Needs ANTHROPIC_API_KEY and OPENAI_API_KEY."""

import asyncio

from routing_client import RoutePersistingRoutingChatClient

STOCK = {"A-1": 7, "B-2": 0}


def count_stock(sku: str) -> int:
    """Count an item in the warehouse.

    Args:
        sku: The item's code, such as A-1.
    """
    return STOCK[sku]


async def reorder(sku: str, quantity: int) -> str:
    """Order more of an item."""
    STOCK[sku] += quantity
    return f"Ordered {quantity} of {sku}."


async def main() -> None:
    async with RoutePersistingRoutingChatClient(
        {"deep": "anthropic:claude-sonnet-5-5", "fast": "openai:gpt-6-luna"},
        fallbacks={"deep": ["fast"]},
        instructions="You run a warehouse. Keep five of every item in stock.",
    ) as client:
        tools = [count_stock, reorder]
        stream = client.get_streaming_response("Check A-1 and B-2.", session_id="s", tools=tools)
        async for update in stream:
            if update.tool_call:
                print(f"[{update.tool_call.name} {update.tool_call.arguments}]")
            print(update.text, end="", flush=True)
            if update.response:
                print(f"\n{update.response.explain()}")


asyncio.run(main())
