"""Finding what really happened under LiteLLM's exceptions, which call most failures a 500."""

import re
from collections.abc import Iterator
from copy import copy
from typing import Any

from routing_adapters.errors import AuthenticationError, ProviderConnectionError, ProviderError
from routing_adapters.transport.connection import translate
from routing_adapters.transport.failures import classify, cut_stream, malformed_reply
from routing_history.errors import ConfigurationError, RoutingClientError

_NETWORK_LIBRARIES = ("httpx", "httpx2")
_NO_CREDENTIALS = re.compile(r"Credential|ProfileNotFound|RefreshError|NoAuthToken")
_EARLY_END = re.compile(r"ended (before|without)|before any terminal event")
_LITELLM_PREFIX = re.compile(r"litellm\.\w+: ")


class RawProviderError(Exception):
    """Carries a provider's error out through LiteLLM, which would act on it or skip it."""

    def __init__(self, status: int | None, body: object) -> None:
        super().__init__("The provider reported an error.")
        self.status, self.body = status, body


async def forestall_resend(response: Any) -> None:
    """An httpx hook. Shown a 400 about old reasoning, LiteLLM would edit the request and resend."""
    if response.status_code == 400:
        await response.aread()
        raise RawProviderError(400, _body(response, response.text))


def diagnose(error: Exception, endpoint: str, *, streamed: bool) -> RoutingClientError:
    """Our error for one that LiteLLM raised."""
    causes = list(_causes(error))
    for cause in causes:
        kind = type(cause)
        if isinstance(cause, ProviderError):  # One of our hooks raised it.
            return copy(cause)
        if isinstance(cause, RawProviderError):
            return classify(cause.status, cause.body)
        if kind.__module__ in _NETWORK_LIBRARIES or kind.__name__ == "MaskedHTTPStatusError":
            return _from_network(cause, causes, endpoint, streamed=streamed)
        if isinstance(cause, ImportError):
            return ConfigurationError(f"This LiteLLM provider needs another package: {cause}")
        if _NO_CREDENTIALS.search(kind.__name__):
            return AuthenticationError(f"This route has no working cloud credentials: {cause}")
    said = _LITELLM_PREFIX.sub("", str(error).partition(" Original exception:")[0])
    if _EARLY_END.search(said):
        return cut_stream()
    if "LLM Provider NOT provided" in said:
        return ConfigurationError(
            "LiteLLM does not know this route's provider. Check the part of the model's name "
            "before the slash, as in 'gemini/gemini-3.8-flash'."
        )
    root = causes[-1]
    if isinstance(root, LookupError | AttributeError | TypeError | ValueError):
        return malformed_reply(root)
    status = getattr(error, "status_code", None)
    # LiteLLM makes up the status of an error inside a 200, whose own code says more.
    is_guess = status == 500 or type(root) is Exception
    return classify(None if is_guess else status, getattr(root, "body", None) or said)


def _from_network(
    cause: Exception, causes: list[Exception], endpoint: str, *, streamed: bool
) -> RoutingClientError:
    if (response := getattr(cause, "response", None)) is not None:
        body = _body(response, _LITELLM_PREFIX.sub("", str(causes[0])))
        return classify(response.status_code, body, response.headers)
    failure = translate(cause, endpoint) or malformed_reply(cause)
    unconnected = type(cause).__name__ == "ConnectError"
    if streamed and isinstance(failure, ProviderConnectionError) and not unconnected:
        return cut_stream()
    return failure


def _body(response: Any, as_text: str) -> object:
    try:
        return response.json()
    except (ValueError, RuntimeError):  # It is not JSON, or was streamed and not kept.
        return as_text


def _causes(error: BaseException | None) -> Iterator[Exception]:
    seen: set[int] = set()
    while isinstance(error, Exception) and id(error) not in seen:
        if isinstance(error, StopIteration | StopAsyncIteration) and seen:
            return
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
