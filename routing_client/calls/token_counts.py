"""What a provider's token counts teach: the error of our estimate, and a server's real window.

A server may read only a part of a request, but a low count is only a suspicion. It may come from a
prompt cache, a hook or a good tokenizer. Nor is it the window: Ollama drops whole messages, and
counts what is left. So the window is measured, with one long message of filler, which Ollama cuts.
"""

import math
import secrets
from dataclasses import replace
from functools import partial

from routing_adapters.errors import BadRequestError, ContextOverflowError, ProviderError
from routing_adapters.handoff.tokens import surely_exceeds
from routing_adapters.protocol import ChatRequest, Completion, RenderedTurn
from routing_client.calls.attempt import send_with_retries
from routing_client.calls.fitting import RequestPlan
from routing_client.calls.route_memory import RouteMemory
from routing_client.calls.scope import RouteCall
from routing_client.calls.sending import RouteAnswer
from routing_client.core.errors import BudgetExceededError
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
_SMALLEST_SAMPLE = 200
_HIDDEN_PROMPT = 500
"""Tokens that a provider may add of its own, which say nothing about longer requests."""
_LEAST_CREDIBLE, _LEAST_SCALE, _MOST_SCALE = 0.5, 0.75, 4.0


async def was_cut(answer: RouteAnswer) -> bool:
    """Whether the server has read only a part of the request. Its window is learnt on the way."""
    plan, call, read = answer.plan, answer.plan.call, tokens_read(answer.completion.usage)
    limit = call.route.read_limit
    if not read or call.route.profile.verbatim:  # Code that reads any history has no window.
        return False
    limit.note_count(read)
    size = plan.uncorrected_tokens
    if read >= size * _MARGIN:  # The usual case, and the quicker test.
        return False
    may_be_rewritten = call.scope.hooks is not None and "on_request" in call.scope.hooks
    is_short = size <= _SMALLEST_DEFAULT_WINDOW and not may_be_rewritten
    if is_short and read < _SMALLEST_WINDOW and not limit.window:  # As below, without counting.
        return False
    exceeds = partial(surely_exceeds, answer.request)
    if not exceeds(read / _MARGIN):
        return False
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
    # `on_request` is not asked, as a hook that shortened the filler would pass for the server.
    spec = replace(call.spec, task="measure")
    side_call = replace(call, is_side_call=True, updates=None, spec=spec)
    return tokens_read((await send_with_retries(side_call, request)).usage)


def calibrated(memory: RouteMemory, plan: RequestPlan, completion: Completion) -> RouteMemory:
    """The memory, with a new `token_scale` if the old one has proved wrong."""
    reported = completion.usage.input_tokens
    if reported < _SMALLEST_SAMPLE or (estimated := plan.uncorrected_tokens) < _SMALLEST_SAMPLE:
        return memory
    if any(part.type == "server_tool" for part in completion.message.parts):
        return memory  # What the provider's own tools read is counted as input.
    window = plan.call.route.profile.context_window or math.inf
    least = (reported - min(window / 64, _HIDDEN_PROMPT)) / estimated
    most = reported / estimated
    if least > memory.token_scale:
        scale = min(least, _MOST_SCALE)
    # A server that truncates silently reports too little, so a full window proves nothing.
    elif _LEAST_CREDIBLE < most < memory.token_scale * 0.85 and estimated < window / 2:
        scale = max(most, _LEAST_SCALE)
    else:
        return memory
    # Rounded up with a margin, as each change is a write and may move the cut.
    scale = math.ceil(scale * 1.03 * 20) / 20
    return memory if scale == memory.token_scale else memory.but(token_scale=scale)
