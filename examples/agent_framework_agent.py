"""An Agent Framework agent that hands a hard question to a stronger model, mid-run.

Needs the `agent-framework` extra, OPENAI_API_KEY and ANTHROPIC_API_KEY.
"""

import asyncio

from agent_framework import Agent, AgentSession, FunctionInvocationContext

from routing_client import RoutePersistingRoutingChatClient
from routing_client.integrations.agent_framework import RoutingChatClient, RoutingHistoryProvider

client = RoutePersistingRoutingChatClient(
    {"fast": "openai:gpt-6-luna", "deep": "anthropic:claude-sonnet-5-5"},
    history="sqlite:///chats.db",
    fallbacks={"deep": ["fast"]},
)


async def escalate(context: FunctionInvocationContext) -> str:
    """Hand this conversation to a stronger model."""
    await client.set_active_route(context.session.session_id, "deep")
    return "You are now the stronger model. Answer the question."


async def main() -> None:
    agent = Agent(
        RoutingChatClient(client),
        instructions="Be brief. Escalate when you are asked for a proof.",
        tools=[escalate],
        context_providers=[RoutingHistoryProvider(client)],
    )
    session = AgentSession(session_id="agent-framework-example")
    async with client:
        await client.reset_active_route(session.session_id)
        for question in ("I'm Ada.", "Prove that there is no largest prime.", "Who am I?"):
            response = await agent.run(question, session=session)
            print(f"[{response.additional_properties['route']}] {response.text}")


if __name__ == "__main__":
    asyncio.run(main())
