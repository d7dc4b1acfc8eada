"""OpenAI's Chat Completions API, and the many servers that copy it."""

from routing_adapters.providers.native import SdkAdapter
from routing_adapters.providers.openai.profiles import chat_profile
from routing_adapters.transport.vendors import OPENAI
from routing_adapters.wire.chat.profile import OpenAIProfile
from routing_adapters.wire.chat.requests import write_request


class OpenAIChatAdapter(SdkAdapter[OpenAIProfile]):
    """A model on Chat Completions: OpenAI's, or a server's such as Ollama, vLLM or DeepSeek."""

    protocol = "openai-chat"
    _api = "chat"
    _vendor = OPENAI
    _path = "/chat/completions"
    _write = staticmethod(write_request)

    def _family_profile(self) -> OpenAIProfile:
        return chat_profile(self.model)
