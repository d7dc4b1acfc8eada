"""Messages as Gemini's contents."""

import base64
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from routing_adapters.profile import PDF
from routing_adapters.wire import Json
from routing_adapters.wire.gemini.profile import SKIP_SIGNATURE, GeminiProfile
from routing_adapters.wire.media import media_base64
from routing_adapters.wire.paragraphs import as_written
from routing_adapters.wire.payload import encode_items
from routing_history.messages import MediaPart, Message, Part, ToolResultPart

_PLACEHOLDER = base64.b64encode(SKIP_SIGNATURE.encode()).decode()  # The field holds bytes.
# https://ai.google.dev/gemini-api/docs/function-calling#multimodal-function-responses
_RESULT_MEDIA = PDF | {"image/png", "image/jpeg", "image/webp"}


@lru_cache(maxsize=256)
def turn_encoder(profile: GeminiProfile) -> Callable[[Sequence[Message]], bytes]:
    """The same function for the same profile, so that a turn is encoded once."""
    return lambda messages: encode_items(write_contents(messages, profile))


def write_contents(messages: Sequence[Message], profile: GeminiProfile) -> Iterator[Json]:
    """Handed-off messages. The results of one round share a content, which holds nothing else."""
    ids_sent: set[str] = set()
    for role, run in groupby(messages, lambda message: message.role):
        if role == "tool":
            yield from _write_results([r for m in run for r in m.tool_results], ids_sent)
            continue
        for message in run:
            parts = [new for p in message.parts for new in _write_part(p, profile, ids_sent)]
            if role == "assistant" and profile.requires_signatures:
                for first_call in [part for part in parts if "functionCall" in part][:1]:
                    first_call.setdefault("thoughtSignature", _PLACEHOLDER)
            if parts:
                yield {"role": "model" if role == "assistant" else "user", "parts": parts}


def _write_part(part: Part, profile: GeminiProfile, ids_sent: set[str]) -> Iterator[Json]:
    own: Json = getattr(part, "opaque", None) or {}
    if "part" in own:
        yield own["part"]
    elif part.type == "text":
        yield from _split(as_written(part)[0], own) if own else [{"text": part.text}]
    elif part.type == "reasoning":
        yield from (piece | {"thought": True} for piece in _split(part.text, own))
    elif part.type == "media":
        yield _write_media(part) | own.get("fields", {})
    elif part.type == "tool_call":
        call: Json = {"name": part.name, "args": part.arguments}
        if own.get("has_id", profile.supports_call_ids):
            ids_sent.add(part.id)
            call["id"] = part.id
        yield {"functionCall": call, **own.get("fields", {})}


def _split(text: str, own: Json) -> Iterator[Json]:
    """A signature must stay on the very piece of text that it came with."""
    done = 0
    for start, end, fields in own.get("pieces", ()):
        if between := text[done:start]:
            yield {"text": between}
        yield {"text": text[start:end], **fields}
        done = end
    if text[done:]:
        yield {"text": text[done:]}


def _write_results(results: Sequence[ToolResultPart], ids_sent: set[str]) -> Iterator[Json]:
    responses, following = [], []
    for result in results:
        # As text, since a `$ref` key in an object would be read as a pointer to an attachment.
        output = {"error" if result.is_error else "output": result.text}
        response: Json = {"name": result.name, "response": output}
        if result.call_id in ids_sent:
            response["id"] = result.call_id
        for media in (part for part in result.content if part.type == "media"):
            if media.data is not None and media.media_type in _RESULT_MEDIA:
                response.setdefault("parts", []).append(_write_media(media))
            else:
                following += [{"text": f"[Returned by tool {result.name}:]"}, _write_media(media)]
        responses.append({"functionResponse": response})
    yield {"role": "user", "parts": responses}
    # Text in the same content is refused: https://github.com/google/oss-rebuild/pull/1559
    if following:
        yield {"role": "user", "parts": following}


def _write_media(media: MediaPart) -> Json:
    if media.url:
        return {"fileData": {"mimeType": media.media_type, "fileUri": media.url}}
    return {"inlineData": {"mimeType": media.media_type, "data": media_base64(media)}}
