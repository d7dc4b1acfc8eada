"""LangChain's class for each of our errors."""

from langchain_core import exceptions as theirs

from routing_adapters import errors
from routing_client.core.errors import UnknownRouteError
from routing_client.integrations._errors import MISTAKES, by_class
from routing_history.errors import RoutingClientError

model_error = by_class(
    {
        **dict.fromkeys(MISTAKES, theirs.ModelInvalidRequestError),
        UnknownRouteError: theirs.ModelNotFoundError,
        errors.RateLimitError: theirs.ModelRateLimitError,
        errors.QuotaExceededError: theirs.ModelPermissionDeniedError,  # Waiting will not help.
        errors.AuthenticationError: theirs.ModelAuthenticationError,
        errors.ContextOverflowError: theirs.ContextOverflowError,
        errors.BadRequestError: theirs.ModelInvalidRequestError,
        errors.ProviderTimeoutError: theirs.ModelTimeoutError,
        errors.ProviderConnectionError: theirs.ModelConnectionError,
        errors.StreamCutError: theirs.IncompleteStreamError,
        errors.ProviderError: theirs.ModelAPIError,
        RoutingClientError: theirs.LangChainException,
    }
)
