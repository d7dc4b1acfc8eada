"""What is the same in all five integrations, so that knowing one is knowing the others."""

import importlib
import json
import pickle
import subprocess
import sys

import agent_framework as af
import agents
import openai
import pydantic_ai
import pytest
from agent_framework.exceptions import ChatClientException, ChatClientInvalidRequestException
from langchain_core.exceptions import ModelInvalidRequestError, ModelRateLimitError

from routing_client import (
    InvalidInputError,
    RateLimitError,
    RetryPolicy,
    UnknownRouteError,
)
from routing_client.integrations import langchain, openai_agents
from routing_client.integrations.agent_framework import RoutingChatClient
from routing_client.integrations.openai import async_openai_client, openai_client
from routing_client.integrations.pydantic_ai import RoutingModel
from routing_client.policies import PartialIntentResponder
from tests.bots import Bot, client_for
from tests.client.integrations.drivers.routes import OSLO, City, keyword


async def with_agent_framework(client, text, output=None, **settings):
    options = {"response_format": output, **settings}
    response = await af.Agent(RoutingChatClient(client)).run(text, options=options)
    return response.value, response.additional_properties


async def with_openai_agents(client, text, output=None, **settings):
    agent = agents.Agent(
        name="assistant",
        model=openai_agents.RoutingModel(client, "s"),
        model_settings=agents.ModelSettings(**settings),
        output_type=output,
    )
    result = await agents.Runner.run(agent, text)
    return result.final_output, result.raw_responses[-1].output[-1].provider_data


async def with_pydantic_ai(client, text, output=str, **settings):
    agent = pydantic_ai.Agent(RoutingModel(client), output_type=output)
    result = await agent.run(text, model_settings=settings)
    return result.output, result.response.provider_details


async def with_langchain(client, text, output=None, **settings):
    model = langchain.RoutingChatModel(client, **settings)
    result = await model.with_structured_output(output, include_raw=True).ainvoke(text)
    return result["parsed"], result["raw"].response_metadata


async def with_openai(client, text, output=openai.omit, **settings):
    completion = await async_openai_client(client, "s").chat.completions.parse(
        messages=[{"role": "user", "content": text}],
        response_format=output,
        **{"model": "auto"} | settings,
    )
    return completion.choices[0].message.parsed, completion.routing


ERRORS = {  # The framework's classes for a rate limit and for the caller's mistake.
    with_agent_framework: (ChatClientException, ChatClientInvalidRequestException),
    with_openai_agents: (agents.AgentsException, agents.UserError),
    with_pydantic_ai: (pydantic_ai.exceptions.ModelRateLimitError, pydantic_ai.UserError),
    with_langchain: (ModelRateLimitError, ModelInvalidRequestError),
    with_openai: (openai.RateLimitError, openai.BadRequestError),
}
in_each = pytest.mark.parametrize("ask", ERRORS)


@in_each
async def test_the_metadata_has_the_same_keys(ask):
    _, routing = await ask(client_for({"bot": Bot()}), "Hi")

    expected = {
        "route": "bot",
        "model": "Bot",
        "decided_by": "default",
        "decision": "route 'bot', the default",
        "refused": False,
        "failed_routes": [],
        "escalations": [],
        "sources": [],
    }
    assert expected.items() <= routing.items() and {"cost", "turn_id"} <= routing.keys()


@in_each
async def test_a_providers_failure_is_both_ours_and_the_frameworks(ask):
    busy = Bot(RateLimitError("Slow down", status=429, retry_after=7))

    with pytest.raises(RateLimitError, match="Slow down") as caught:
        await ask(client_for({"bot": busy}, retry=RetryPolicy(retries=0)), "Hi")

    error = caught.value
    assert isinstance(error, ERRORS[ask][0])
    assert (error.route, error.status, error.retry_after) == ("bot", 429, 7)
    error.run_data = None  # The Agents SDK's own addition holds the live agent.
    assert type(pickle.loads(pickle.dumps(error))) is type(error)


@in_each
async def test_a_callers_mistake_is_both_ours_and_the_frameworks(ask):
    with pytest.raises(InvalidInputError, match="temperature") as caught:
        await ask(client_for({"bot": Bot()}), "Hi", temperature=-1)

    assert isinstance(caught.value, ERRORS[ask][1])


@pytest.mark.parametrize("ask", [with_pydantic_ai, with_langchain])
@pytest.mark.parametrize("timeout", ["soon", -1])
async def test_a_timeout_must_be_seconds(ask, timeout):
    with pytest.raises(InvalidInputError, match="`timeout` must be"):
        await ask(client_for({"bot": Bot()}), "Hi", timeout=timeout)


@pytest.mark.parametrize("ask", [with_agent_framework, with_langchain, with_openai])
async def test_a_model_name_that_is_no_route_says_what_to_use(ask):
    with pytest.raises(UnknownRouteError, match=r"'bot'\. 'auto' follows the session"):
        await ask(client_for({"bot": Bot()}), "Hi", model="gpt-4o")


@in_each
async def test_a_curated_answer_in_json_is_structured_output(ask):
    responder = PartialIntentResponder(keyword, answers={"hours": json.dumps(dict(OSLO))})

    value, routing = await ask(client_for({"bot": Bot()}, responders=[responder]), "hours", City)

    assert (value, routing["route"]) == (OSLO, None)


@pytest.mark.parametrize(
    "bind",
    [
        openai_agents.RoutingModel,
        openai_agents.RoutingSession,
        RoutingModel,
        langchain.RoutingChatModel,
        openai_client,
        async_openai_client,
    ],
)
def test_a_bad_session_id_is_refused_at_once(bind):
    with pytest.raises(InvalidInputError, match="session id"):
        bind(client_for({"bot": Bot()}), "")


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("agent_framework", ["RoutingChatClient", "RoutingHistoryProvider"]),
        ("openai_agents", ["RoutingModel", "RoutingSession"]),
        ("pydantic_ai", ["RoutingModel"]),
        ("langchain", ["RoutingChatModel"]),
        ("openai", ["async_openai_client", "openai_client"]),
    ],
)
def test_the_exports(module, names):
    assert importlib.import_module(f"routing_client.integrations.{module}").__all__ == names


@pytest.mark.parametrize(
    ("module", "package"),
    [
        ("agent_framework", "agent_framework"),
        ("openai_agents", "agents"),
        ("pydantic_ai", "pydantic_ai"),
        ("langchain", "langchain_core"),
    ],
)
def test_a_missing_extra_names_itself(module, package):
    code = (
        f"import sys; sys.modules['{package}'] = None; import routing_client.integrations.{module}"
    )

    failure = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr

    assert f"MissingExtraError: This needs the `{module.replace('_', '-')}` extra" in failure
