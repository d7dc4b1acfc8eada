"""Token estimates. They need no tokenizer, and the provider has the last word."""

import re
from collections.abc import Iterable
from itertools import accumulate, chain

from pydantic_core import to_json

from routing_adapters.handoff.attachments import image_size, page_count
from routing_adapters.profile import Profile
from routing_adapters.protocol import ChatRequest, OutputSchema, RenderedTurn, ToolDeclaration
from routing_history.messages import MediaPart, Message, Part

BYTES_PER_TOKEN = 3.5  # English prose is above 4; code and JSON are near 3.
_PER_MESSAGE = 4
_PER_UNMEASURED_ATTACHMENT = 800
_PIXELS_PER_TOKEN = 750
# Providers charge a least amount for an image, and scale a large one down themselves.
_LEAST_PER_IMAGE, _MOST_PER_IMAGE = 85, 2_500
_ANY_MODEL = Profile()
_MARKS, _CJK = r"!-/:-@\[-`{-~", r"\u3040-\u9fff\uac00-\ud7af"
_UNJOINED = re.compile(rf"[0-9]{{1,3}}|[{_MARKS}]+|[{_CJK}]{{1,2}}|[^\s0-9{_MARKS}{_CJK}]+")
"""The pieces that a tokenizer seldom joins: words, short numbers, and runs of punctuation."""


def estimate_text(text: str, *, messages: int = 0) -> int:
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return int(size / BYTES_PER_TOKEN) + messages * _PER_MESSAGE


def estimate_request(request: ChatRequest, profile: Profile = _ANY_MODEL) -> int:
    """The input tokens of a request. A turn that the handoff rendered is not read again."""
    history = sum(t.tokens or estimate_messages(t.messages, profile) for t in request.turns)
    schemas = estimate_schemas(request.tools, request.output_schema)
    return estimate_text(request.system or "") + history + schemas


def surely_exceeds(request: ChatRequest, tokens: float) -> bool:
    """Whether even a very good tokenizer makes more than this many tokens of the request.

    Media, reasoning and schemas count as nothing, since providers differ too much on them.
    """
    described = [request.system or "", *(tool.description for tool in request.tools)]
    sizes = chain(map(_least_in_text, described), map(_least_in_turn, request.turns))
    return any(total > tokens for total in accumulate(sizes))


def _least_in_turn(turn: RenderedTurn) -> int:
    if turn.least_tokens is None and turn.steps:
        turn.least_tokens = sum(map(_least_in_turn, turn.steps))
    elif turn.least_tokens is None:
        arguments = [call.raw_arguments for m in turn.messages for call in m.tool_calls]
        turn.least_tokens = sum(map(_least_in_text, [*(m.text for m in turn.messages), *arguments]))
    return turn.least_tokens


def _least_in_text(text: str) -> int:
    return min(len(_UNJOINED.findall(text)), estimate_text(text) * 7 // 8)


def estimate_schemas(tools: Iterable[ToolDeclaration], output: OutputSchema | None) -> int:
    declared: list[object] = [(tool.name, tool.description, tool.parameters) for tool in tools]
    if output:
        declared.append(output.schema)
    return int(len(to_json(declared, fallback=str)) / BYTES_PER_TOKEN) if declared else 0


def estimate_messages(messages: Iterable[Message], profile: Profile = _ANY_MODEL) -> int:
    return sum(_PER_MESSAGE + estimate_parts(message.parts, profile) for message in messages)


def estimate_parts(parts: Iterable[Part], profile: Profile) -> int:
    tokens = 0
    for part in parts:
        if part.type == "tool_result":
            tokens += _PER_MESSAGE + estimate_parts(part.content, profile)
        elif part.type == "tool_call":
            tokens += estimate_text(part.id + part.name + part.raw_arguments, messages=2)
        elif part.type == "media":
            tokens += _estimate_media(part, profile)
        else:
            tokens += estimate_text(part.text)
    return tokens


def _estimate_media(media: MediaPart, profile: Profile) -> int:
    if media.media_type.startswith("image/"):
        if media.detail == "low":
            return _LEAST_PER_IMAGE
        if media.data and (size := image_size(media.data, media.media_type)):
            tokens = size[0] * size[1] // _PIXELS_PER_TOKEN
            return min(max(tokens, _LEAST_PER_IMAGE), _MOST_PER_IMAGE)
    elif media.data and media.media_type == "application/pdf" and (pages := page_count(media.data)):
        return pages * profile.tokens_per_pdf_page
    return _PER_UNMEASURED_ATTACHMENT
