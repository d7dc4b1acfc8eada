"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from routing_history.errors import RoutingClientError


class MissingExtraError(RoutingClientError, ImportError):
    """A feature needs an extra that is not installed."""


@contextmanager
def requires_extra(extra: str) -> Iterator[None]:
    """Turn a failed import in the block into an error that names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs the `{extra}` extra ({error.name} is not installed). "
            f'In a clone of routing-client, run: pip install ".[{extra}]"'
        ) from error
