"""The body of a Messages request."""

from collections.abc import Sequence
from dataclasses import replace

from routing_adapters.protocol import Change, ChatRequest, RenderedTurn
from routing_adapters.providers.anthropic.options import option_fields
from routing_adapters.providers.anthropic.profiles import AnthropicProfile, anthropic_profile
from routing_adapters.providers.anthropic.tools import declare
from routing_adapters.providers.native import SdkAdapter
from routing_adapters.transport.vendors import ANTHROPIC
from routing_adapters.wire.anthropic.blocks import FRAGILE_TOOLS, turn_encoder, write_messages
from routing_adapters.wire.anthropic.replies import AnthropicReply
from routing_adapters.wire.chat.messages import Json
from routing_adapters.wire.payload import Payload, encode_history, encode_items


class AnthropicAdapter(SdkAdapter[AnthropicProfile, AnthropicReply]):
    """A model on Anthropic's Messages API, with prompt caching on."""

    protocol = "anthropic"
    _api = "anthropic"
    _vendor = ANTHROPIC
    _path = "/v1/messages"

    def _family_profile(self) -> AnthropicProfile:
        return anthropic_profile(self.model)

    def _write(self, request: ChatRequest, *, stream: bool) -> tuple[Payload, AnthropicReply]:
        changes: list[Change] = []
        declared = declare(request, self.profile, changes)
        mark = self._cache_mark(request)
        fields: Json = {"model": self.model, "stream": stream or None}
        if request.system and request.system.strip():
            # A mark of its own lets sessions share the tools and instructions.
            fields["system"] = [{"type": "text", "text": request.system, **mark}]
        fields = option_fields(request, self.profile, declared, fields, changes)
        history = _write_history(request.turns, _undeclared_tools(fields), mark, changes)
        reply = AnthropicReply(self._listing, declared.answer_tool)
        return Payload(fields, "messages", history, changes), reply

    def _resume(self, first: Payload, reply: AnthropicReply) -> Payload | None:
        if not reply.resume():
            return None
        blocks = [b for b in reply.blocks if b["type"] != "text" or b["text"].strip()]
        so_far = encode_items([{"role": "assistant", "content": blocks}])
        return replace(first, history=[*first.history, so_far])

    def _cache_mark(self, request: ChatRequest) -> Json:
        if not self.profile.prompt_caching or "cache_control" in (request.options.extra_body or ()):
            return {}
        ttl = {} if self.profile.cache_ttl == "5m" else {"ttl": self.profile.cache_ttl}
        return {"cache_control": {"type": "ephemeral", **ttl}}


def _undeclared_tools(fields: Json) -> tuple[str, ...]:
    types = [str(tool.get("type")) for tool in fields.get("tools", ())]
    return tuple(name for name in FRAGILE_TOOLS if not any(t.startswith(name) for t in types))


def _write_history(
    turns: Sequence[RenderedTurn], undeclared: tuple[str, ...], mark: Json, changes: list[Change]
) -> list[bytes]:
    history = encode_history(turns, turn_encoder(undeclared), changes)
    if mark and turns and (last := write_messages(turns[-1].messages, undeclared)):
        last[-1]["content"][-1] |= mark
        history[-1] = encode_items(last)
    return history
