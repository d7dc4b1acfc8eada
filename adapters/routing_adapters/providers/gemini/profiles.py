"""What each generation of Gemini accepts."""

import re
from typing import Any

from routing_adapters.options import ReasoningEffort
from routing_adapters.profile import IMAGES
from routing_adapters.wire.gemini.profile import GeminiProfile
from routing_adapters.wire.options import efforts_between

# The first row that matches the name applies. Any other level is refused:
# https://ai.google.dev/gemini-api/docs/thinking
_EFFORTS: tuple[tuple[str, tuple[ReasoningEffort, ...]], ...] = (
    (r"gemma-4|3\.1-flash-lite-image|nano-banana", ("minimal", "high")),
    (r"gemma|gemini-(1|2\.0)|image|tts", ()),
    (r"2\.5-pro", efforts_between("minimal", "high")),
    (r"gemini-2\.5", efforts_between("none", "high")),
    (r"gemini-3-pro", ("low", "high")),
    (r"gemini-3(\.[1-6])?-flash", efforts_between("minimal", "high")),
    (r"gemini-4-(hydrogen|neon)", efforts_between("low", "xhigh")),
    (r"", efforts_between("low", "high")),
)


def gemini_version(model: str) -> tuple[int, int]:
    """A name without a number, such as gemini-flash-latest, follows the newest release."""
    found = re.search(r"gemini-(\d+)(?:\.(\d+))?", model.lower())
    return (int(found[1]), int(found[2] or 0)) if found else (3, 8)


def gemini_efforts(model: str) -> tuple[ReasoningEffort, ...]:
    return next(efforts for pattern, efforts in _EFFORTS if re.search(pattern, model.lower()))


def gemini_profile(model: str, *, on_vertex: bool = False) -> GeminiProfile:
    """The profile of a Gemini or Gemma model on Google's own APIs."""
    name, version = model.lower(), gemini_version(model)
    is_gemma = "gemma" in name
    is_current = version >= (3, 0) and not is_gemma
    fields: dict[str, Any] = {
        "reasoning_efforts": gemini_efforts(name),
        "thinking": "level" if version >= (3, 0) else "budget",
        "max_output_tokens": 8_192 if version < (2, 5) else 65_536 if version < (4, 0) else None,
        # Later models ignore them: https://github.com/langchain-ai/langchain-google/pull/1897
        "supports_sampling": is_gemma or (version < (3, 6) and "3.5-flash-lite" not in name),
        "supports_media_in_results": is_current,
        "supports_output_schema_with_tools": is_current,
        "supports_call_ids": is_current,
        "requires_signatures": is_current,
        # Vertex has no such setting: https://ai.google.dev/gemini-api/docs/tool-combination
        "reports_server_tools": is_current and not on_vertex,
    }
    if version < (2, 5) and not on_vertex:
        fields["media_url_types"] = frozenset({"video/*"})  # only YouTube's
    if is_gemma:
        fields["media_types"] = IMAGES
    if re.search(r"image|nano-banana|tts|gemma-[123]", name):
        fields |= {"supports_tools": False, "supports_output_schema": False}
    if re.search(r"gemma-[123]", name):
        fields["supports_system_role"] = False
    return GeminiProfile(**fields)
