"""What hosts add to a chat-completions reply: citations, their own tools' steps, and media."""

from collections.abc import Iterator, Mapping
from typing import Any

from routing_adapters.wire import Json
from routing_adapters.wire.media import decode_base64, media_from_url
from routing_adapters.wire.replies import merge_sources, present, read_sources
from routing_adapters.wire.server_tools import describe_step
from routing_history.messages import MediaPart, Passage, ServerToolPart

MESSAGE_FIELDS = frozenset({"annotations", "executed_tools", "images", "audio"})
# Perplexity's two lists, of which xAI has the second, and Z.ai's.
ENVELOPE_FIELDS = frozenset({"search_results", "citations", "web_search"})


class Extras:
    """Collects them from a whole reply or from its chunks."""

    def __init__(self) -> None:
        self._cited: list[Passage] = []
        self._listed: dict[str, list[Any]] = {}
        self._steps: dict[object, Json] = {}
        self._images: dict[str, None] = {}
        self._audio: list[bytes] = []

    def read_envelope(self, body: Mapping[str, Any]) -> None:
        # Each chunk repeats the whole list.
        self._listed |= {k: body[k] for k in ENVELOPE_FIELDS if isinstance(body.get(k), list)}

    def read_message(self, fields: Mapping[str, Any]) -> str:
        """Returns the transcript of a spoken answer."""
        notes = fields.get("annotations") or ()
        self._cited += read_sources(
            note.get(note["type"], note) for note in notes if "citation" in note.get("type", "")
        )
        for step in fields.get("executed_tools") or ():  # Groq streams a step before its output.
            self._steps.setdefault(step.get("index", len(self._steps)), {}).update(
                present(step, *step)
            )
        for image in fields.get("images") or ():
            match image:
                case {"image_url": {"url": str(url)}} if url:
                    self._images[url] = None
        audio = fields.get("audio") or {}
        if audio.get("data"):
            self._audio.append(decode_base64(audio["data"]))
        return str(audio.get("transcript") or "")

    def sources(self) -> list[Passage]:
        found = [(s.get("search_results") or {}).get("results") or () for s in self._steps.values()]
        found += [step.get("browser_results") or () for step in self._steps.values()]
        return [*self._citations(), *read_sources(item for items in found for item in items)]

    def steps(self) -> Iterator[ServerToolPart]:
        """For the log and for other routes. These hosts take none of it back."""
        for step in self._steps.values():
            told = present(step, "arguments", "output") if step.get("output") else step
            name = step.get("name") or step.get("type") or "tool"
            yield ServerToolPart(name=name, text=describe_step(told))
        if cited := merge_sources(self._citations()):
            text = describe_step({"cited": [passage.source for passage in cited]})
            yield ServerToolPart(name="web_search", text=text)

    def media(self) -> Iterator[MediaPart]:
        yield from (media_from_url(url, "image/png") for url in self._images)
        if data := b"".join(self._audio):
            # The reply does not name its format, and a stream's is always raw.
            kinds = {b"RIFF": "wav", b"ID3": "mpeg", b"fLaC": "flac", b"OggS": "ogg"}
            kind = next((kind for start, kind in kinds.items() if data.startswith(start)), "pcm")
            yield MediaPart(media_type=f"audio/{kind}", data=data)

    def _citations(self) -> list[Passage]:
        listed = (item for name in sorted(self._listed)[::-1] for item in self._listed[name])
        return [*self._cited, *read_sources(listed)]
