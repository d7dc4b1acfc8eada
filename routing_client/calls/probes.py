"""The requests to try when a route refuses one for a reason that we do not recognise.

The provider's words are not read. Each probe leaves out another kind of earlier content, the
least valuable first, and the last leaves out all of it. If none is answered, the fault is not in
the history.
"""

from collections.abc import Callable, Sequence
from functools import partial

from routing_adapters.handoff.media import media_in
from routing_adapters.handoff.visibility import Withheld
from routing_client.calls.fitting import RequestPlan
from routing_client.calls.route_memory import Checkpoint, RouteMemory
from routing_history.messages import Message

Probe = Callable[[RequestPlan], RouteMemory | None]
"""The memory to try, or None if the request has nothing of this kind."""

LONG_TOKENS = 1_000
"""A smaller request was not refused for its size."""


def choose_probes(plan: RequestPlan, count: int, *, blocked: bool) -> list[RouteMemory]:
    """At most `count` memories to try in place of the plan's, in order."""
    may_be_too_long = plan.tokens >= LONG_TOKENS and not blocked
    order, priority = (_LONG, _LONG_PRIORITY) if may_be_too_long else (_SHORT, _SHORT_PRIORITY)
    if plan.memory.blocked_from is not None:
        order, priority = _AFTER_BLOCK, _AFTER_BLOCK
    chosen: dict[Probe, RouteMemory] = {}
    for probe in priority:
        if len(chosen) < count and (memory := probe(plan)) and memory not in chosen.values():
            chosen[probe] = memory
    return [chosen[probe] for probe in order if probe in chosen]


def without_media(plan: RequestPlan) -> RouteMemory | None:
    """With notes for the attachments of earlier turns and of tools."""
    return _withholding(plan, _media(plan))


def _without_reasoning(plan: RequestPlan) -> RouteMemory | None:
    messages, target = plan.call.messages, plan.rendering.target
    own = filter(target.issued, messages[max(plan.first_kept, target.reasoning_from) :])
    parts = (part for message in own for part in message.parts)
    if not any(part.type == "reasoning" or getattr(part, "opaque", None) for part in parts):
        return None
    return plan.memory.without_reasoning(plan.digests)


def _without_newest_results(plan: RequestPlan) -> RouteMemory | None:
    messages = plan.call.messages
    with_results = (step for step in reversed(plan.rendering.steps) if _has_results(step.messages))
    newest = next(with_results, None)
    return _withholding(plan, _results(plan, newest.start, len(messages)) if newest else [])


def _without_results(plan: RequestPlan) -> RouteMemory | None:
    results = _results(plan, 0, len(plan.call.messages))
    return _withholding(plan, results + _media(plan)) if results else None


def _without_last_turns(share: float, plan: RequestPlan) -> RouteMemory | None:
    """Without this share of the earlier turns, the newest, and at least without one."""
    rendering, asked = plan.rendering, plan.call.asked[0]
    earlier = rendering.turns_before(asked - 1) + 1 if asked else 0
    if earlier <= plan.left_out:
        return None
    count = max(int((earlier - plan.left_out) * share), 1)
    return _withholding(plan, _messages(plan, rendering.start_of(earlier - count), asked))


def _without_blocked_turns(plan: RequestPlan) -> RouteMemory | None:
    return _withholding(plan, _messages(plan, plan.memory.blocked_from or 0, plan.call.asked[0]))


def _without_history(plan: RequestPlan) -> RouteMemory | None:
    """Only the system messages, the new input, and the calls that have been made for it."""
    call, (start, end) = plan.call, plan.call.asked
    earlier = _messages(plan, 0, start)
    spans = earlier + _results(plan, end, len(call.messages)) + _media(plan)
    if not earlier or not (memory := _withholding(plan, spans)):
        return None
    return memory.without_reasoning(plan.digests).but(summary="", summary_to=Checkpoint())


def _withholding(plan: RequestPlan, spans: list[Withheld]) -> RouteMemory | None:
    return plan.memory.withholding(plan.digests, spans) if spans else None


def _media(plan: RequestPlan) -> list[Withheld]:
    call = plan.call
    start, end = call.asked if call.view.new_input else (0, 0)
    spans = Withheld("media", 0, start), Withheld("media", end, len(call.messages))
    return [span for span in spans if any(media_in(_still_sent(plan, span)))]


def _results(plan: RequestPlan, start: int, end: int) -> list[Withheld]:
    span = Withheld("results", start, end)
    return [span] if _has_results(_still_sent(plan, span)) else []


def _messages(plan: RequestPlan, start: int, end: int) -> list[Withheld]:
    span = Withheld("messages", start, end)
    is_sent = any(message.role != "system" for message in _still_sent(plan, span))
    return [span] if is_sent or (plan.memory.summary and start < plan.first_kept) else []


def _still_sent(plan: RequestPlan, span: Withheld) -> list[Message]:
    messages, target = plan.call.messages, plan.rendering.target
    positions = range(max(span.start, plan.first_kept), span.end)
    return [messages[n] for n in positions if not (target.hides(n) or target.hides(n, span.kind))]


def _has_results(messages: Sequence[Message]) -> bool:
    return any(message.role == "tool" for message in messages)


def _shorter(share: float, plan: RequestPlan) -> RouteMemory | None:
    return plan.shrunk(share)


_shorter_by_a_third = partial(_shorter, 0.65)
_half = partial(_shorter, 0.5)
_quarter = partial(_shorter, 0.3)
_tenth = partial(_shorter, 0.08)
_without_last_turn = partial(_without_last_turns, 0)
_without_newer_half = partial(_without_last_turns, 0.5)

_AFTER_BLOCK: Sequence[Probe] = (
    _without_last_turn,
    _without_blocked_turns,
    without_media,
    _without_results,
    _without_history,
)

# Each pair gives the order in which the probes are tried, and which of them to prefer when more
# apply than there are requests left.
_SHORT: Sequence[Probe] = (
    _without_reasoning,
    without_media,
    _without_newest_results,
    _without_results,
    _without_last_turn,
    _half,
    _without_newer_half,
    _without_history,
)
_SHORT_PRIORITY: Sequence[Probe] = (
    _without_history,
    without_media,
    _without_newest_results,
    _without_last_turn,
    _without_reasoning,
    _without_results,
    _half,
    _without_newer_half,
)
_LONG: Sequence[Probe] = (
    without_media,
    _shorter_by_a_third,
    _quarter,
    _without_reasoning,
    _without_newest_results,
    _without_last_turn,
    _tenth,
    _without_history,
)
_LONG_PRIORITY: Sequence[Probe] = (
    _without_history,
    _shorter_by_a_third,
    without_media,
    _quarter,
    _without_newest_results,
    _tenth,
    _without_last_turn,
    _without_reasoning,
)
