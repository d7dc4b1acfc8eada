"""Every use of a name that LiteLLM does not document. A test checks each one."""

from collections.abc import Iterable
from typing import Any

from routing_adapters.providers.litellm.failures import RawProviderError
from routing_adapters.transport.failures import cut_stream


def http_handler(client: Any, timeout: Any) -> Any:
    """An httpx client in the wrapper that LiteLLM's `client` argument takes."""
    from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

    return AsyncHTTPHandler(timeout, client=client, follow_redirects=False)


def is_bridged(litellm: Any, model: str, provider: str, search: object) -> bool:
    """Whether the provider, or a setting of LiteLLM's, sends chat calls to Responses."""
    info, _ = litellm.main.responses_api_bridge_check(model, provider, web_search_options=search)
    return bool(info.get("mode") == "responses")


def unknown_to_responses(fields: Iterable[str]) -> list[str]:
    """Those of these `extra_body` fields that LiteLLM's bridge to Responses drops."""
    from litellm.types.llms.openai import ResponsesAPIOptionalRequestParams

    known = {*ResponsesAPIOptionalRequestParams.__annotations__, "reasoning_effort"}
    return [name for name in fields if name not in known]


class StreamEnd:
    """How a provider ended its stream. LiteLLM's chunks call a failed or cut one a plain stop."""

    def __init__(self, chunks: Any) -> None:
        self._chunks = chunks
        # It would fail a stream with 100 equal pieces in a row, as a table of zeros has.
        chunks.raise_on_model_repetition = lambda: None
        self._reason: str | None = None
        self.early_usage: Any = None
        """Anthropic's counts of the input, which LiteLLM holds back until the end."""
        self._is_chat = self._usage_came_last = False
        self._source: Any = getattr(chunks.completion_stream, "streaming_response", None)
        # Gemini's chunks and the openai SDK's come another way, and keep their reason.
        if parse := getattr(chunks.completion_stream, "chunk_parser", None):
            chunks.completion_stream.chunk_parser = lambda chunk: parse(self._note(chunk))

    @property
    def has_reason(self) -> bool:
        return bool(self._reason or self._chunks.received_finish_reason)

    def reason(self) -> str:
        """The provider's word for why it stopped. It raises if the stream has none."""
        reason = self._reason
        # On a chat stream, LiteLLM takes [DONE] for a reason, which it is only after the counts.
        if not reason and (self._usage_came_last or not self._is_chat):
            reason = self._chunks.received_finish_reason or self._chunks.intermittent_finish_reason
        if not reason:
            raise cut_stream()
        return reason

    async def aclose(self) -> None:
        await self._chunks.aclose()
        if hasattr(self._source, "aclose"):  # LiteLLM's bridge to Responses leaves it open.
            await self._source.aclose()

    def _note(self, event: Any) -> Any:
        if isinstance(event, dict):
            self._usage_came_last = bool(event.get("usage")) and not event.get("choices")
        match event:
            case {"object": "error"}:  # Mistral's form
                raise RawProviderError(None, event)
            case {"choices": [choice, *_]}:
                self._is_chat = True
                self._reason = choice.get("finish_reason") or self._reason
            case {"type": "message_start", "message": {"usage": dict(usage)}}:
                self.early_usage = usage
            case {"type": "message_delta", "delta": {"stop_reason": str(reason)}}:
                self._reason = reason
        return event
