"""Provider failures, named for their cause so that retry and failover decide on a type."""

from collections.abc import Sequence
from typing import Any

from routing_history.errors import InvalidInputError, RoutingClientError
from routing_history.usage import Usage


class ServiceManagedHistoryError(RoutingClientError):
    """A route or a call would leave part of the conversation with the provider."""

    def __init__(self, what: str, remedy: str = "Remove that setting") -> None:
        super().__init__(
            f"{what} uses service-managed history. A conversation that the provider keeps cannot "
            f"move to another route. {remedy}: this client stores the history and sends it with "
            "every request. To bring over a conversation that OpenAI already stores, use "
            "`import_openai_conversation` or `routing-client sessions import`."
        )


class UnsupportedInputError(InvalidInputError):
    """The route cannot read the new input, or cannot give the output that was asked for."""


class ProviderError(RoutingClientError):
    """A model call failed. The subclass names the cause."""

    route: str | None = None
    attempts: Sequence[Any] = ()
    """Every `Attempt` of the turn, on the error that ends it."""
    usage: Usage | None = None
    """What the failed call was billed for, if the provider had said so by then."""
    should_retry: bool | None = None
    """What the provider says in `x-should-retry`."""
    _evidence: tuple[str, str] = ("", "")
    """The provider's answer, until the cause has been checked against what that quotes."""

    def __init__(
        self, message: str, *, status: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class RateLimitError(ProviderError):
    """Too many requests for now."""


class OverloadedError(ProviderError):
    """The provider is overloaded, or failed on its own side."""


class QuotaExceededError(ProviderError):
    """The account is out of credit or quota, so waiting a moment will not help."""


class AuthenticationError(ProviderError):
    """The key is missing, wrong or not allowed to use this model."""


class RouteUnavailableError(ProviderError):
    """The route's model or address does not exist, or no longer does."""


class ContextOverflowError(ProviderError):
    """The request does not fit the model's context window."""


class BadRequestError(ProviderError):
    """The provider refused the request itself."""


class ReasoningRejectedError(BadRequestError):
    """The provider no longer accepts reasoning that it issued earlier."""


class RouteSettingError(BadRequestError):
    """The provider refused the request for a reason that a setting of the route would remove."""


class ContentBlockedError(BadRequestError):
    """The provider's safety filter refused the request."""


class ProviderConnectionError(ProviderError):
    """The provider could not be reached."""


class ProviderTimeoutError(ProviderError):
    """The provider did not answer in time."""

    was_sent = False
    """Whether the provider had the request, and so may have worked on it and billed it."""


class EmptyAnswerError(ProviderError):
    """The model stopped in the normal way, and had said nothing."""


class StreamCutError(ProviderError):
    """A stream ended before its final event."""
