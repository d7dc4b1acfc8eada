"""OpenAI's Chat Completions API, and the many servers that copy it."""

from urllib.parse import urlsplit

from routing_adapters.providers.native import SdkAdapter
from routing_adapters.providers.openai.profiles import chat_profile
from routing_adapters.transport.vendors import OPENAI
from routing_adapters.wire.chat.profile import OpenAIProfile
from routing_adapters.wire.chat.requests import write_request

_AZURE_DOMAINS = (".azure.com", ".azure.us", ".azure.cn", ".azure-api.net")


class OpenAIChatAdapter(SdkAdapter[OpenAIProfile]):
    """A model on Chat Completions: OpenAI's, or a server's such as Ollama, vLLM or DeepSeek."""

    protocol = "openai-chat"
    _api = "chat"
    _vendor = OPENAI
    _path = "/chat/completions"
    _write = staticmethod(write_request)

    def _family_profile(self) -> OpenAIProfile:
        host = urlsplit(self.endpoint).hostname or ""
        on_azure = "Azure" in self._client_class or host.endswith(_AZURE_DOMAINS)
        return chat_profile(self.model, on_azure=on_azure)
