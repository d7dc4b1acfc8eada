"""Naming the cause of a failure from what any provider answered. Only here is error text read."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from routing_adapters.errors import (
    AuthenticationError,
    BadRequestError,
    ContextOverflowError,
    OverloadedError,
    ProviderError,
    ProviderTimeoutError,
    QuotaExceededError,
    RateLimitError,
    ReasoningRejectedError,
    StreamCutError,
)

_SHOWN_CHARACTERS = 1_000
_READ_CHARACTERS = 20_000


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# Gemini words a per-minute limit as "exceeded your current quota", so that phrase proves nothing.
_QUOTA = _any_of(
    r"insufficient[_ ](quota|balance|credits)",
    r"credit.balance.(exhausted|is too low)",
    r"(spend|usage|hard)_limit_(exceeded|reached)",
    r"billing_error|exceeded_current_quota|enable billing|ServiceQuotaExceeded",
    r"reached your specified.{0,30} usage limits",
    r"quotaId\W+[\w-]*PerDay",
)
_OVERFLOW = _any_of(
    r"context.(length|window).exceeded",
    r"max(imum)? (context|prompt) length",
    r"exceeds? (the )?(available |model's )?context (limit|size|window|length)",
    r"(prompt|input) is too long|input tokens exceed",
    r"number of tokens allowed|reduce the length of the messages",
)
_REASONING = _any_of(
    r"invalid.{0,3}signature.{0,8}thinking|bound to a different conversation",
    r"invalid.{0,3}data.{0,8}redacted_thinking|thinking.{0,80}cannot be modified",
    r"(corrupted|invalid) thought.signature|thought.signature is not valid",
    r"invalid_encrypted_content|encrypted content.{0,120}could not be (verified|decrypted)",
    r"item with id .{0,2}rs_\w+.{0,2} not found",
    r"without its required (following|.{0,2}reasoning.{0,2}) item",
)
_BAD_KEY = _any_of(r"API_KEY_INVALID|API key (not valid|expired)|invalid_api_key")
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")
# A server's own models cannot be known by name, so these quirks have to be set on the route.
_PROFILE_REMEDIES = {
    "does not support thinking": "`reasoning_efforts` to []",
    "does not support tools": "`supports_tools` to false",
    "roles must alternate": "`requires_alternation` to true",
    "Use 'max_completion_tokens' instead": '`max_tokens_field` to "max_completion_tokens"',
}

# An error inside a 200 has no status, so its code stands for the one it would have had.
_STATUS_BY_CODE = (
    (429, _any_of(r"rate_limit|too_many_requests|RESOURCE_EXHAUSTED|ThrottlingException")),
    (401, _any_of(r"authentication_error|permission_(error|denied)|UNAUTHENTICATED|AccessDenied")),
    (408, _any_of(r"timeout_error|DEADLINE_EXCEEDED|ModelTimeoutException")),
    (413, _any_of(r"request_too_large")),
    (500, _any_of(r"server_error|overloaded|unavailable")),
    (400, _any_of(r"invalid_\w+|not_found|_policy|\bimage_\w+|ValidationException")),
)
_CAUSE_BY_STATUS: dict[int, type[ProviderError]] = {
    401: AuthenticationError,
    402: QuotaExceededError,
    403: AuthenticationError,
    408: ProviderTimeoutError,
    413: ContextOverflowError,
    424: OverloadedError,  # Bedrock's model failed while it answered.
    429: RateLimitError,
}


def classify(
    status: int | None, body: object, headers: Mapping[str, str] | None = None
) -> ProviderError:
    """The error for a provider's answer. `status` is None or 200 for an error inside a 200.

    `body` is parsed JSON, or any text that quotes it. The result may echo a key, so raise it
    inside `credentials.hiding`.
    """
    text = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False, default=str)
    text = text[:_READ_CHARACTERS]
    status = None if status == 200 else status
    said = " ".join((_message(body) or text).split())[:_SHOWN_CHARACTERS]
    for complaint, remedy in _PROFILE_REMEDIES.items():
        if complaint in said:
            said = f"{said.rstrip('.')}. In the route's `profile`, set {remedy}."
    opening = f"The provider answered {status}" if status else "The provider reported an error"
    cause = _cause(status or _implied_status(text), text)
    return cause(f"{opening}: {said}", status=status, retry_after=_retry_after(headers or {}, text))


def malformed_reply(problem: object) -> ProviderError:
    """The error for a 200 that cannot be read. It is the provider's fault, and may be transient."""
    problem = f"{problem} is missing" if isinstance(problem, KeyError) else problem
    return OverloadedError(
        f"The provider's reply is not in this API's format ({str(problem)[:200]}). "
        "If this persists, check the route's `base_url` and that the server speaks this API."
    )


def cut_stream() -> StreamCutError:
    return StreamCutError("The stream ended before its final event, so the answer is incomplete.")


def _cause(status: int, text: str) -> type[ProviderError]:
    if _QUOTA.search(text):
        return QuotaExceededError
    if status != 429:
        if _OVERFLOW.search(text):
            return ContextOverflowError
        if _REASONING.search(text):
            return ReasoningRejectedError
        if _BAD_KEY.search(text):
            return AuthenticationError
    return _CAUSE_BY_STATUS.get(status, OverloadedError if status >= 500 else BadRequestError)


def _implied_status(text: str) -> int:
    if stated := re.search(r'"code": ?"?([45]\d\d)\b', text):
        return int(stated[1])
    return next((status for status, codes in _STATUS_BY_CODE if codes.search(text)), 500)


def _message(body: object) -> str | None:
    if isinstance(body, list) and body:  # Gemini's compatible endpoint wraps it in a list.
        return _message(body[0])
    if isinstance(body, Mapping):
        return _message(body.get("error") or body.get("message") or body.get("detail"))
    return body if isinstance(body, str) else None


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    headers = {name.lower(): value for name, value in headers.items()}
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            if math.isfinite(wait := float(headers[name]) * unit):
                return max(wait, 0.0)
    with suppress(KeyError, ValueError, OverflowError):
        date = parsedate_to_datetime(headers["retry-after"])
        wait = (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
        return max(wait, 0.0)
    delay = _RETRY_DELAY.search(text)
    return float(delay[1]) if delay else None
