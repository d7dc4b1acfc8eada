"""A few of the seeded runs of `benchmarks.rollouts`."""

from statistics import median

import pytest

from benchmarks.rollouts import Case, by_the_rule_alone, through_the_client


async def test_a_much_worse_candidate_is_rolled_back_soon():
    runs = [await through_the_client(Case(0.53, 0.27), seed) for seed in range(7)]
    outcomes, sessions = zip(*runs, strict=True)
    assert set(outcomes) == {"roll_back"} and median(sessions) <= 250


@pytest.mark.parametrize(("rate", "right"), [(0.299, "roll_back"), (0.5, "promote")])
async def test_close_cases_get_the_right_verdict(rate, right):
    case = Case(0.5, rate, margin=0.2)
    assert [(await through_the_client(case, seed))[0] for seed in range(3)] == [right] * 3
    assert [by_the_rule_alone(case, seed)[0] for seed in range(60)].count(right) >= 57
