"""A chat loop on the openai SDK that moves from OpenAI to Claude.

Needs OPENAI_API_KEY and ANTHROPIC_API_KEY.
"""

from routing_client import RoutePersistingRoutingChatClient
from routing_client.integrations.openai import openai_client

client = RoutePersistingRoutingChatClient(
    {"fast": "openai:gpt-6-luna", "deep": "anthropic:claude-sonnet-5-5"},
    fallbacks={"deep": ["fast"]},
)
sdk = openai_client(client, "ada")  # in place of OpenAI()
messages = []


def ask(text):
    messages.append({"role": "user", "content": text})
    completion = sdk.chat.completions.create(model="auto", messages=messages)
    messages.append(completion.choices[0].message)
    print(f"[{completion.model}] {completion.choices[0].message.content}")


with client.sync:
    ask("I'm Ada, and I live in Oslo.")
    client.sync.set_active_route("ada", "deep")
    ask("Where do I live?")
