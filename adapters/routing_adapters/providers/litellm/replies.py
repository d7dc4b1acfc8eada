"""Reading LiteLLM's replies: chat completions, with each provider's extras beside them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from routing_adapters.protocol import Completion, Delta
from routing_adapters.providers.litellm.converse import ConverseReply
from routing_adapters.providers.litellm.models import Model
from routing_adapters.providers.pricing import Listing
from routing_adapters.wire import Json
from routing_adapters.wire.chat.replies import ChatReply
from routing_adapters.wire.gemini.grounding import Grounding
from routing_adapters.wire.replies import merge_sources, read_sources
from routing_adapters.wire.server_tools import describe_step
from routing_history.messages import Message, Part, ReasoningPart, ServerToolPart, TextPart

_SIGNATURE_IN_ID = "__thought__"
_EXTRAS = (
    "reasoning_items",
    "thought_signatures",
    "server_side_tool_invocations",
    "server_tool_calls",
    "web_search_results",
    "tool_results",
)
_GROUNDING = ("vertex_ai_grounding_metadata", "vertex_ai_url_context_metadata")


class LiteLLMReply:
    """Collects one reply, like `ChatReply`. What the model needs back goes in `opaque`."""

    def __init__(self, model: Model, listing: Listing) -> None:
        self.converse = ConverseReply() if model.provider == "bedrock" else None
        self.sent_options: Json = {}
        self._is_mistral = model.provider == "mistral"
        self._is_gemini = model.api == "gemini"
        self._chat = ChatReply(listing)
        self._extras: dict[str, list[Json]] = defaultdict(list)
        self._grounding = Grounding()
        self._citations: list[Json] = []
        self._native_reason: str | None = None

    def read(self, body: Json) -> None:
        self._chat.read(self._take_extras(body, "message"))

    def feed(self, chunk: Json) -> Delta | None:
        return self._chat.feed(self._take_extras(chunk, "delta"))

    def flush(self) -> Delta | None:
        return self._chat.flush()

    def completion(self, stream_reason: str | None = None) -> Completion:
        # LiteLLM reports a failure, and any reason that it does not know, as an ordinary stop.
        completion = self._chat.completion(self._native_reason or stream_reason)
        said, reason = completion.message, completion.finish_reason
        steps = self.converse.steps() if self.converse else {}
        calls = [call for call in said.tool_calls if call.id not in steps]
        parts = [*self._reasoning(said), *self._server_steps(), *steps.values()]
        parts += [part for part in said.parts if part.type == "server_tool"]
        parts += [*self._text(said), *(part for part in said.parts if part.type == "media")]
        cited = [*completion.sources, *self._grounding.sources(), *read_sources(self._citations)]
        return replace(
            completion,
            message=Message.assistant(*parts, *calls),
            finish_reason="stop" if reason == "tool_calls" and not calls else reason,
            sources=merge_sources(cited),
        )

    def _take_extras(self, body: Json, key: str) -> Json:
        if self._is_gemini and body.get("usage"):  # The total holds what a search read for free.
            body["usage"].pop("total_tokens", None)
        for metadata in (entry for name in _GROUNDING for entry in body.get(name) or ()):
            self._grounding.add(metadata)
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
        self._citations += _citations(specific)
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
        yield from self._grounding.steps()


def _citations(specific: Json) -> Iterator[Json]:
    """Claude's come in a list for each block, or one in a chunk. So do Bedrock's."""
    for group in [*(specific.get("citations") or ()), specific.get("citation")]:
        yield from group if isinstance(group, list) else filter(None, [group])
    blocks = specific.get("citationsContent") or ()
    for block in [blocks] if isinstance(blocks, dict) else blocks:
        for cited in block.get("citations", [block]):
            quoted = "".join(piece.get("text", "") for piece in cited.get("sourceContent") or ())
            yield {**cited, **(cited.get("location") or {}).get("web", {}), "text": quoted}
