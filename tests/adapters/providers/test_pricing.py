import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from routing_adapters.providers.pricing import Listing, find_listing
from routing_adapters.wire.chat.replies import read_chat_usage
from routing_history.usage import Usage

USAGE = Usage(input_tokens=1000, cached_tokens=400, cache_write_tokens=100, output_tokens=50)
LOCAL = "http://127.0.0.1:11434/v1"


@pytest.mark.parametrize("endpoint", ["https://api.anthropic.com", LOCAL])
def test_a_vendors_model_has_its_list_price_there_and_behind_a_proxy(endpoint):
    listing = find_listing("claude-sonnet-4-5", endpoint=endpoint)
    dollars_a_million = 500 * 3 + 400 * 0.3 + 100 * 3.75 + 50 * 15
    assert listing.priced(USAGE).cost == pytest.approx(dollars_a_million / 1e6)
    assert listing.priced(USAGE, web_searches=1).cost > listing.priced(USAGE).cost


@pytest.mark.parametrize(
    "model",
    ["smollm2:135m", "deepseek-r1", "mistral-nemo", "gpt-oss-20b", "gpt-4o:7b", "gpt-4-mine"],
)
def test_a_model_that_may_be_self_hosted_has_no_price_or_window(model):
    listing = find_listing(model, endpoint=LOCAL)
    assert (listing.priced(USAGE).cost, listing.context_window) == (None, None)


def test_the_provider_decides_the_price_of_open_weights():
    assert find_listing("mistral-nemo", provider="mistral").priced(USAGE).cost > 0
    assert find_listing("mistral-nemo", provider="ollama").priced(USAGE).cost is None


def test_the_window_leaves_out_the_share_that_only_output_may_use():
    assert genai_prices.calc_price(genai_prices.Usage(), "gpt-5").model.context_window == 400_000
    assert find_listing("gpt-5").context_window == 272_000
    assert find_listing("gpt-4o").context_window == 128_000


def test_missing_or_contradictory_counts_have_no_price():
    listing = find_listing("gpt-5")
    assert listing.priced(Usage()).cost is None
    assert listing.priced(Usage(input_tokens=1, cached_tokens=5)).cost is None


def test_reasoning_that_is_only_in_the_total_counts_as_output():
    usage = read_chat_usage({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 45})
    assert (usage.output_tokens, usage.reasoning_tokens) == (35, 30)


@pytest.mark.parametrize("input_tokens", [1_000, 300_000])
def test_every_cost_equals_the_catalogues_own(input_tokens):
    usage = USAGE.model_copy(update={"input_tokens": input_tokens})
    units = genai_prices.Usage(
        input_tokens=input_tokens, cache_read_tokens=400, cache_write_tokens=100, output_tokens=50
    )
    priced = 0
    for provider in get_snapshot().providers:
        for model in provider.models:
            if (cost := Listing(model).priced(usage).cost) is not None:
                expected = model.calc_price(units, provider).total_price
                assert cost == pytest.approx(float(expected)), model.id
                priced += 1
    assert priced > 500
