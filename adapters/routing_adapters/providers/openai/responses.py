"""OpenAI's Responses API."""

from routing_adapters.protocol import ChatRequest
from routing_adapters.providers.native import SdkAdapter
from routing_adapters.providers.openai.profiles import responses_profile
from routing_adapters.transport.vendors import OPENAI
from routing_adapters.wire.chat.profile import OpenAIProfile
from routing_adapters.wire.payload import Payload
from routing_adapters.wire.responses.replies import ResponsesReply
from routing_adapters.wire.responses.requests import write_request


class OpenAIResponsesAdapter(SdkAdapter[OpenAIProfile, ResponsesReply]):
    """A model on OpenAI's Responses API. Nothing is stored there: each request has the history."""

    protocol = "openai-responses"
    _api = "responses"
    _vendor = OPENAI
    _path = "/responses"

    def _family_profile(self) -> OpenAIProfile:
        return responses_profile(self.model)

    def _write(self, request: ChatRequest, *, stream: bool) -> tuple[Payload, ResponsesReply]:
        payload = write_request(request, self.model, self.profile, stream)
        return payload, ResponsesReply(self._listing)
