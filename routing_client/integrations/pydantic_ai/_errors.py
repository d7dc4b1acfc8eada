"""Our errors, as the ones that Pydantic AI's retries and fallbacks decide on."""

from typing import Any

from pydantic_ai import exceptions as theirs

from routing_adapters import errors
from routing_client.integrations._errors import MISTAKES
from routing_client.transcripts.errors import nearest
from routing_client.transcripts.settings import AUTO
from routing_history.errors import RoutingClientError

_CATEGORIES: dict[type[RoutingClientError], Any] = {
    errors.RateLimitError: theirs.ModelRateLimitError,
    errors.QuotaExceededError: theirs.ModelQuotaExceededError,
    errors.OverloadedError: theirs.ModelOverloadedError,
    errors.AuthenticationError: theirs.ModelAuthenticationError,
    errors.ContextOverflowError: theirs.ModelContextWindowExceededError,
    errors.BadRequestError: theirs.ModelRequestRejectedError,
    errors.ProviderTimeoutError: theirs.ModelTimeoutError,
    errors.ProviderConnectionError: theirs.ModelConnectionError,
    errors.StreamCutError: theirs.ModelConnectionError,
    errors.ProviderError: None,
}


def model_error(error: RoutingClientError) -> Exception:
    if isinstance(error, MISTAKES):
        return theirs.UserError(str(error))
    if not isinstance(error, errors.ProviderError):
        return theirs.AgentRunError(str(error))
    category = nearest(_CATEGORIES, error)
    name, status = error.route or AUTO, error.status or 0
    if status < 400 or category is theirs.ModelConnectionError:
        kind: type[theirs.ModelAPIError] = category or theirs.ModelAPIError
        return kind(name, str(error))
    return theirs.ModelHTTPError.for_category(
        category, status_code=status, model_name=name, body=str(error)
    )
