"""Every use of a private name of the openai and anthropic SDKs. A test checks each one."""

from typing import Any


def targets_a_cloud(client: Any) -> bool:
    """Whether a plain `AsyncOpenAI` was given a `provider`, such as Bedrock."""
    return getattr(client, "_provider", None) is not None


def azure_token(client: Any) -> object:
    """The Microsoft Entra token of an Azure client, which an error could echo."""
    return getattr(client, "_azure_ad_token", None)
