"""An OpenAI Agents SDK agent that hands a hard question to a stronger model, mid-run.

Needs the `openai-agents` extra, OPENAI_API_KEY and ANTHROPIC_API_KEY.
"""

import asyncio

from agents import Agent, Runner, function_tool, set_tracing_disabled

from routing_client import RoutePersistingRoutingChatClient
from routing_client.integrations.openai_agents import RoutingModel, RoutingSession

SESSION_ID = "openai-agents-example"

client = RoutePersistingRoutingChatClient(
    {"fast": "openai:gpt-6-luna", "deep": "anthropic:claude-sonnet-5-5"},
    history="sqlite:///chats.db",
    fallbacks={"deep": ["fast"]},
)


@function_tool
async def escalate() -> str:
    """Hand this conversation to a stronger model."""
    await client.set_active_route(SESSION_ID, "deep")
    return "You are now the stronger model. Answer the question."


async def main() -> None:
    set_tracing_disabled(True)  # Or the SDK uploads traces to OpenAI, whichever route answers.
    agent = Agent(
        name="assistant",
        instructions="Be brief. Escalate when you are asked for a proof.",
        model=RoutingModel(client, SESSION_ID),
        tools=[escalate],
    )
    session = RoutingSession(client, SESSION_ID)
    async with client:
        await client.reset_active_route(SESSION_ID)
        for question in ("I'm Ada.", "Prove that there is no largest prime.", "Who am I?"):
            result = await Runner.run(agent, question, session=session)
            route = result.raw_responses[-1].output[-1].provider_data["route"]
            print(f"[{route}] {result.final_output}")


if __name__ == "__main__":
    asyncio.run(main())
