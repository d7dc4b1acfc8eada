"""Reaching the Gemini API with a key, or Vertex AI with Google's credentials."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, Self

from routing_adapters.errors import AuthenticationError
from routing_adapters.threads import call_function
from routing_adapters.transport import sdk_internals
from routing_adapters.transport.bodies import LargeBody, length_header
from routing_adapters.transport.connection import BaseConnection, http_settings, join_url, send
from routing_adapters.transport.credentials import KeySource, public_endpoint, secrets_in
from routing_adapters.transport.pool import ClientPool, PooledClient
from routing_history.errors import ConfigurationError
from routing_history.extras import requires_extra

_GEMINI_API = "https://generativelanguage.googleapis.com"
_KEY_VARIABLES = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
_VERTEX = re.compile(r"https://([a-z0-9-]+-)?aiplatform(\.[a-z]+\.rep)?\.googleapis\.com/")
_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


class GeminiConnection(BaseConnection):
    """Plain HTTP, since Google's SDK would parse and rebuild every request and reply."""

    def __init__(
        self,
        *,
        base_url: str | None,
        api_key: str | None,
        api_key_env: str | None,
        headers: Mapping[str, str],
        timeout: float | None,
    ) -> None:
        root = os.environ.get("GOOGLE_GEMINI_BASE_URL") or _GEMINI_API
        self._url = str(base_url or f"{root.rstrip('/')}/v1beta").strip()
        self.endpoint = public_endpoint(self._url)
        is_gemini_api = not base_url or self.endpoint.startswith(f"{_GEMINI_API}/")
        self._key = KeySource(api_key, api_key_env, _KEY_VARIABLES * is_gemini_api)
        self._uses_credentials = bool(_VERTEX.match(self.endpoint)) and not (api_key or api_key_env)
        self._credentials: Any = None
        self._headers, self._timeout = headers, timeout
        self._clients = ClientPool(self._build_client, close="aclose")

    @classmethod
    def like(cls, client: Any, headers: Mapping[str, str], timeout: float | None) -> Self:
        """A connection with the address and the credentials of a `google.genai` client."""
        if not type(client).__module__.startswith("google.genai"):
            raise ConfigurationError(
                f"`client` must be a google.genai.Client, and this is a {type(client).__name__}."
            )
        own = sdk_internals.genai_settings(client)
        connection = cls(
            base_url=own.base_url,
            api_key=own.api_key,
            api_key_env=None,
            headers={**own.headers, **headers},
            timeout=timeout or own.timeout,
        )
        connection._credentials = own.credentials
        connection._uses_credentials = not own.api_key
        return connection

    async def client(self) -> PooledClient:
        self._key.read()
        return await self._clients.take()

    async def post(self, client: Any, path: str, body: bytes | LargeBody, *, stream: bool) -> Any:
        headers = {"content-type": "application/json", **length_header(body)}
        if key := self._key.read():
            headers["x-goog-api-key"] = key
        elif self._uses_credentials:
            if not (self._credentials and self._credentials.valid):
                await call_function(self._refresh_credentials)
            self._credentials.apply(headers)
        headers |= {name.lower(): value for name, value in self._headers.items()}
        return await send(client, join_url(self._url, path), body, headers, stream=stream)

    def secrets(self) -> Iterator[object]:
        yield from secrets_in(self._url, self._headers)
        yield from self._key.candidates()
        yield getattr(self._credentials, "token", None)

    async def aclose(self) -> None:
        await self._clients.aclose()

    def _build_client(self) -> Any:
        import httpx2

        return httpx2.AsyncClient(**http_settings(self._timeout))

    def _refresh_credentials(self) -> None:
        with requires_extra("vertex"):
            import google.auth
            from google.auth.transport.requests import Request
        try:
            credentials = self._credentials or google.auth.default(scopes=_SCOPES)[0]
            credentials.refresh(Request())
        except Exception as error:  # Each kind of credentials has errors of its own.
            raise AuthenticationError(
                f"Google's credentials for this route do not work ({error}). Run `gcloud auth "
                "application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."
            ) from error
        self._credentials = credentials
