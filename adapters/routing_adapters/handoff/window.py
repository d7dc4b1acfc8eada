"""Choosing what to leave out or shorten, so that a history fits a context window.

A history's tokens are of three kinds: long tool results, the rounds of calls around them, and
the rest, which is what people and models said. They give way in that order, the oldest first, and
each kind keeps its newest part until the others have given way too.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

from routing_adapters.handoff.rendering import ROUNDS_LEFT_OUT, Rendering
from routing_adapters.handoff.shortening import shorten_results
from routing_adapters.handoff.steps import Sizes, Step
from routing_adapters.handoff.visibility import without_reasoning
from routing_adapters.profile import Profile
from routing_adapters.protocol import Change
from routing_history.messages import Message


class Cut(NamedTuple):
    """How far each kind of content has given way."""

    turns: int = 0
    """The turns before this one are left out."""
    rounds: int = 0
    """The rounds before this step are left out."""
    results: int = 0
    """The results before this step are shortened to a few words."""
    kept: int | None = None
    """If the results of that step are shortened too, the tokens that they keep."""
    reasoning: int = 0
    """The steps before this one were answered under another cut, so their signatures are void."""


def fit(rendering: Rendering, cut: Cut, budget: int) -> Cut:
    """`cut`, moved on until the history takes at most `budget` tokens, if it can."""
    excess, steps = rendering.sizes.tokens - budget, rendering.steps
    if tokens_saved(rendering, cut) >= excess:
        return cut
    # The saving is a multiple of a unit between a quarter and a half of the budget, and is taken
    # from the steps that were there when it became necessary. So the request keeps its prefix
    # while the history grows, and a small change of budget does not move the cut.
    unit = 1 << (max(budget // 2, 1).bit_length() - 1)
    saving = -(-excess // unit) * unit
    newest = _steps_within(steps, saving - unit + max(budget, 0) // unit * unit) - 1
    moved = _save_before(rendering, cut, saving, max(newest, 0), unit)
    if tokens_saved(rendering, moved) < excess:
        moved = _save_before(rendering, cut, saving, len(steps) - 1, unit)
        moved = _save_anywhere(rendering, moved, excess, unit)
    if rendering.target.profile.binds_reasoning:
        return moved._replace(reasoning=_steps_within(steps, saving - unit + budget))
    return moved


def shrink(rendering: Rendering, cut: Cut, share: float) -> Cut | None:
    """A cut that keeps about this share of what `cut` keeps, or None if nothing more can go."""
    saved = tokens_saved(rendering, cut)
    budget = int((rendering.sizes.tokens - saved) * share)
    saving, unit = rendering.sizes.tokens - budget, budget // 2
    moved = _save_before(rendering, cut, saving, len(rendering.steps) - 1, unit)
    moved = _save_anywhere(rendering, moved, saving, unit)
    return moved if tokens_saved(rendering, moved) > saved else None


def tokens_saved(rendering: Rendering, cut: Cut) -> int:
    steps = rendering.steps
    first = rendering.first_steps[cut.turns]
    rounds = max(first, cut.rounds)
    results = max(rounds, cut.results)
    left_out = steps[first].before
    saved = left_out.tokens + steps[rounds].before.rounds - left_out.rounds
    saved += steps[results].before.results - left_out.results
    if cut.kept is not None and results == cut.results:
        saved += max(rendering.spare_tokens(results) - cut.kept, 0)
    return saved


def kept_steps(rendering: Rendering, cut: Cut) -> Iterator[Step]:
    """The steps that are sent, each as it is sent."""
    steps, profile = rendering.steps, rendering.target.profile
    first, shortened_to = rendering.first_steps[cut.turns], max(cut.rounds, cut.results)
    edited_to = max(shortened_to + 1, cut.reasoning, first)
    with_gaps = {step.turn for step in steps[first : cut.rounds] if step.is_round}
    for index in range(first, edited_to):
        step = steps[index]
        if step.is_round and index < cut.rounds:
            continue
        keep = 0 if index < shortened_to else cut.kept if index == cut.results else None
        edits = (
            keep if keep is not None and rendering.spare_tokens(index) > keep else None,
            step.turn in with_gaps and index == rendering.first_steps[step.turn],
            index < cut.reasoning,
        )
        if edits != (None, False, False):
            step = step.edited(edits, partial(_edit, step, profile, *edits), profile)
        yield step
    yield from steps[edited_to:]


def describe(rendering: Rendering, cut: Cut) -> Iterator[Change]:
    """What the cut changes inside the turns that it keeps."""
    rounds_only = Cut(cut.turns, cut.rounds)
    if tokens_saved(rendering, rounds_only) > tokens_saved(rendering, Cut(cut.turns)):
        yield Change("window", "left out the oldest rounds of tool calls")
    if tokens_saved(rendering, cut) > tokens_saved(rendering, rounds_only):
        which = "oldest" if cut.kept is None else "longest"
        yield Change("window", f"shortened the {which} tool results")
    void = rendering.steps[rendering.first_steps[cut.turns] : cut.reasoning]
    if any(part.type == "reasoning" for s in void for m in s.messages for part in m.parts):
        yield Change("reasoning", "left out reasoning that is bound to what was cut")


def _edit(
    step: Step, profile: Profile, keep: int | None, has_gap: bool, is_void: bool
) -> Sequence[Message]:
    messages = list(step.messages)
    if keep is not None:
        messages = shorten_results(messages, keep, profile)
    if has_gap and (asked := [i for i, message in enumerate(messages) if message.role == "user"]):
        task = messages[asked[-1]]
        messages[asked[-1]] = task.model_copy(update={"parts": (*task.parts, ROUNDS_LEFT_OUT)})
    return list(map(without_reasoning, messages)) if is_void else messages


def _save_before(rendering: Rendering, cut: Cut, saving: int, newest: int, unit: int) -> Cut:
    """Take the saving from the steps before `newest`. Its turn and the one before both stay."""
    steps = rendering.steps

    def keeping(tokens: int, size: Callable[[Sizes], int]) -> int:
        least = size(steps[newest].before) - tokens
        return bisect_left(steps, least, hi=newest, key=lambda step: size(step.before))

    said_from = steps[keeping(unit // 4, lambda s: s.tokens - s.results - s.rounds)].turn
    move = partial(_move, rendering, saving)
    cut = move(cut, "results", keeping(unit // 2, lambda sizes: sizes.results))
    cut = move(cut, "rounds", keeping(unit // 4, lambda sizes: sizes.rounds))
    cut = move(cut, "turns", min(said_from, steps[newest].turn - 1, rendering.older_turns))
    return move(move(cut, "results", newest), "rounds", newest)


def _save_anywhere(rendering: Rendering, cut: Cut, saving: int, unit: int) -> Cut:
    """The last resort: the newest results and all earlier turns, each no more than is needed."""
    if tokens_saved(rendering, cut) >= saving:
        return cut
    last = len(rendering.steps) - 1
    spare = rendering.spare_tokens(last)
    whole = cut._replace(results=last, kept=None) if spare else cut
    from_results = max(spare - unit // 2, 0)
    cut = _move(rendering, saving - from_results, whole, "turns", rendering.older_turns)
    missing = saving - tokens_saved(rendering, cut)
    return cut._replace(kept=max(spare - missing, 0)) if spare and missing > 0 else cut


def _move(
    rendering: Rendering,
    saving: int,
    cut: Cut,
    kind: Literal["turns", "rounds", "results"],
    to: int,
) -> Cut:
    """Move one of the cuts towards `to`, no further than helps to reach the saving."""
    start = getattr(cut, kind)

    def moved(index: int) -> Cut:
        kept = None if kind == "results" and index > start else cut.kept
        return cut._replace(kept=kept, **{kind: index})

    def saved(index: int) -> int:
        return tokens_saved(rendering, moved(index))

    if to <= start or saved(start) >= saving:
        return cut
    return moved(start + bisect_left(range(start, to), min(saving, saved(to)), key=saved))


def _steps_within(steps: Sequence[Step], tokens: int) -> int:
    """How many steps begin within this many tokens."""
    return bisect_right(steps, tokens, key=lambda step: step.before.tokens)
