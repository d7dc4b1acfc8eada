"""A scripted booking beside open conversation, with a router between them. It needs no key.

    pip install ".[colang,local]"
    python examples/coexistence/main.py

routing.toml is the same setup, for `routing-client chat` in this folder.
"""

import asyncio
from pathlib import Path

from actions import find_number, reserve_table

from routing_client import ChatOptions, LocalAdapter, RoutePersistingRoutingChatClient
from routing_client.colang import ColangAdapter
from routing_client.policies import IntentBasedRouter, IntentClassifier

HERE = Path(__file__).parent
CONVERSATION = [
    "Which wine goes well with salmon?",
    "Could I reserve a table?",
    "There will be 5 of us",
    "Wait, when do you close?",
    "On Saturday",
    "Yes please",
    "What is tiramisu?",
]


async def main() -> None:
    chat = LocalAdapter(
        "HuggingFaceTB/SmolLM2-135M-Instruct", options=ChatOptions(max_tokens=40, temperature=0)
    )
    booking = ColangAdapter(
        HERE / "booking.co", llm="chat", actions=[find_number, reserve_table], embeddings_only=True
    )
    classifier = IntentClassifier.from_file(HERE / "nlu.yml")
    async with RoutePersistingRoutingChatClient(
        {"chat": chat, "booking": booking},
        instructions="You are the host of a restaurant. Answer in one sentence.",
        router=IntentBasedRouter(classifier, non_sticky={"chat": ["chat"]}, fallback="chat"),
    ) as client:
        for text in CONVERSATION:
            reply = await client.get_response(text, session_id="guest")
            print(f"> {text}\n[{reply.route}] {reply.text}")


if __name__ == "__main__":
    asyncio.run(main())
