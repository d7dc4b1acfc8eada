"""The adapter for Anthropic's Messages API."""

from routing_adapters.protocol import ChatRequest
from routing_adapters.providers.anthropic.profiles import anthropic_profile
from routing_adapters.providers.native import SdkAdapter
from routing_adapters.transport.vendors import ANTHROPIC
from routing_adapters.wire.anthropic.profile import AnthropicProfile
from routing_adapters.wire.anthropic.replies import AnthropicReply
from routing_adapters.wire.anthropic.requests import write_request
from routing_adapters.wire.payload import Payload


class AnthropicAdapter(SdkAdapter[AnthropicProfile, AnthropicReply]):
    """A model on Anthropic's Messages API, with prompt caching on."""

    protocol = "anthropic"
    _api = "anthropic"
    _vendor = ANTHROPIC
    _path = "/v1/messages"

    def _family_profile(self) -> AnthropicProfile:
        return anthropic_profile(self.model)

    def _write(self, request: ChatRequest, *, stream: bool) -> tuple[Payload, AnthropicReply]:
        payload, answer_tool = write_request(request, self.model, self.profile, stream)
        return payload, AnthropicReply(self._listing, answer_tool)

    def _resume(self, first: Payload, reply: AnthropicReply) -> Payload | None:
        return reply.resume(first)
