"""Our errors, as the ones that Pydantic AI's retries and fallbacks decide on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic_ai import exceptions as theirs

from routing_adapters import errors
from routing_client.integrations._shared import AUTO

_CATEGORIES: dict[type[errors.ProviderError], Any] = {
    errors.RateLimitError: theirs.ModelRateLimitError,
    errors.QuotaExceededError: theirs.ModelQuotaExceededError,
    errors.OverloadedError: theirs.ModelOverloadedError,
    errors.AuthenticationError: theirs.ModelAuthenticationError,
    errors.ContextOverflowError: theirs.ModelContextWindowExceededError,
    errors.BadRequestError: theirs.ModelRequestRejectedError,
    errors.ProviderTimeoutError: theirs.ModelTimeoutError,
    errors.ProviderConnectionError: theirs.ModelConnectionError,
    errors.StreamCutError: theirs.ModelConnectionError,
}


@contextmanager
def translating_errors() -> Iterator[None]:
    try:
        yield
    except errors.ProviderError as error:
        raise _translated(error) from error


def _translated(error: errors.ProviderError) -> theirs.ModelAPIError:
    category = next((c for ours, c in _CATEGORIES.items() if isinstance(error, ours)), None)
    name, status = error.route or AUTO, error.status or 0
    if status < 400 or category is theirs.ModelConnectionError:
        kind: type[theirs.ModelAPIError] = category or theirs.ModelAPIError
        return kind(name, str(error), retry_after=error.retry_after)
    return theirs.ModelHTTPError.for_category(
        category,
        status_code=status,
        model_name=name,
        body=str(error),
        retry_after=error.retry_after,
    )
