"""What the readers of every format's replies share."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from routing_adapters.protocol import Completion, Delta, FinishReason
from routing_adapters.transport.failures import classify
from routing_adapters.wire import Json, is_blank
from routing_history.messages import Message, Part, Passage
from routing_history.usage import Usage

# Compatible servers pass on the words of whichever provider stands behind them.
_FINISH_WORDS: dict[FinishReason, str] = {
    "stop": "stop end_turn stop_sequence eos eos_token end complete completed "
    "tool_calls tool_call tool_use function_call",
    "length": "length max_tokens max_output_tokens model_length model_context_window_exceeded "
    "pause_turn continuation",
    "content_filter": "content_filter content_filtered refusal sensitive guardrail_intervened "
    "safety recitation blocklist prohibited_content spii model_armor escalation "
    "image_safety image_prohibited_content image_recitation",
    "error": "schema_enforcement_failed no_image",
}
_FINISH_REASONS = {word: ours for ours, words in _FINISH_WORDS.items() for word in words.split()}
# The host broke off, so even the text that it had sent is no answer.
# https://github.com/NousResearch/hermes-agent/pull/92161
_HOST_FAILURES = ("error", "network_error", "insufficient_system_resource")
_ACCOUNT_FAILURES = ("pup_limited_disabled",)  # Gemini's
_TICKS_PER_DOLLAR = 10**10


class Pricing(Protocol):
    """How a reader has its counts costed. The adapter supplies it."""

    def priced(self, usage: Usage, terms: Mapping[str, Any], **other_units: int) -> Usage:
        """`usage` with its cost, if known.

        Args:
            terms: The part of the reply that says how it was served, as `service_tier` does.
            other_units: Such as `web_searches`.
        """

    def for_model(self, model: str) -> "Pricing":
        """The prices of another model at the same host."""


def complete_reply(
    parts: Sequence[Part],
    stopped_by: str,
    usage: Usage,
    sources: Sequence[Passage] = (),
    *,
    model: object = None,
    response_id: object = None,
    stop_sequence: object = None,
    is_refusal: bool = False,
) -> Completion:
    """A reply's completion, given the provider's own word for why it stopped.

    A word that is not known gives the finish reason "error", and the calls are dropped.

    Raises:
        ProviderError: The host failed, or gave an unknown word and no text.
    """
    word = stopped_by.partition(":")[0].lower()  # as in "content_filter: PROHIBITED_CONTENT"
    reason = "content_filter" if is_refusal else _FINISH_REASONS.get(word)
    if word in _ACCOUNT_FAILURES:
        raise classify(403, f"the account is limited or disabled ({stopped_by})")
    if reason is None:
        if word in _HOST_FAILURES or not any(p.type == "text" and p.text for p in parts):
            error = classify(500, f"it stopped with {stopped_by!r}")
            error.usage = usage
            raise error
        reason = "error"
    if reason == "error":
        parts = [part for part in parts if part.type != "tool_call"]
    # Some servers say "stop" after calls, and some say "tool_calls" without any.
    elif reason == "stop" and any(part.type == "tool_call" for part in parts):
        reason = "tool_calls"
    return Completion(
        Message(role="assistant", parts=tuple(parts)),
        reason,
        usage,
        sources=merge_sources(sources) if sources else (),
        model=_text_or_none(model),
        response_id=_text_or_none(response_id),
        stop_sequence=_text_or_none(stop_sequence) if reason == "stop" else None,
        is_refusal=is_refusal,
    )


def as_delta(answer: Completion) -> Delta:
    """An answer that did not come in pieces, as one."""
    return Delta(answer.message.text, answer.message.reasoning, is_refusal=answer.is_refusal)


def _text_or_none(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def merge_sources(passages: Iterable[Passage]) -> list[Passage]:
    """One passage for each source, with every distinct quotation from it."""
    first: dict[str, Passage] = {}
    quoted: dict[str, dict[str, None]] = {}
    for passage in passages:
        first.setdefault(passage.source, passage)
        quoted.setdefault(passage.source, {})[passage.text] = None
    return [
        passage.model_copy(update={"text": "\n".join(filter(None, quoted[source]))})
        for source, passage in first.items()
    ]


def read_sources(citations: Iterable[object]) -> list[Passage]:
    """Citations in any provider's field names. One that names no source is passed over."""
    names = ("url", "uri", "link", "source", "filename", "document_title", "title", "file_id")
    texts = ("cited_text", "content", "text", "snippet", "title")
    found = []
    for citation in citations:
        fields = citation if isinstance(citation, Mapping) else {"url": citation}
        if source := _first_text(fields, names):
            score = fields.get("score")
            score = score if isinstance(score, int | float) else None
            found.append(Passage(source=source, text=_first_text(fields, texts), score=score))
    return found


def _first_text(fields: Mapping[str, Any], names: Sequence[str]) -> str:
    return next((v for name in names if isinstance(v := fields.get(name), str) and v), "")


def stated_cost(usage: Mapping[str, Any]) -> float | None:
    """The dollars that a host says it billed, as OpenRouter, Perplexity, xAI and DeepInfra do."""
    cost = usage.get("cost", usage.get("estimated_cost"))
    if isinstance(cost, Mapping):
        cost = cost.get("total_cost")
    if cost is None and (ticks := usage.get("cost_in_usd_ticks")):
        cost = ticks / _TICKS_PER_DOLLAR
    if not isinstance(cost, int | float) or cost < 0:
        return None
    if usage.get("is_byok"):  # With the user's own key, OpenRouter's figure is only its fee.
        cost += (usage.get("cost_details") or {}).get("upstream_inference_cost") or 0
    return float(cost)


def media_units(
    usage: Mapping[str, Any], input_details: str, output_details: str
) -> dict[str, int]:
    """The tokens that OpenAI's two formats count by their kind, under genai-prices' names."""
    read, written = usage.get(input_details) or {}, usage.get(output_details) or {}
    details = {
        "input_{}": read,
        "cache_{}_read": read.get("cached_tokens_details"),
        "output_{}": written,
    }
    return {
        f"{unit.format(kind)}_tokens": count
        for unit, counts in details.items()
        if counts
        for kind in ("audio", "image", "video")
        if (count := counts.get(f"{kind}_tokens"))
    }


def new_call_id() -> str:
    """An id for a call that came without one, in the form that every provider accepts."""
    return secrets.token_hex(5)[:9]


def present(fields: Mapping[str, Any], *names: str) -> Json:
    """Those of the named fields that have a value."""
    return {name: fields[name] for name in names if not is_blank(fields.get(name))}
