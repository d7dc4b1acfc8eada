"""Our errors, as the ones that the SDK raises for a server's answers."""

import httpx2
import openai

from routing_adapters import errors
from routing_client.core.errors import UnknownRouteError
from routing_client.integrations._errors import MISTAKES
from routing_client.transcripts.errors import nearest
from routing_history.errors import RoutingClientError

# The codes are OpenAI's, since callers compare them.
_STATUSES: dict[type[RoutingClientError], tuple[type[openai.APIStatusError], int, str | None]] = {
    **dict.fromkeys(MISTAKES, (openai.BadRequestError, 400, None)),
    UnknownRouteError: (openai.NotFoundError, 404, "model_not_found"),
    errors.ServiceManagedHistoryError: (openai.BadRequestError, 400, "service_managed_history"),
    errors.RateLimitError: (openai.RateLimitError, 429, "rate_limit_exceeded"),
    errors.QuotaExceededError: (openai.RateLimitError, 429, "insufficient_quota"),
    errors.AuthenticationError: (openai.AuthenticationError, 401, "invalid_api_key"),
    errors.ContextOverflowError: (openai.BadRequestError, 400, "context_length_exceeded"),
    errors.BadRequestError: (openai.BadRequestError, 400, None),
    errors.OverloadedError: (openai.InternalServerError, 503, None),
    RoutingClientError: (openai.InternalServerError, 500, None),
}


def sdk_error(request: httpx2.Request, error: RoutingClientError) -> openai.APIError:
    if isinstance(error, errors.ProviderTimeoutError):
        return openai.APITimeoutError(request)
    if isinstance(error, errors.ProviderConnectionError | errors.StreamCutError):
        return openai.APIConnectionError(message=str(error), request=request)
    translated = status_error(*nearest(_STATUSES, error), str(error), request)
    if (wait := getattr(error, "retry_after", None)) is not None:
        translated.response.headers["retry-after"] = f"{wait:g}"
    return translated


def status_error(
    kind: type[openai.APIStatusError],
    status: int,
    code: str | None,
    message: str,
    request: httpx2.Request,
) -> openai.APIStatusError:
    family = "server_error" if status >= 500 else "invalid_request_error"
    body = {"message": message, "type": family, "param": None, "code": code}
    response = httpx2.Response(status, json={"error": body}, request=request)
    return kind(message, response=response, body=body)
