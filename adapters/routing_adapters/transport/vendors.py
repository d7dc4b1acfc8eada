"""How each vendor's SDK is set up."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True, kw_only=True)
class Vendor:
    """A vendor's SDK, its endpoint and the environment variables that belong to that endpoint."""

    module: str
    client_class: str
    base_url: str
    base_url_variable: str
    key_variables: tuple[str, ...]
    headers_variable: str
    account_headers: tuple[str, ...] = ()
    """Headers that the SDK fills from the environment."""
    client_settings: Mapping[str, Any] = field(default_factory=dict)
    request_options: Mapping[str, Any] = field(default_factory=dict)


OPENAI = Vendor(
    module="openai",
    client_class="AsyncOpenAI",
    base_url="https://api.openai.com/v1",
    base_url_variable="OPENAI_BASE_URL",
    key_variables=("OPENAI_API_KEY",),
    headers_variable="OPENAI_CUSTOM_HEADERS",
    account_headers=("OpenAI-Organization", "OpenAI-Project"),
    request_options={"security": {"bearer_auth": True}},  # never OPENAI_ADMIN_KEY
)
ANTHROPIC = Vendor(
    module="anthropic",
    client_class="AsyncAnthropic",
    base_url="https://api.anthropic.com",
    base_url_variable="ANTHROPIC_BASE_URL",
    key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    headers_variable="ANTHROPIC_CUSTOM_HEADERS",
    client_settings={"open_telemetry": False},  # The routing client traces each call itself.
)
