import pytest

from routing_history.usage import Usage


def test_every_count_is_added():
    counts = {name: n for n, name in enumerate(Usage.model_fields, 1) if "tokens" in name}
    total = Usage(**counts) + Usage(**counts)
    assert total == Usage(**{name: 2 * count for name, count in counts.items()})
    assert total.total_tokens == 6


@pytest.mark.parametrize(
    ("other", "cost"),
    [
        (Usage(input_tokens=1, cost=0.25), 0.75),
        (Usage(input_tokens=1, cost=0.0), 0.5),
        (Usage(), 0.5),
        (Usage(output_tokens=1), None),
    ],
)
def test_a_sum_has_a_cost_only_if_every_token_has_a_price(other, cost):
    priced = Usage(input_tokens=1, cost=0.5)
    assert (priced + other).cost == (other + priced).cost == cost


def test_free_is_not_the_same_as_unknown():
    assert (Usage(input_tokens=1, cost=0.0) + Usage()).cost == 0.0
    assert (Usage() + Usage()).cost is None
