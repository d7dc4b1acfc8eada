"""What each family of models accepts on OpenAI's two APIs and on servers that copy them."""

import re
from dataclasses import replace
from typing import Any

from routing_adapters.profile import IMAGES, PDF
from routing_adapters.wire.chat.profile import OpenAIProfile
from routing_adapters.wire.options import efforts_between

AUDIO = frozenset({"audio/wav", "audio/x-wav", "audio/mpeg", "audio/mp3"})


_TEXT_ONLY: dict[str, Any] = {"media_types": frozenset()}
_MISTRAL = r"(open-|labs-)?(mi|code|dev|magi|mini)stral|(open-)?mixtral|pixtral|voxtral"

# Every row whose pattern matches the start of the name applies, and a later row wins. The limits
# of OpenAI's models agree with those that Pydantic AI checked against the API:
# https://github.com/pydantic/pydantic-ai/blob/main/pydantic_ai_slim/pydantic_ai/profiles/openai.py
_FAMILIES: tuple[tuple[str, dict[str, Any]], ...] = (
    (r"claude-|gemini-", {"media_types": IMAGES | PDF}),
    (
        r"(chat)?gpt-(?!oss)|o\d|codex-",
        {
            "media_types": IMAGES | PDF,
            "max_tokens_field": "max_completion_tokens",
            "reasoning_efforts": (),
            "supports_later_system": True,
            "supports_names": True,
        },
    ),
    (
        r"gpt-3|gpt-4($|-)",
        {"structured_output": "json", "max_output_tokens": 4_096, **_TEXT_ONLY},
    ),
    (r"gpt-4($|-0613|-32k)", {"structured_output": "none"}),
    (r"gpt-4-turbo", {"media_types": IMAGES}),
    (r"(chat)?gpt-4o|gpt-5-chat", {"max_output_tokens": 16_384}),
    (r"gpt-4o-2024-05-13", {"structured_output": "json", "max_output_tokens": 4_096}),
    (r"gpt-4\.1", {"max_output_tokens": 32_768}),
    (r"gpt-.*audio", {"media_types": AUDIO, "structured_output": "none"}),
    (
        r"o\d|codex-|gpt-[5-9](?!-chat)",
        {
            "reasoning_efforts": efforts_between("low", "high"),
            "reasons_by_default": True,
            "encrypts_reasoning": True,
            "supports_sampling_while_reasoning": False,
            "max_stop_sequences": 0,
            "min_output_tokens": 16,
            "max_output_tokens": 128_000,
        },
    ),
    (r"o\d", {"max_output_tokens": 100_000, "supports_parallel_option": False}),
    (r"o[13]-mini|o1-preview", _TEXT_ONLY),
    (
        r"o1-(mini|preview)",
        {
            "reasoning_efforts": (),
            "structured_output": "none",
            "supports_system_role": False,
            "supports_later_system": False,
            "supports_tools": False,
        },
    ),
    (r"gpt-5($|-(?!chat|codex))", {"reasoning_efforts": efforts_between("minimal", "high")}),
    (r"gpt-5\.1", {"reasoning_efforts": ("none", *efforts_between("low", "high"))}),
    (r"gpt-5\.[2-5]", {"reasoning_efforts": ("none", *efforts_between("low", "xhigh"))}),
    (r"gpt-5\.[6-9]|gpt-[6-9]", {"reasoning_efforts": ("none", *efforts_between("low", "max"))}),
    (r"gpt-5\.[1-4](?!.*(pro|chat|codex))", {"reasons_by_default": False}),
    (r"gpt-5\.1-codex", {"reasoning_efforts": efforts_between("low", "high")}),
    (r"gpt-5\.[2-9]-codex", {"reasoning_efforts": efforts_between("low", "xhigh")}),
    (r"gpt-5\.\d-chat", {"reasoning_efforts": ("medium",), "max_output_tokens": 16_384}),
    (r"gpt-5-pro", {"reasoning_efforts": ("high",)}),
    (r"gpt-5\.\d-pro", {"reasoning_efforts": efforts_between("medium", "xhigh")}),
    (r"gpt-6(\.\d)?-astra|gpt-6\.\d-sol", {"reasoning_efforts": efforts_between("low", "max")}),
    (r"gpt-5\.[46-9]|gpt-[6-9]", {"reasoning_with_tools": "none"}),
    (r"gpt-5\.5", {"reasoning_with_tools": "default"}),
    (r"gpt-6\.1-sol", {"supports_later_system": False}),
    (
        r"gpt-oss",
        {
            "reasoning_efforts": efforts_between("low", "high"),
            "reasons_by_default": True,
            **_TEXT_ONLY,
        },
    ),
    (r"deepseek(?!.*(flash|vision|vl|ocr))", _TEXT_ONLY),
    (
        r"deepseek-(chat|reasoner|flash|pro|v[4-9])[^:]*$",
        {
            "reasoning_efforts": ("none", "high", "max"),
            "reasons_by_default": True,
            "max_stop_sequences": 16,
            "structured_output": "json",
            "supports_strict_tools": False,
            "supports_forced_tools_while_reasoning": False,
            "requires_thinking_switch": True,
            # A call without `reasoning_content`: https://github.com/earendil-works/pi/issues/3636
            "requires_reasoning_on_calls": True,
        },
    ),
    (r"deepseek-chat", {"reasons_by_default": False}),
    (r"deepseek-reasoner", {"reasoning_efforts": ("high",)}),
    (
        _MISTRAL,
        {
            # Any other id is refused: https://github.com/nearai/ironclaw/issues/1241
            "call_id_pattern": r"[a-zA-Z0-9]{9}",
            "reasoning_efforts": (),
            "requires_reply_to_results": True,
        },
    ),
    (
        rf"({_MISTRAL}).*-(latest|\d{{4}})$",  # the names on Mistral's own API
        {"media_types": IMAGES | PDF, "pdf_part": "document_url", "supports_stream_options": False},
    ),
    (r"(open-)?(codestral|devstral|mixtral|mistral-(nemo|7b|tiny))", _TEXT_ONLY),
)


def chat_profile(model: str) -> OpenAIProfile:
    """The profile of a model on Chat Completions."""
    profile = _family_profile(model)
    if profile.encrypts_reasoning:  # OpenAI takes "max" on Responses alone.
        efforts = tuple(effort for effort in profile.reasoning_efforts if effort != "max")
        return replace(profile, reasoning_efforts=efforts)
    return profile


def responses_profile(model: str) -> OpenAIProfile:
    """The profile of a model on Responses."""
    profile = _family_profile(model)
    hears = _bare_name(model).startswith("gpt-6.3-astra")
    return replace(
        profile,
        call_id_pattern=r"[a-zA-Z0-9_-]{1,64}",
        media_types=profile.media_types | AUDIO if hears else profile.media_types - AUDIO,
        media_url_types=IMAGES | PDF,
        supports_media_in_results=profile.media_types >= PDF and not hears,
        supports_names=False,
        min_output_tokens=16,
        max_stop_sequences=0,
        reasoning_with_tools="any",
        requires_thinking_switch=False,
    )


def _family_profile(model: str) -> OpenAIProfile:
    fields: dict[str, Any] = {}
    for pattern, quirks in _FAMILIES:
        if re.match(pattern, _bare_name(model)):
            fields |= quirks
    return OpenAIProfile(**fields)


def _bare_name(model: str) -> str:
    """Without a gateway's "vendor/" or a fine-tune's "ft:"."""
    return model.lower().rpartition("/")[2].removeprefix("ft:")
