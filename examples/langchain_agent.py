"""A LangChain agent that moves from OpenAI to Claude.

Needs the `langchain` extra, the `langchain` package, OPENAI_API_KEY and ANTHROPIC_API_KEY.
"""

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

from routing_client import RoutePersistingRoutingChatClient
from routing_client.integrations.langchain import RoutingChatModel

client = RoutePersistingRoutingChatClient(
    {"fast": "openai:gpt-6-luna", "deep": "anthropic:claude-sonnet-5-5"},
    fallbacks={"deep": ["fast"]},
)


def weather(city: str) -> str:
    """Today's weather in a city."""
    return f"Sunny in {city}"


agent = create_agent(RoutingChatModel(client), [weather], checkpointer=InMemorySaver())


def ask(text):
    state = agent.invoke({"messages": [text]}, {"configurable": {"thread_id": "ada"}})
    reply = state["messages"][-1]
    print(f"[{reply.response_metadata['route']}] {reply.text}")


with client.sync:
    ask("What's the weather in Oslo?")
    client.sync.set_active_route("ada", "deep")
    ask("Do I need a coat?")
