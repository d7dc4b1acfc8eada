"""Noticing that a server has read only a part of a request, and finding its real window.

A low token count is only a suspicion. It may come from a prompt cache, a hook or a good tokenizer.
Nor is it the window: Ollama drops whole messages, and counts what is left. So the window is
measured, with one long message of filler, which Ollama cuts to the window.
"""

import math
import secrets
from copy import copy
from dataclasses import replace
from functools import partial

from routing_adapters.errors import BadRequestError, ContextOverflowError, ProviderError
from routing_adapters.handoff.tokens import surely_exceeds
from routing_adapters.protocol import ChatRequest, RenderedTurn
from routing_client.core.errors import BudgetExceededError
from routing_client.turns.attempt import send_with_retries
from routing_client.turns.fitting import RequestPlan
from routing_client.turns.sending import Answer
from routing_client.turns.state import RouteCall
from routing_history.messages import Message
from routing_history.usage import Usage

_SMALLEST_WINDOW = 512
_SMALLEST_DEFAULT_WINDOW = 2_048
_MARGIN = 0.8
_FULL = 0.95
_GROSS_GAP = 50
_FILLER = "The boat left at six and came back at ten. "
_FILLER_WORDS = len(_FILLER.split())
_SAMPLE_REPEATS = 25


async def was_cut(answer: Answer) -> bool:
    """Whether the server has read only a part of the request. Its window is learnt on the way."""
    plan, call, read = answer.plan, answer.plan.call, tokens_read(answer.completion.usage)
    limit = call.route.read_limit
    if not read or call.route.profile.verbatim:  # Code that reads any history has no window.
        return False
    limit.note_count(read)
    if read >= plan.uncorrected_tokens * _MARGIN:  # The usual case, and the quicker test.
        return False
    exceeds = partial(surely_exceeds, answer.request)
    if not exceeds(read / _MARGIN):
        return False
    may_be_rewritten = call.turn.hooks is not None and "on_request" in call.turn.hooks
    if limit.window:
        is_explained = may_be_rewritten and read < limit.window * _FULL
        return not is_explained and exceeds(limit.window)
    if read < _SMALLEST_WINDOW:
        if not exceeds(_SMALLEST_DEFAULT_WINDOW):
            return False
        # Filler would only upset the script of a stand-in with a constant count.
        if not limit.counts_vary or limit.cleared_size == math.inf:
            return not may_be_rewritten and exceeds(read * _GROSS_GAP)
    if plan.tokens > limit.cleared_size:
        await _measure(call, answer.request, max(plan.tokens, 2 * read), read)
    return limit.window is not None and exceeds(limit.window)


async def refresh_window(plan: RequestPlan) -> bool:
    """Measure a learnt window again if that is due and costs history. Say whether it changed."""
    call, limit = plan.call, plan.call.route.read_limit
    if not (window := limit.window) or plan.is_whole:
        return False
    limit.fitted_calls += 1
    if limit.is_stale:
        limit.note_window(window)  # Other calls need not measure too.
        await _measure(call, plan.build(call.context)[0], max(plan.whole_tokens, 2 * window))
    return limit.window != window


def tokens_read(usage: Usage) -> int:
    """The server's own count of the input, or 0 if it gave none."""
    cached = usage.cached_tokens + usage.cache_write_tokens
    if usage.estimated:
        return 0
    # Some proxies leave cached tokens out of the total.
    return usage.input_tokens + cached if cached > usage.input_tokens else usage.input_tokens


async def _measure(call: RouteCall, request: ChatRequest, tokens: int, read: int = 0) -> None:
    """Find out whether the server reads this many tokens. It is known to have read `read`."""
    limit, repeats = call.route.read_limit, tokens // _FILLER_WORDS
    try:
        sample = await _count_filler(call, request, _SAMPLE_REPEATS)
        count = sample if sample == read else await _count_filler(call, request, repeats)
    except (BadRequestError, ContextOverflowError):  # It does not cut in silence.
        limit.note_window(None)
        limit.cleared_size = 2 * tokens
        return
    except (ProviderError, BudgetExceededError):
        return
    expected = min(sample / _SAMPLE_REPEATS, _FILLER_WORDS) * repeats
    is_short = count < expected * _MARGIN
    if count <= sample or (is_short and count < _SMALLEST_WINDOW):  # Its counts mean nothing.
        limit.note_window(None)
        limit.cleared_size = math.inf
    elif is_short:
        # Some versions cut one long message to half the window, but fill it with short ones:
        # https://github.com/ollama/ollama/issues/17427
        is_half = limit.window is not None and count < limit.window <= 2 * count
        limit.note_window(limit.window if is_half else max(count, read))
    else:
        limit.note_window(None)
        limit.cleared_size = 2 * tokens if read else 0


async def _count_filler(call: RouteCall, like: ChatRequest, repeats: int) -> int:
    # The random start keeps a prompt cache out of the count.
    filler = Message.user(f"{secrets.token_hex(4)} {_FILLER * repeats}Say OK.")
    brief = {"max_tokens": 8, "reasoning_effort": "none", "tool_choice": None}
    request = ChatRequest(
        system=None,
        turns=[RenderedTurn([filler])],
        options=like.options.model_copy(update=brief),
        context=like.context,
    )
    turn = copy(call.turn)
    turn.hooks = None  # One that shortened the filler would pass for the server.
    side_call = replace(call, turn=turn, journal=None, spec=replace(call.spec, task="measure"))
    return tokens_read((await send_with_retries(side_call, request)).usage)
