"""These fail when an SDK renames a private attribute that `sdk_internals` reads."""

import openai
from openai.providers import bedrock

from routing_adapters.transport import sdk_internals

URL = "http://127.0.0.1:1"
CHANGED = "The SDK has changed a private name. Update transport/sdk_internals.py."


def test_a_client_with_a_cloud_provider_is_recognised():
    cloud = openai.AsyncOpenAI(provider=bedrock(base_url=URL, api_key="k", region="us-east-1"))
    assert sdk_internals.targets_a_cloud(cloud), CHANGED
    assert not sdk_internals.targets_a_cloud(openai.AsyncOpenAI(base_url=URL, api_key="k"))


def test_an_azure_token_is_found():
    client = openai.AsyncAzureOpenAI(azure_endpoint=URL, api_version="1", azure_ad_token="token")
    assert sdk_internals.azure_token(client) == "token", CHANGED
