"""Our errors, as the statuses, codes and headers that the callers' clients act on."""

import logging
import math
import traceback
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from routing_adapters import errors
from routing_adapters.wire.answers import Failure
from routing_client.core.errors import BudgetExceededError, UnknownRouteError
from routing_client.gateway.agents import Agent
from routing_client.http.errors import MESSAGE_LENGTH, RequestRefused
from routing_client.transcripts.errors import nearest
from routing_history.errors import (
    HistoryError,
    InvalidInputError,
    RoutingClientError,
    SessionConflictError,
    SessionNotFoundError,
)

logger = logging.getLogger("routing_client.gateway")

_STATUSES: dict[type[RoutingClientError], tuple[int, str | None]] = {
    InvalidInputError: (400, None),
    UnknownRouteError: (404, "model_not_found"),
    SessionNotFoundError: (404, "session_not_found"),
    BudgetExceededError: (429, "insufficient_quota"),
    SessionConflictError: (409, "conversation_locked"),
    HistoryError: (503, "store_unavailable"),
    errors.ServiceManagedHistoryError: (400, "service_managed_history"),
    errors.ContextOverflowError: (400, "context_length_exceeded"),
    errors.BadRequestError: (400, None),
    errors.RateLimitError: (429, "rate_limit_exceeded"),
    errors.QuotaExceededError: (429, "insufficient_quota"),
    # It is the route's key that is wrong. Told 401, a client would ask its user to log in again.
    errors.AuthenticationError: (502, "provider_authentication_failed"),
    errors.OverloadedError: (503, "server_is_overloaded"),
    errors.ProviderTimeoutError: (504, "provider_timeout"),
    errors.EmptyAnswerError: (502, "empty_answer"),
    errors.ProviderError: (502, "provider_failed"),
    RoutingClientError: (500, None),
}
_LASTING = ("insufficient_quota", "provider_authentication_failed", "empty_answer")


@dataclass(frozen=True, slots=True)
class ErrorReply:
    failure: Failure
    headers: dict[str, str] = field(default_factory=dict)


def error_reply(error: Exception, agent: Agent) -> ErrorReply:
    """What the caller is told, in the form that it acts on rightly."""
    told = _error_reply(error)
    failure, headers = told.failure, told.headers
    if failure.code == "rate_limit_exceeded" and agent.default_retry_after:
        headers = {"retry-after": f"{agent.default_retry_after:g}"} | headers
    if agent.reads_status_in_message and "x-should-retry" not in headers:
        failure = replace(failure, message=f"{failure.status}: {failure.message}")
    code = agent.error_codes.get(failure.code or "", failure.code)
    return ErrorReply(replace(failure, code=code), headers)


def _error_reply(error: Exception) -> ErrorReply:
    """What is wrong on the server's side goes to the log, and not to the caller."""
    if isinstance(error, RequestRefused):
        asks_for_key = {"www-authenticate": "Bearer"} if error.failure.status == 401 else {}
        return ErrorReply(error.failure, asks_for_key)
    status, code = (
        nearest(_STATUSES, error) if isinstance(error, RoutingClientError) else (500, None)
    )
    message, headers = str(error)[:MESSAGE_LENGTH], {}
    if status == 500 or isinstance(error, HistoryError):
        _log(error)
        message = f"The gateway failed with {type(error).__name__}. Its log has the details."
    wait = error.retry_after if isinstance(error, errors.ProviderError) else None
    if isinstance(error, BudgetExceededError) and error.renews_at:
        wait = (error.renews_at - datetime.now(UTC)).total_seconds()
    if wait is not None:
        headers["retry-after"] = str(math.ceil(wait))
    is_final = isinstance(error, errors.ProviderError) and error.should_retry is False
    if status == 500 or code in _LASTING or is_final:
        headers["x-should-retry"] = "false"  # OpenAI's and Anthropic's SDKs obey this.
    return ErrorReply(Failure(status, code, message), headers)


def _log(error: Exception) -> None:
    """The text of an error from a hook or a router is left out, since it may quote a message."""
    if isinstance(error, RoutingClientError):
        logger.error("%s: %s", type(error).__name__, error)
    else:
        frames = "".join(traceback.format_tb(error.__traceback__))
        logger.error("%s was raised at:\n%s", type(error).__name__, frames)
