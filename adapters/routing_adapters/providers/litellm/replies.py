"""Reading LiteLLM's replies: chat completions, with each provider's extras beside them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from routing_adapters.protocol import Completion, Delta
from routing_adapters.providers.litellm.models import Model
from routing_adapters.providers.pricing import Listing
from routing_adapters.transport.failures import classify
from routing_adapters.wire import Json
from routing_adapters.wire.chat.replies import ChatReply
from routing_adapters.wire.media import media_from_url
from routing_adapters.wire.server_tools import describe_step
from routing_history.messages import Message, Part, ReasoningPart, ServerToolPart, TextPart

_SIGNATURE_IN_ID = "__thought__"
_EXTRAS = (
    "images",
    "reasoning_items",
    "thought_signatures",
    "server_side_tool_invocations",
    "server_tool_calls",
    "web_search_results",
    "tool_results",
)
_GROUNDING = ("vertex_ai_grounding_metadata", "vertex_ai_url_context_metadata")
_SOURCES = ("webSearchQueries", "groundingChunks", "urlMetadata")
# LiteLLM reports all of these as an ordinary stop.
_PROVIDER_FAILED = ("error", "ERROR", "network_error", "insufficient_system_resource")
_MODEL_FAILED = (
    "MALFORMED_FUNCTION_CALL",
    "MALFORMED_RESPONSE",
    "MISSING_THOUGHT_SIGNATURE",
    "TOO_MANY_TOOL_CALLS",
    "UNEXPECTED_TOOL_CALL",
    "schema_enforcement_failed",
)


class LiteLLMReply:
    """Collects one reply, like `ChatReply`. What the model needs back goes in `opaque`."""

    def __init__(self, model: Model, listing: Listing) -> None:
        self._is_mistral = model.provider == "mistral"
        self._chat = ChatReply(listing)
        self._extras: dict[str, list[Json]] = defaultdict(list)
        self._sources: Json = {}
        self._native_reason: str | None = None

    def read(self, body: Json) -> None:
        self._chat.read(self._take_extras(body, "message"))

    def feed(self, chunk: Json) -> Delta | None:
        return self._chat.feed(self._take_extras(chunk, "delta"))

    def completion(self, stream_reason: str | None = None) -> Completion:
        completion = self._chat.completion()
        said, reason = completion.message, self._native_reason or stream_reason
        if reason in _PROVIDER_FAILED or (reason in _MODEL_FAILED and not said.text):
            raise classify(None, f"it stopped with {reason!r}")
        parts = [*self._reasoning(said), *self._server_steps(), *self._text(said)]
        parts += [
            media_from_url(i["image_url"]["url"], "image/png") for i in self._extras["images"]
        ]
        if reason in _MODEL_FAILED:  # Its calls must not be run.
            return replace(completion, message=Message.assistant(*parts), finish_reason="error")
        return replace(completion, message=Message.assistant(*parts, *said.tool_calls))

    def _take_extras(self, body: Json, key: str) -> Json:
        for found in (entry for name in _GROUNDING for entry in body.get(name) or ()):
            self._sources |= {name: found[name] for name in _SOURCES if found.get(name)}
        for choice in (body.get("choices") or ())[:1]:
            native = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
            self._native_reason = native or self._native_reason
            self._take_from_message(choice.get(key) or {})
        return body

    def _take_from_message(self, message: Json) -> None:
        specific = message.get("provider_specific_fields") or {}
        for name in _EXTRAS:
            # Some streams send each item once, and some send all the items so far.
            kept, items = self._extras[name], message.get(name) or specific.get(name) or ()
            kept += [item for item in items if item not in kept]
        for call in message.get("tool_calls") or ():
            call["id"] = (call.get("id") or "").partition(_SIGNATURE_IN_ID)[0]
        message.setdefault("reasoning_details", specific.get("reasoning_details"))
        if self._is_mistral:  # LiteLLM makes these up, and Mistral refuses unknown fields.
            message.pop("thinking_blocks", None)

    def _reasoning(self, said: Message) -> Iterator[Part]:
        opaque: Json = next((p.opaque or {} for p in said.parts if p.type == "reasoning"), {})
        if items := self._extras["reasoning_items"]:
            # OpenAI refuses reasoning with an id unless the next item has its own, and LiteLLM
            # drops those.
            unlinked = [{k: v for k, v in item.items() if k != "id"} for item in items]
            opaque = {"field": None, "reasoning_items": unlinked}
        if opaque:
            in_content = {"field": "content"} if self._is_mistral else {}
            yield ReasoningPart(text=said.reasoning, opaque=opaque | in_content)

    def _text(self, said: Message) -> Iterator[Part]:
        on_other_parts = str([[c.opaque for c in said.tool_calls], *self._gemini_steps])
        signatures = [s for s in self._extras["thought_signatures"] if str(s) not in on_other_parts]
        if said.text or signatures:
            opaque: Json | None = {"thought_signatures": signatures} if signatures else None
            yield TextPart(text=said.text, opaque=opaque)

    @property
    def _gemini_steps(self) -> list[Json]:
        return self._extras["server_side_tool_invocations"]

    def _server_steps(self) -> Iterator[Part]:
        for step in self._gemini_steps:
            text = describe_step({key: step.get(key) for key in ("args", "response")})
            opaque: Json = {"server_side_tool_invocations": [step]}
            yield ServerToolPart(name=step.get("tool_type") or "tool", text=text, opaque=opaque)
        for call in self._extras["server_tool_calls"]:
            results: Json = {
                name: [r for r in self._extras[name] if r.get("tool_use_id") == call["id"]]
                for name in ("web_search_results", "tool_results")
            }
            yield ServerToolPart(
                name=call["function"]["name"],
                text=describe_step({"input": call["function"]["arguments"], **results}),
                opaque={"server_tool_calls": [call], **results},
            )
        if self._sources:
            yield ServerToolPart(name="grounding", text=describe_step(self._sources))
