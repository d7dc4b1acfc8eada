"""What each generation of Claude accepts."""

import re
from typing import Any

from routing_adapters.profile import IMAGES, PDF
from routing_adapters.wire.anthropic.profile import AnthropicProfile
from routing_adapters.wire.options import efforts_between
from routing_history.limits import MIB

# The limits are 5 MB for an image and 32 MB for a request, both counted in base64:
# https://platform.claude.com/docs/en/build-with-claude/vision#general-limits
CLAUDE_MEDIA_LIMITS: dict[str, Any] = {
    "max_image_side": 8_000,
    "max_image_bytes": 5 * MIB * 3 // 4,
    "max_large_images": 20,
    "max_images": 100,
    "max_media_bytes": 21 * MIB,
    "tokens_per_pdf_page": 2_500,
}


def anthropic_profile(model: str) -> AnthropicProfile:
    """The profile for a name as Anthropic, Bedrock or Vertex spell it."""
    name = model.lower()
    if "claude" not in name:
        return AnthropicProfile()
    found = re.search(r"claude-(?:[a-z]+-)?v?(\d)(?:[.-](\d)(?!\d))?", name)
    # A name without a number is a preview of something new.
    version = (int(found[1]), int(found[2] or 0)) if found else (5, 1)
    opus, haiku = "opus" in name, "haiku" in name
    fields: dict[str, Any] = {
        "media_types": IMAGES | PDF,
        **CLAUDE_MEDIA_LIMITS,
        "max_pdf_pages": 600 if version >= (4, 6) and not haiku else 100,
        "binds_reasoning": version >= (5, 1),
    }
    if version < (3, 7):
        limit = 8_192 if version == (3, 5) else 4_096
        fields |= {"reasoning_efforts": (), "default_max_tokens": limit, "max_output_tokens": limit}
    elif version < (4, 6):
        fields["max_output_tokens"] = 32_000 if opus and version < (4, 5) else 64_000
        if version >= (4, 5):  # Older models count the limit against their window.
            fields["default_max_tokens"] = 16_384
    else:
        levels = efforts_between("low", "max")
        if version == (4, 6):
            levels = tuple(level for level in levels if level != "xhigh")
        always_thinks = "fable" in name or "mythos" in name or (opus and version >= (5, 5))
        fields |= {
            "thinking": "adaptive",
            "reasoning_efforts": levels if always_thinks else ("none", *levels),
            "reasons_by_default": version >= (5, 0),
            "default_max_tokens": 32_000,
            "max_output_tokens": 128_000,
            "supports_forced_tools": version < (5, 1) or haiku,
        }
        if "sonnet" in name and version >= (5, 5):
            fields["thinking_off"] = "between_tools"
    return AnthropicProfile(**fields, supports_strict=version >= (4, 1))
