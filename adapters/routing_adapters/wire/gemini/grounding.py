"""What Gemini says of the searches and pages behind an answer, beside the answer's parts."""

from routing_adapters.wire import Json
from routing_adapters.wire.replies import read_sources
from routing_adapters.wire.server_tools import describe_step
from routing_history.messages import Passage, ServerToolPart

_LISTS = ("webSearchQueries", "groundingChunks", "urlMetadata", "citationSources", "citations")


class Grounding:
    """Collects a candidate's grounding, URL context and citation metadata."""

    def __init__(self) -> None:
        self._found: dict[str, list[Json]] = {}

    def add(self, metadata: Json) -> None:
        for name in _LISTS:
            if items := metadata.get(name):
                # Some streams send each item once, and some send all the items so far.
                known = self._found.setdefault(name, [])
                known += items[len(known) :] if items[: len(known)] == known else items

    @property
    def queries(self) -> set[str]:
        return {str(query) for query in self._found.get("webSearchQueries", ()) if query}

    @property
    def has_other_sources(self) -> bool:
        """Whether it has read pages or files that Google Search did not find."""
        chunks = self._found.get("groundingChunks", ())
        return "urlMetadata" in self._found or any(c.get("retrievedContext") for c in chunks)

    def sources(self) -> list[Passage]:
        if not (found := self._found):
            return []
        # A chunk has one field, named for its kind: web, retrievedContext, maps or image.
        chunks = [c for chunk in found.get("groundingChunks", ()) for c in chunk.values()]
        cited = [{"uri": c.get("sourceUri"), **c} for c in chunks if isinstance(c, dict)]
        cited += [
            {"uri": page.get("retrievedUrl")}
            for page in found.get("urlMetadata", ())
            if page.get("urlRetrievalStatus", "SUCCESS").endswith("SUCCESS")
        ]
        return read_sources(
            [*cited, *found.get("citationSources", ()), *found.get("citations", ())]
        )

    def steps(self) -> list[ServerToolPart]:
        """An account for the log and for other routes. Gemini takes none of it back."""
        told = {name: self._found[name] for name in _LISTS[:3] if name in self._found}
        return [ServerToolPart(name="grounding", text=describe_step(told))] if told else []
