"""OpenAI's Chat Completions API, and the many servers that copy it."""

from routing_adapters.protocol import ChatRequest
from routing_adapters.providers.native import SdkAdapter
from routing_adapters.providers.openai.profiles import chat_profile
from routing_adapters.transport.vendors import OPENAI
from routing_adapters.wire.chat.profile import OpenAIProfile
from routing_adapters.wire.chat.replies import ChatReply
from routing_adapters.wire.chat.requests import write_request
from routing_adapters.wire.payload import Payload


class OpenAIChatAdapter(SdkAdapter[OpenAIProfile, ChatReply]):
    """A model on Chat Completions: OpenAI's, or a server's such as Ollama, vLLM or DeepSeek."""

    protocol = "openai-chat"
    _api = "chat"
    _vendor = OPENAI
    _path = "/chat/completions"

    def _family_profile(self) -> OpenAIProfile:
        return chat_profile(self.model)

    def _write(self, request: ChatRequest, *, stream: bool) -> tuple[Payload, ChatReply]:
        return write_request(request, self.model, self.profile, stream), ChatReply(self._listing)
