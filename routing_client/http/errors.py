"""A server's own refusal of a request."""

from routing_adapters.wire.answers import Failure

MESSAGE_LENGTH = 2_000  # A message may quote the request.


class RequestRefused(Exception):
    """Raised before any route has seen the request."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.failure = Failure(status, code, message[:MESSAGE_LENGTH])
