"""Which key a route may send, and keeping keys out of everything that is shown or stored."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from routing_adapters.errors import AuthenticationError
from routing_history.errors import ConfigurationError

_SECRET_NAME = re.compile("auth|key|token|secret|sig|password|cookie|^code$", re.IGNORECASE)
_CUT = "…"
_DEEPEST = 20
_SHORTEST_KEY = 20
_SHORTEST_SECRET = 6  # Hiding a placeholder such as "x" would garble every message.


@dataclass(frozen=True, slots=True)
class KeySource:
    """Where a route's key comes from. The environment is read at each call, so keys can rotate."""

    api_key: str | None = field(default=None, repr=False)
    api_key_env: str | None = None
    vendor_variables: Sequence[str] = ()
    """The vendor's usual variables. Empty unless the route talks to that vendor's endpoint."""

    def __post_init__(self) -> None:
        if self.api_key is not None and not isinstance(self.api_key, str):
            raise ConfigurationError("`api_key` must be a string.")
        if self.api_key and self.api_key_env:
            raise ConfigurationError("Give a route `api_key` or `api_key_env`, not both.")
        if self.api_key_env is not None:
            check_key_variable(str(self.api_key_env))

    def read(self) -> str | None:
        """The key, or None for a server that needs none."""
        for key in self.candidates():
            if key:
                if not (key.isascii() and key.isprintable()):
                    raise AuthenticationError(
                        "This route's API key holds a line break or a character outside ASCII. "
                        "Copy it again."
                    )
                return key
        if variables := self._variables():
            raise AuthenticationError(
                f"This route has no API key. Set {variables[0]}, or give the route an `api_key`."
            )
        return None

    def candidates(self) -> list[str]:
        """Every value that `read` considers, for `hiding`."""
        found = (self.api_key, *map(os.environ.get, self._variables()))
        return [(key or "").strip() for key in found]

    def _variables(self) -> Sequence[str]:
        return [self.api_key_env] if self.api_key_env else self.vendor_variables


def check_key_variable(name: str) -> None:
    """Errors name an unset variable, so a key that was pasted in its place would be shown."""
    has_mixed_case = name not in (name.upper(), name.lower())
    is_random = has_mixed_case or sum(map(str.isdigit, name)) > 6
    if not name.isidentifier() or (is_random and len(name) >= _SHORTEST_KEY):
        raise ConfigurationError(
            "`api_key_env` takes the name of an environment variable, such as TEAM_KEY, without "
            "a $. A key itself goes in that variable, or in `api_key`."
        )


def public_endpoint(url: str) -> str:
    """A base URL without its user, password and query, fit to be shown and stored."""
    try:
        parts = urlsplit(str(url).strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ConfigurationError(
            "A base URL must start with http:// or https:// and name a host, as in "
            "http://127.0.0.1:11434/v1."
        )
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{parts.path.rstrip('/')}"


def is_hosted_at(url: str, host: str) -> bool:
    """Whether `url` is that host, or a regional name under it, over TLS."""
    parts = urlsplit(url)
    return parts.scheme == "https" and f".{parts.hostname}".endswith(f".{host}")


def secrets_in(url: str | None, headers: Mapping[str, str] | None = None) -> list[str]:
    """The credentials that a base URL and a route's headers carry."""
    parts = urlsplit(url or "")
    named = [*parse_qsl(parts.query), *(headers or {}).items()]
    found = [value.rpartition(" ")[2] for name, value in named if _SECRET_NAME.search(name)]
    login = parts.password or parts.username or ""
    return [*found, login, unquote(login)]


@contextmanager
def hiding(secrets: Iterable[object]) -> Iterator[None]:
    """Blank these secrets out of any error that leaves the block, and out of its causes."""
    try:
        yield
    except Exception as error:
        hidden = [s for s in secrets if isinstance(s, str) and len(s) >= _SHORTEST_SECRET]
        _scrub_chain(error, sorted(hidden, key=len, reverse=True), set())
        raise


def shortened(text: str, length: int) -> str:
    """The start of a text. `hiding` knows the mark, and blanks a secret that the cut has split."""
    return text if len(text) <= length else text[:length] + _CUT


def _scrub_chain(error: BaseException | None, secrets: list[str], seen: set[int]) -> None:
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    error.args = _scrub(error.args, secrets)
    vars(error).update(_scrub(vars(error), secrets))  # The SDKs' errors keep their own copies.
    _scrub_chain(error.__cause__, secrets, seen)
    _scrub_chain(error.__context__, secrets, seen)


def _scrub(value: Any, secrets: list[str], depth: int = 0) -> Any:
    if isinstance(value, str):
        for secret in filter(value.__contains__, secrets):
            value = value.replace(secret, "[hidden]")
        for secret in secrets if _CUT in value else ():
            for end in range(len(secret) - 1, 2, -1):
                value = value.replace(secret[:end] + _CUT, "[hidden]" + _CUT)
    elif isinstance(value, bytes):
        for secret in secrets:
            value = value.replace(secret.encode(), b"[hidden]")
    elif depth > _DEEPEST:
        return _CUT
    elif type(value) is dict:
        return {name: _scrub(child, secrets, depth + 1) for name, child in value.items()}
    elif type(value) in (list, tuple):
        return type(value)(_scrub(child, secrets, depth + 1) for child in value)
    return value
