"""The adapter for Anthropic's Messages API."""

from routing_adapters.providers.anthropic.profiles import anthropic_profile
from routing_adapters.providers.native import SdkAdapter
from routing_adapters.transport.vendors import ANTHROPIC
from routing_adapters.wire.anthropic.profile import AnthropicProfile
from routing_adapters.wire.anthropic.requests import write_request


class AnthropicAdapter(SdkAdapter[AnthropicProfile]):
    """A model on Anthropic's Messages API, with prompt caching on."""

    protocol = "anthropic"
    _api = "anthropic"
    _vendor = ANTHROPIC
    _path = "/v1/messages"
    _write = staticmethod(write_request)

    def _family_profile(self) -> AnthropicProfile:
        return anthropic_profile(self.model)
