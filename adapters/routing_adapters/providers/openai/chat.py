"""OpenAI's Chat Completions API, and the many servers that copy it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

from routing_adapters.protocol import Change, ChatRequest
from routing_adapters.providers.native import SdkAdapter
from routing_adapters.providers.openai.options import chat_fields
from routing_adapters.providers.openai.profiles import OpenAIProfile, chat_profile
from routing_adapters.transport.vendors import OPENAI
from routing_adapters.wire.chat.messages import Json, media_url, to_openai, write_call
from routing_adapters.wire.chat.replies import ChatReply
from routing_adapters.wire.payload import Payload, encode_items, with_extras
from routing_history.messages import Message, ToolResultPart

__all__ = ["OpenAIChatAdapter"]


class OpenAIChatAdapter(SdkAdapter[OpenAIProfile, ChatReply]):
    """A model on Chat Completions: OpenAI's, or a server's such as Ollama, vLLM or DeepSeek."""

    protocol = "openai-chat"
    _api = "chat"
    _vendor = OPENAI
    _path = "/chat/completions"

    def _family_profile(self) -> OpenAIProfile:
        return chat_profile(self.model)

    @cached_property
    def _encoder(self) -> Callable[[Sequence[Message]], bytes]:
        return partial(_encode, self.profile)

    def _write(self, request: ChatRequest, *, stream: bool) -> tuple[Payload, ChatReply]:
        changes: list[Change] = []
        system, fields = chat_fields(request, self.profile, changes)
        if stream:
            fields["stream"] = True
            if self.profile.supports_stream_options:
                fields["stream_options"] = {"include_usage": True}
        encoder = self._encoder
        history = [turn.encoded(encoder) for turn in request.turns]
        if system:
            role = "system" if self.profile.supports_system_role else "user"
            history.insert(0, encode_items([{"role": role, "content": system}]))
        fields = with_extras({"model": self.model, **fields}, request.options.extra_body)
        return Payload(fields, "messages", history, changes), ChatReply(self._listing)


def _encode(profile: OpenAIProfile, messages: Sequence[Message]) -> bytes:
    return encode_items(write_chat_messages(messages, profile))


def write_chat_messages(messages: Sequence[Message], profile: OpenAIProfile) -> Iterator[Json]:
    """Handed-off messages as dicts, with the reasoning and signatures that `ChatReply` kept."""
    for message in messages:
        if message.role == "assistant":
            yield _write_assistant(message, profile)
        elif message.role == "tool":
            for result in message.tool_results:
                yield {
                    "role": "tool",
                    "tool_call_id": result.call_id,
                    "content": result_text(result),
                }
        else:
            yield _write_input(message, profile)


def result_text(result: ToolResultPart) -> str:
    """OpenAI's APIs have no error flag, so the text itself has to say it."""
    text = result.text
    return f"Error: {text}" if result.is_error and not text.startswith("Error") else text


def _write_input(message: Message, profile: OpenAIProfile) -> Json:
    texts = [part.text for part in message.parts if part.type == "text"]
    if len(texts) == len(message.parts):  # Every server reads a string, and not all read a list.
        named = {"name": message.name} if message.name else {}
        return {"role": message.role, "content": "\n\n".join(texts), **named}
    [written] = to_openai(message)
    if profile.pdf_part == "document_url":
        for index, part in enumerate(message.parts):
            if part.type == "media" and part.media_type == "application/pdf":
                document = {"type": "document_url", "document_url": media_url(part)}
                written["content"][index] = document
    return written


def _write_assistant(message: Message, profile: OpenAIProfile) -> Json:
    text, calls = message.text, message.tool_calls
    written: Json = {"role": "assistant", "content": text or (None if calls else "")}
    if message.name:
        written["name"] = message.name
    if calls:
        written["tool_calls"] = [write_call(call) | (call.opaque or {}) for call in calls]
        if profile.requires_reasoning_on_calls:
            written["reasoning_content"] = ""
    thoughts = []
    for part in message.parts:
        if part.type != "reasoning":
            continue
        signed: Json = dict(part.opaque or {})
        field = signed.pop("field", "reasoning_content")
        for name, blocks in signed.items():
            if isinstance(blocks, list):
                written[name] = [*written.get(name, ()), *blocks]
        if field == "content":
            thoughts.append({"type": "thinking", "thinking": [{"type": "text", "text": part.text}]})
        elif field:
            written[field] = written.get(field, "") + part.text
    if thoughts:
        written["content"] = [*thoughts, {"type": "text", "text": text}] if text else thoughts
    return written
