"""The adapter for Gemini's generateContent API."""

from typing import Any
from urllib.parse import quote

from routing_adapters.providers.gemini.connection import GeminiConnection
from routing_adapters.providers.gemini.profiles import gemini_profile
from routing_adapters.providers.native import NativeAdapter
from routing_adapters.wire.gemini.profile import GeminiProfile
from routing_adapters.wire.gemini.requests import write_request
from routing_history.messages import bare_model


class GeminiAdapter(NativeAdapter[GeminiProfile]):
    """A Gemini or Gemma model, on the Gemini API or on Vertex AI.

    `base_url` ends before `/models`. On Vertex AI it is
    `https://aiplatform.googleapis.com/v1/projects/PROJECT/locations/global/publishers/google`,
    and without a key the route uses Google's application default credentials, which need the
    `vertex` extra. `client` takes a `google.genai.Client`, for its address and credentials.
    """

    protocol = "gemini"
    _api = "gemini"
    _write = staticmethod(write_request)

    def _connect(self, client: Any, **settings: Any) -> GeminiConnection:
        if client is None:
            return GeminiConnection(**settings)
        return GeminiConnection.like(client, settings["headers"], settings["timeout"])

    def _request_path(self, *, stream: bool) -> str:
        model = quote(bare_model(self.model), safe="@")
        return f"/models/{model}:{'streamGenerateContent?alt=sse' if stream else 'generateContent'}"

    def _family_profile(self) -> GeminiProfile:
        return gemini_profile(self.model, on_vertex="/publishers/" in self.endpoint)
