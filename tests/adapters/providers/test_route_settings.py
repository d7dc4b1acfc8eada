import json

import pytest

from routing_client import (
    ConfigurationError,
    FunctionAdapter,
    LocalAdapter,
    OpenAIChatAdapter,
    Price,
    RoutePersistingRoutingChatClient,
    Usage,
)
from tests.routes import DIALECTS, route_for


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_a_route_has_its_own_instructions_and_price(referee, dialect):
    own = route_for(referee, dialect, instructions="Be terse.", price={"input": 2, "output": 5.0})
    routes = {"own": own, "other": route_for(referee, "openai")}
    async with RoutePersistingRoutingChatClient(routes, instructions="Be kind.") as client:
        usage = (await client.get_response("Hi", session_id="s")).usage
        await client.get_response("Hi", session_id="s", route="other")
    first, second = (json.dumps(request.body) for request in referee.requests)
    assert r"Be kind.\n\nBe terse." in first
    assert "Be terse." not in second
    assert usage.cost == pytest.approx((usage.input_tokens * 2 + usage.output_tokens * 5) / 1e6)
    assert usage.cost > 0


async def test_a_preview_shows_and_counts_the_instructions():
    long = "Be terse. " * 100
    routes = {"own": FunctionAdapter(repr, instructions=long), "plain": FunctionAdapter(repr)}
    client = RoutePersistingRoutingChatClient(routes)
    own, plain = [await client.preview_route("s", name) for name in routes]
    assert (own.instructions, plain.instructions) == (long, None)
    assert own.estimated_tokens > plain.estimated_tokens + 200


def test_the_price_is_the_routes_own_else_the_listed_one_else_none(referee):
    own = Price(input=0, output=0)
    assert route_for(referee, "anthropic", price=own).price == own
    assert LocalAdapter("a/b", price={"input": 0, "output": 0}).price == own
    listed = route_for(referee, "anthropic", "claude-sonnet-4-5").price
    assert listed == Price(input=3, output=15, cached=0.3, cache_write=3.75)
    assert route_for(referee, "openai", "smollm2:135m").price is None


def test_cache_rates_default_to_the_input_rate():
    usage = Usage(input_tokens=10**6, cached_tokens=500_000, cache_write_tokens=250_000)
    assert Price(input=4, output=9).cost(usage) == 4
    assert Price(input=4, output=9, cached=0, cache_write=8).cost(usage) == 3


@pytest.mark.parametrize(
    "price",
    [3, {"input": 1}, {"input": -1, "output": 1}, {"input": 1, "output": 1, "cache": 1}],
)
def test_a_wrong_price_is_refused_with_an_example(price):
    with pytest.raises(ConfigurationError, match="for a million tokens"):
        OpenAIChatAdapter("m", base_url="http://127.0.0.1:9/v1", price=price)


def test_both_are_read_from_the_config(tmp_path):
    file = tmp_path / "routing.toml"
    file.write_text(
        '[routes.a]\nmodel = "openai-chat:m"\nbase_url = "http://127.0.0.1:9/v1"\n'
        'instructions = "Be terse."\nprice = { input = 1, output = 4.0 }\n'
    )
    adapter = RoutePersistingRoutingChatClient.from_config(file).routes["a"]
    assert (adapter.route_instructions, adapter.price) == ("Be terse.", Price(input=1, output=4))
