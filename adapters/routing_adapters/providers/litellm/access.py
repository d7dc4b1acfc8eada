"""Where a LiteLLM route's calls go, and which credentials may go with them."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from routing_adapters.providers.litellm.models import Model
from routing_adapters.transport.credentials import KeySource, public_endpoint, secrets_in
from routing_history.errors import ConfigurationError

# Given no key at all, LiteLLM looks for the vendor's, and in the end for OpenAI's.
_NO_KEY = "none"
_AWS_IDENTITIES = ("aws_access_key_id", "aws_profile_name", "aws_role_name")


class _VendorAccess(NamedTuple):
    hosts: str = "(?!)"
    """A pattern for the names of its own servers."""
    key_variables: tuple[str, ...] = ()


_VENDORS = {
    "anthropic": _VendorAccess(r"api\.anthropic\.com"),
    "azure": _VendorAccess(r".+\.(openai|cognitiveservices)\.azure\.com"),
    "azure_ai": _VendorAccess(r".+\.ai\.azure\.com"),
    "bedrock": _VendorAccess(
        r"(.+\.)?bedrock-runtime(-fips)?\.[a-z]+(-[a-z]+)+-\d(\.vpce)?\.amazonaws\.com"
    ),
    "deepseek": _VendorAccess(r"api\.deepseek\.com", ("DEEPSEEK_API_KEY",)),
    "gemini": _VendorAccess(
        r"generativelanguage\.googleapis\.com", ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    ),
    "mistral": _VendorAccess(r".+\.mistral\.ai", ("MISTRAL_API_KEY",)),
    "openai": _VendorAccess(r"(.+\.)?api\.openai\.com", ("OPENAI_API_KEY",)),
    "vertex_ai": _VendorAccess(r"([\w-]+-)?aiplatform(\.[\w.-]+)?\.googleapis\.com"),
}


class RouteAccess:
    """A route's address, key and headers, as LiteLLM's arguments."""

    def __init__(
        self,
        model: Model,
        *,
        base_url: str | None,
        api_key: str | None,
        api_key_env: str | None,
        headers: Mapping[str, str],
        params: Mapping[str, Any],
    ) -> None:
        self._model, self._headers, self._params = model, headers, params
        prefix = model.provider.upper()
        # LiteLLM reads these variables for some providers only, and `endpoint` must be the truth.
        address = base_url or os.getenv(f"{prefix}_BASE_URL") or os.getenv(f"{prefix}_API_BASE")
        self._url = str(address).strip() if address else None
        self.endpoint = public_endpoint(self._url) if self._url else f"litellm://{model.provider}"
        vendor = _VENDORS.get(
            "vertex_ai" if model.is_on_vertex else model.provider, _VendorAccess()
        )
        self._is_vendors = not base_url or _is_among(self.endpoint, vendor.hosts)
        self._key = KeySource(api_key, api_key_env, vendor.key_variables * self._is_vendors)
        if model.is_on_vertex and not (self._is_vendors or params.get("vertex_credentials")):
            raise ConfigurationError(
                "This Vertex AI route has a `base_url` outside Google, which would be sent a token "
                "for this machine's Google account. Name the account that it may use as "
                "`vertex_credentials` in `litellm_params`."
            )

    def arguments(self, litellm: Any) -> dict[str, Any]:
        """`api_base`, `api_key` and `extra_headers` for one call."""
        return {
            "api_base": self._url,
            "api_key": self._key.read() or self._unnamed_key(litellm),
            "extra_headers": dict(self._headers) or None,
        }

    def secrets(self) -> Iterator[str]:
        """Every credential that an error could echo."""
        yield from self._key.candidates()
        prefix = "AWS_" if self._model.provider == "bedrock" else self._model.provider.upper()
        variables = {name: value for name, value in os.environ.items() if name.startswith(prefix)}
        params = {name: value for name, value in self._params.items() if isinstance(value, str)}
        yield from secrets_in(self._url, {**variables, **params, **self._headers})

    def _unnamed_key(self, litellm: Any) -> str | None:
        """What stands in for a key that the route does not name. With None, LiteLLM finds one."""
        provider = self._model.provider
        if provider == "bedrock" and any(map(self._params.get, _AWS_IDENTITIES)):
            return ""  # Sign as that identity, and ignore a bearer token in the environment.
        if not self._is_vendors:
            return _NO_KEY
        if provider in litellm.openai_compatible_providers:
            _, _, its_own_key, _ = litellm.get_llm_provider(f"{provider}/{self._model.name}")
            return its_own_key or _NO_KEY
        return None


def _is_among(url: str, hosts: str) -> bool:
    address = urlsplit(url)
    return address.scheme == "https" and bool(re.fullmatch(hosts, address.hostname or ""))
