"""OpenAI's Responses API."""

from routing_adapters.providers.native import SdkAdapter
from routing_adapters.providers.openai.profiles import responses_profile
from routing_adapters.transport.vendors import OPENAI
from routing_adapters.wire.chat.profile import OpenAIProfile
from routing_adapters.wire.responses.requests import write_request


class OpenAIResponsesAdapter(SdkAdapter[OpenAIProfile]):
    """A model on OpenAI's Responses API. Nothing is stored there: each request has the history."""

    protocol = "openai-responses"
    _api = "responses"
    _vendor = OPENAI
    _path = "/responses"
    _write = staticmethod(write_request)

    def _family_profile(self) -> OpenAIProfile:
        return responses_profile(self.model)
