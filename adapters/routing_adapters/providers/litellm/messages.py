"""A handed-off history as the messages that LiteLLM takes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic_core import from_json, to_json

from routing_adapters.profile import Profile
from routing_adapters.protocol import RenderedTurn
from routing_adapters.providers.litellm.models import Model
from routing_adapters.wire import Json
from routing_adapters.wire.chat.messages import to_openai
from routing_adapters.wire.chat.profile import OpenAIProfile
from routing_adapters.wire.chat.requests import write_chat_messages, write_system
from routing_adapters.wire.media import media_base64
from routing_history.messages import Message, ToolResultPart


@dataclass(frozen=True, slots=True)
class MessageWriter:
    """Writes the history for one route."""

    model: Model
    profile: Profile

    def history(self, system: str | None, turns: Sequence[RenderedTurn]) -> list[Json]:
        """New dicts each time, because LiteLLM edits the ones that it is given."""
        messages = write_system(system, self.profile)
        for turn in turns:
            messages += from_json(turn.encoded(self._encode))
        return messages

    def _encode(self, messages: Sequence[Message]) -> bytes:
        return to_json([written for message in messages for written in self._write(message)])

    def _write(self, message: Message) -> Iterator[Json]:
        profile = self.profile if isinstance(self.profile, OpenAIProfile) else OpenAIProfile()
        for index, written in enumerate(write_chat_messages([message], profile)):
            if message.role == "tool":
                written |= self._result_fields(message.tool_results[index])
            elif message.role == "assistant":
                written |= _provider_fields(message)
                if self.model.provider == "bedrock":
                    _fit_to_bedrock(message, written)
            elif self.model.provider == "mistral":
                _write_mistral_audio(message, written)
            yield written

    def _result_fields(self, result: ToolResultPart) -> Json:
        if self.model.api == "gemini":
            # LiteLLM parses bare text that looks like JSON or a data URL, and Gemini then takes
            # a `$ref` key in it for a pointer to an attachment.
            response = {"error" if result.is_error else "output": result.text}
            return {"content": to_json(response).decode()}
        if any(part.type == "media" for part in result.content):
            flag = ["Error:"] if result.is_error else []
            return to_openai(Message.tool(result.call_id, *flag, *result.content))[0]
        return {}


def _provider_fields(message: Message) -> Json:
    """Text signatures and the steps of server tools, as `LiteLLMReply` kept them."""
    fields: dict[str, list[object]] = {}
    for part in message.parts:
        if part.type == "text" or part.type == "server_tool":
            for name, items in (part.opaque or {}).items():
                fields.setdefault(name, []).extend(items if isinstance(items, list) else ())
    if "thought_signatures" in fields:  # LiteLLM signs only a string, which may be empty.
        return {"provider_specific_fields": fields, "content": message.text}
    return {"provider_specific_fields": fields} if fields else {}


def _fit_to_bedrock(message: Message, written: Json) -> None:
    # LiteLLM would send reasoning without a signature as text that the model had said:
    # https://github.com/BerriAI/litellm/issues/9063
    written.pop("reasoning_content", None)
    blocks = written.pop("thinking_blocks", ())
    if signed := [block for block in blocks if block.get("signature") or block.get("data")]:
        written["thinking_blocks"] = signed
    # It has no form for the steps of Bedrock's own tools, whose results the model still needs.
    told = [part for part in message.parts if part.type == "server_tool" and not part.opaque]
    if text := "".join(f"[{step.name}: {step.text}]\n" for step in told) + message.text:
        written["content"] = text


def _write_mistral_audio(message: Message, written: Json) -> None:
    for index, part in enumerate(message.parts):
        if part.type == "media" and part.media_type.startswith("audio/"):
            written["content"][index] = {"type": "input_audio", "input_audio": media_base64(part)}
