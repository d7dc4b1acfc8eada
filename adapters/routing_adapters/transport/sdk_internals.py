"""Every use of a private name of the vendors' SDKs. A test checks each one."""

from typing import Any, NamedTuple


def targets_a_cloud(client: Any) -> bool:
    """Whether a plain `AsyncOpenAI` was given a `provider`, such as Bedrock."""
    return getattr(client, "_provider", None) is not None


def azure_token(client: Any) -> object:
    """The Microsoft Entra token of an Azure client, which an error could echo."""
    return getattr(client, "_azure_ad_token", None)


def http_client(client: Any) -> Any:
    """The HTTP client under an SDK client."""
    return client._client


class GenaiSettings(NamedTuple):
    base_url: str
    api_key: str | None
    credentials: Any
    headers: dict[str, str]
    timeout: float | None


def genai_settings(client: Any) -> GenaiSettings:
    """Where a `google.genai` client sends its calls, up to `/models`, and as whom."""
    api = client._api_client
    options = api._http_options
    url = f"{options.base_url.rstrip('/')}/{options.api_version or ''}".rstrip("/")
    if api.vertexai:
        url += f"/projects/{api.project}/locations/{api.location}" if api.project else ""
        url += "/publishers/google"
    timeout = options.timeout and options.timeout / 1000
    return GenaiSettings(url, api.api_key, api._credentials, dict(options.headers or {}), timeout)
