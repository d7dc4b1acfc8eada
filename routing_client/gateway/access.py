"""Who may call the gateway, and which sessions each caller can reach."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from starlette.requests import Request

from routing_client.http.errors import RequestRefused
from routing_client.http.origins import why_not_local
from routing_client.transcripts.scope import Scope
from routing_history.errors import ConfigurationError
from routing_history.limits import check_session_id

KEY_METADATA = "key"
"""The name under which a session's metadata holds the name of the key that made it."""

_KEY_NAME = re.compile(r"[\w.@-]{1,64}")
_SECRET = re.compile(r"[!-~]+")


@dataclass(frozen=True, slots=True)
class Caller:
    """`key` is the name of the caller's key, or None on a gateway that has no keys."""

    key: str | None

    @property
    def owner(self) -> tuple[str, str] | None:
        return None if self.key is None else (KEY_METADATA, self.key)

    def stored_id(self, name: str) -> str:
        """A key's name holds no colon, so no id that one key sends leads to another's session."""
        check_session_id(name)
        check_session_id(stored := name if self.key is None else f"{self.key}:{name}")
        return stored

    def scope(self, name: str | None) -> Scope:
        return Scope(None if name is None else self.stored_id(name), self.owner)


class Access:
    """Admits those who have a key or, if there are no keys, programs on this machine."""

    def __init__(self, keys: Mapping[str, str] | None) -> None:
        if keys is not None and not (isinstance(keys, Mapping) and keys):
            raise ConfigurationError("`keys` must map names to secrets, or be None for no keys.")
        # By digest, so that the time that a look-up takes says nothing about a secret.
        self._callers: dict[bytes, Caller] = {}
        for name, secret in (keys or {}).items():
            if not isinstance(name, str) or not _KEY_NAME.fullmatch(name):
                raise ConfigurationError(
                    "A key's name must be 1 to 64 letters, digits, or the signs _ . @ and -."
                )
            if not isinstance(secret, str) or not _SECRET.fullmatch(secret.strip()):
                raise ConfigurationError(
                    f"The secret of key {name!r} must be ASCII text, not empty and without spaces."
                )
            if (other := self._callers.setdefault(_digest(secret), Caller(name)).key) != name:
                raise ConfigurationError(f"The keys {other!r} and {name!r} have the same secret.")

    def admit(self, request: Request, *, needs_key: bool = True) -> Caller:
        if not self._callers and (problem := why_not_local(request)):
            remedy = "To serve such requests, give the gateway keys."
            raise RequestRefused(403, "keys_required", f"{problem} {remedy}")
        if not (self._callers and needs_key):
            return Caller(None)
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        for secret in (request.headers.get("x-api-key"), scheme.lower() == "bearer" and bearer):
            if secret and (caller := self._callers.get(_digest(secret))):
                return caller
        raise RequestRefused(
            401,
            "invalid_api_key",
            "The key is missing or wrong. Send one of the gateway's keys as "
            "`Authorization: Bearer KEY` or as `x-api-key: KEY`.",
        )


def headers_of(request: Request) -> dict[str, str]:
    """As UTF-8, in which clients write a session's name."""
    headers = request.scope["headers"]
    return {
        name.decode("latin-1"): value.decode(errors="backslashreplace") for name, value in headers
    }


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.strip().encode()).digest()
