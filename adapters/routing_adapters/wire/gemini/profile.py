"""What a model accepts on generateContent."""

from dataclasses import dataclass
from typing import Literal

from routing_adapters.profile import IMAGES, PDF
from routing_adapters.wire.options import ModelProfile
from routing_history.limits import MIB

GEMINI_MEDIA = IMAGES | PDF | {"image/heic", "image/heif", "audio/*", "video/*"}
# Gemini 3 refuses a call without a thought signature, and takes this for another model's call:
# https://ai.google.dev/gemini-api/docs/thought-signatures
SKIP_SIGNATURE = "skip_thought_signature_validator"


@dataclass(frozen=True, slots=True, kw_only=True)
class GeminiProfile(ModelProfile):
    """The defaults suit the newest models."""

    call_id_pattern: str = r"[a-zA-Z0-9_-]{1,64}"
    media_types: frozenset[str] = GEMINI_MEDIA
    media_url_types: frozenset[str] = GEMINI_MEDIA
    # A request may have 100 MB in base64: https://ai.google.dev/gemini-api/docs/file-input-methods
    max_media_bytes: int | None = 70 * MIB
    max_images: int | None = 3_000
    max_pdf_pages: int | None = 1_000
    tokens_per_pdf_page: int = 560
    supports_media_in_results: bool = True
    thinking: Literal["level", "budget"] = "level"
    """Whether an effort is sent as a level, or as a number of tokens."""
    max_stop_sequences: int = 5
    supports_sampling: bool = False
    supports_output_schema: bool = True
    supports_call_ids: bool = True
    """Whether another model's calls are sent with their ids."""
    requires_signatures: bool = True
    """Whether a call that has no thought signature needs the placeholder for one."""
    reports_server_tools: bool = True
    """Whether the steps of built-in tools can be asked for, as they must be beside functions."""
