"""Naming the cause of a failure from what any provider answered."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from pydantic_core import from_json

from routing_adapters.errors import (
    AuthenticationError,
    BadRequestError,
    ContentBlockedError,
    ContextOverflowError,
    OverloadedError,
    ProviderError,
    ProviderTimeoutError,
    QuotaExceededError,
    RateLimitError,
    ReasoningRejectedError,
    RouteSettingError,
    RouteUnavailableError,
    StreamCutError,
)
from routing_adapters.protocol import ChatRequest
from routing_adapters.transport.credentials import shortened
from routing_adapters.transport.quotes import blank_quotes, without_echoes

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
# Most hosts' wordings are collected in
# https://github.com/earendil-works/pi/blob/main/packages/ai/src/utils/overflow.ts
_OVERFLOW = _any_of(
    r"context.(length|window|size).(exceed|overflow)|exceed_context_size",
    r"max(imum)? (context|prompt|sequence|model|(allowed )?input) (length|size)",
    r"(exceed(s|ed)?|(long|great|larg)er than) (the )?(available |model'?s |max\w* )?"
    r"context (limit|size|window|length)",
    r"configured context size|context (length of only|the overflows)",
    r"`inputs` (tokens \+|must have less)",
    r"(prompt|input)( text| token length)?[ _](is[ _])?too[ _]long",
    r"(prompt|input)( tokens| length)? exceed",
    r"(prompt|input) token count.{0,30} exceeds|range of input length",
    r"exceeded model token limit|token limit exceeded|tokens_limit_reached",
    r"too many (input )?tokens(?!,? (please wait|per ))|more than max tokens allowed",
    r"number of tokens allowed|reduce the (input length|length of the messages)",
    r"\b(n_ctx|max_seq_len|max_num_tokens)\b|exceeds? max message tokens|only has \d+ context",
    r"sum of (the )?prompt|prompt tokens \(\d+\) \+|but the context (length|size|window) is",
    r"combined input and output tokens|(输入|上下文|prompt).{0,12}(超过|超出|超长|过长)",
)
# No wait helps a request that is itself over the minute's limit.
_LIMIT_AND_REQUEST = re.compile(r"Limit:? ([\d,]+), (?:Used:? [\d,]+, )?Requested:? ~?([\d,]*\d)")
_TOO_LARGE_FOR_LIMIT = _any_of(r"request (is )?too large", r"single request exceeds")
_REASONING = _any_of(
    r"invalid.{0,3}signature.{0,8}thinking|bound to a different conversation",
    r"invalid.{0,3}data.{0,8}redacted_thinking|thinking.{0,80}cannot be modified",
    r"(corrupted|invalid) thought.signature|thought.signature is not valid",
    r"invalid_encrypted_content|encrypted content.{0,120}could not be (verified|decrypted)",
    r"item with id .{0,2}rs_\w+.{0,2} not found",
    r"without its required (following|.{0,2}reasoning.{0,2}) item",
)
_BAD_ACCOUNT = _any_of(
    r"API_KEY_INVALID|API key (not valid|expired)|invalid_api_key|incorrect API key",
    r"\b(?<!\bmy )(?<!\bour )(account|organi[sz]ation|workspace|project|subscription|key)"
    r"(_| |[\w ]{0,30} (is|was|been) (\w+ly )?)"
    r"(disabled|suspended|deactivated|revoked|restricted|on.hold|archived|terminated)",
    r"account is (not )?in (good standing|arrears)|Arrearage|location is not supported",
)
_NO_MODEL = _any_of(
    r"model_(not_found|decommissioned|not_supported|not_available|deprecated)|DeploymentNotFound",
    r"(invalid|unknown|not a valid) model|model identifier is invalid|model not exist",
    r"\bmodel\b(?! param)[^\n]{0,80}"
    r"(does not exist|(been|is|was) (decommissioned|retired|deprecated))",
)
# The model wrote something that the host could not parse. It may do better next time.
_BAD_GENERATION = _any_of(
    r"tool_use_failed|output_parse_failed|json_validate_failed|failed_generation",
    r"(error parsing|failed to parse) tool call|model produced invalid",
)
_BLOCKED = _any_of(
    r"flagged|moderation(_blocked|\b)|content.?(filter|policy|management policy)|invalid_prompt",
    r"data_inspection_failed|inappropriate content|content exists risk|PROHIBITED_CONTENT",
    r"bio_policy|_policy_violation",
)
# Some hosts give these a status that blames the account, the model or themselves.
_BAD_MEDIA = _any_of(
    r"(load|decod|process|download|fetch|identify|support|invalid|read)\w* (the |an? )?(input )?"
    r"(image|audio|video|pdf|media)",
    r"access the File|image: unknown format",
)
_STATED_STATUS = re.compile(r'"code": ?"?([45]\d\d)\b')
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
    (404, _any_of(r"not_found_error|ResourceNotFound")),
    (500, _any_of(r"server_error|overloaded|unavailable")),
    (
        400,
        _any_of(r"invalid_\w+|not_found|_policy|\bimage_\w+|_image|_mismatch|ValidationException"),
    ),
)
_CAUSE_BY_STATUS: dict[int, type[ProviderError]] = {
    401: AuthenticationError,
    402: QuotaExceededError,
    403: AuthenticationError,
    404: RouteUnavailableError,
    405: RouteUnavailableError,
    408: ProviderTimeoutError,
    409: OverloadedError,
    410: RouteUnavailableError,
    413: ContextOverflowError,
    424: OverloadedError,  # Bedrock's model failed while it answered.
    425: OverloadedError,
    429: RateLimitError,
    451: RouteUnavailableError,
    498: OverloadedError,  # Groq is out of capacity.
    499: OverloadedError,  # Google cancelled the call.
}
_TELLING = _any_of(
    *(
        words.pattern
        for words in (_QUOTA, _OVERFLOW, _REASONING, _BAD_ACCOUNT, _NO_MODEL, _BAD_GENERATION)
    ),
    *(words.pattern for words in (_BLOCKED, _BAD_MEDIA, _TOO_LARGE_FOR_LIMIT, _LIMIT_AND_REQUEST)),
    *(words.pattern for words in (_RETRY_DELAY, _STATED_STATUS)),
    *(codes.pattern for _, codes in _STATUS_BY_CODE),
    *map(re.escape, _PROFILE_REMEDIES),
)
"""Every phrase that has a say in an error's cause."""


def classify(
    status: int | None, body: object, headers: Mapping[str, str] | None = None
) -> ProviderError:
    """The error for a provider's answer. `status` is None or 200 for an error inside a 200.

    `body` is parsed JSON, or any text that quotes it. The result may echo a key, so raise it
    inside `credentials.hiding`.
    """
    text = (
        body
        if isinstance(body, str)
        else json.dumps(without_echoes(body), ensure_ascii=False, default=str)
    )
    text = shortened(text, _READ_CHARACTERS)
    status = None if status == 200 else status
    said = shortened(" ".join((_message(body) or text).split()), _SHOWN_CHARACTERS)
    headers = {name.lower(): value for name, value in (headers or {}).items()}
    opening = f"The provider answered {status}" if status else "The provider reported an error"
    cause, remedy = _diagnosis(status, text)
    error = cause(
        f"{opening}: {said.rstrip('.')}. {remedy}" if remedy else f"{opening}: {said}",
        status=status,
        retry_after=_retry_after(headers, text),
    )
    error.should_retry = {"true": True, "false": False}.get(
        headers.get("x-should-retry", "").lower()
    )
    error._evidence = text, said
    return error


def without_quotes(error: ProviderError, request: ChatRequest) -> ProviderError:
    """The error, or one of another cause if its cause was read in a quote of the conversation."""
    text, said = vars(error).pop("_evidence", ("", ""))
    if not text or (own := blank_quotes(text, said, _TELLING, request)) == text:
        return error
    (cause, _), (_, remedy) = _diagnosis(error.status, own), _diagnosis(error.status, text)
    corrected = cause(str(error).removesuffix(remedy).rstrip())
    vars(corrected).update(vars(error))
    if _RETRY_DELAY.search(text) and not _RETRY_DELAY.search(own):
        corrected.retry_after = None
    return corrected


def classify_response(response: Any) -> ProviderError:
    """The error for an HTTP response whose body has been read."""
    try:
        text = response.text
    except RuntimeError:  # It broke off.
        text = ""
    return classify(response.status_code, _parsed(text) or response.reason_phrase, response.headers)


def malformed_reply(problem: object) -> ProviderError:
    """The error for a 200 that cannot be read. It is the provider's fault, and may be transient."""
    problem = f"{problem} is missing" if isinstance(problem, KeyError) else problem
    return OverloadedError(
        f"The provider's reply is not in this API's format ({shortened(str(problem), 200)}). "
        "If this persists, check the route's `base_url` and that the server speaks this API."
    )


def cut_stream() -> StreamCutError:
    return StreamCutError("The stream ended before its final event, so the answer is incomplete.")


def _diagnosis(status: int | None, text: str) -> tuple[type[ProviderError], str]:
    """The cause, and a remedy if one is known."""
    cause = _cause(status or _implied_status(text), text)
    for complaint, setting in _PROFILE_REMEDIES.items():
        if complaint in text:
            remedy = f"In the route's `profile`, set {setting}."
            return RouteSettingError if cause is BadRequestError else cause, remedy
    is_gone = cause is RouteUnavailableError
    return cause, "Check the route's model name and `base_url`." if is_gone else ""


def _cause(status: int, text: str) -> type[ProviderError]:
    if status != 429 and _BAD_GENERATION.search(text):  # First, as it quotes what the model wrote.
        return OverloadedError
    if _QUOTA.search(text):
        return QuotaExceededError
    if status == 429:
        return ContextOverflowError if _is_over_the_limit(text) else RateLimitError
    if _OVERFLOW.search(text):
        return ContextOverflowError
    if _REASONING.search(text):
        return ReasoningRejectedError
    if status < 500 and _BAD_ACCOUNT.search(text):
        return AuthenticationError
    if status == 400 and _NO_MODEL.search(text):
        return RouteUnavailableError
    if status in (400, 403, 422, 451) and _BLOCKED.search(text):
        return ContentBlockedError
    if status in (403, 404, 500) and _BAD_MEDIA.search(text):
        return BadRequestError
    if status < 400:
        return RouteUnavailableError
    return _CAUSE_BY_STATUS.get(status, OverloadedError if status >= 500 else BadRequestError)


def _is_over_the_limit(text: str) -> bool:
    if found := _LIMIT_AND_REQUEST.search(text):
        limit, requested = (int(number.replace(",", "")[:18] or 0) for number in found.groups())
        return 0 < limit < requested
    return bool(_TOO_LARGE_FOR_LIMIT.search(text))


def _implied_status(text: str) -> int:
    if stated := _STATED_STATUS.search(text):
        return int(stated[1])
    return next((status for status, codes in _STATUS_BY_CODE if codes.search(text)), 500)


def _message(body: object) -> str | None:
    if isinstance(body, list) and body:  # Gemini's compatible endpoint wraps it in a list.
        return _message(body[0])
    if not isinstance(body, Mapping):
        return body if isinstance(body, str) else None
    said = _message(body.get("error") or body.get("message") or body.get("detail"))
    match body:
        case {"metadata": {"raw": inner}}:  # OpenRouter quotes the provider behind it.
            inner = _parsed(inner) if isinstance(inner, str) else inner
            return f"{said}: {_message(inner) or inner}"
        case {"param": str(param)} if said and param not in said:
            return f"{said} ({param})"
    return said


def _parsed(text: str) -> object:
    try:
        return from_json(text)  # It refuses deep nesting, which would overflow our own stack.
    except ValueError:
        return text


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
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
