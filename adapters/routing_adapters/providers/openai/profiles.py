"""What each family of models accepts on OpenAI's two APIs and on servers that copy them."""

import re
from dataclasses import replace
from typing import Any

from routing_adapters.profile import IMAGES, PDF
from routing_adapters.providers.anthropic.profiles import CLAUDE_MEDIA_LIMITS
from routing_adapters.providers.gemini.profiles import gemini_efforts
from routing_adapters.wire.anthropic.profile import PARAMETER_NAMES
from routing_adapters.wire.chat.profile import OpenAIProfile
from routing_adapters.wire.options import EFFORTS, efforts_between
from routing_history.limits import MIB

AUDIO = frozenset({"audio/wav", "audio/x-wav", "audio/mpeg", "audio/mp3"})
_RESPONSES_AUDIO = AUDIO | {"audio/mp4", "audio/webm", "audio/ogg"}
_TEXT_ONLY: dict[str, Any] = {"media_types": frozenset()}
_MISTRAL = r"(open-|labs-)?(mi|code|dev|magi|mini)stral|(open-)?mixtral|pixtral|voxtral"

# Every row whose pattern matches the start of the name applies, and a later row wins. The limits
# of OpenAI's models agree with those that Pydantic AI checked against the API:
# https://github.com/pydantic/pydantic-ai/blob/main/pydantic_ai_slim/pydantic_ai/profiles/openai.py
_FAMILIES: tuple[tuple[str, dict[str, Any]], ...] = (
    (
        r"claude-",
        {
            "media_types": IMAGES | PDF,
            "parameter_name_pattern": PARAMETER_NAMES,
            **CLAUDE_MEDIA_LIMITS,
        },
    ),
    # https://developers.openai.com/api/docs/guides/images-vision#image-input-requirements
    (r"(chat)?gpt-(?!oss)|o\d|codex-", {"max_images": 500}),
    (r"(chat)?gpt-(?!oss)|o\d|codex-|grok-", {"max_image_bytes": 20 * MIB}),
    (
        r"(chat)?gpt-(?!oss)|o\d|codex-|claude-|grok-|gemini-(?![12])",
        {"supports_output_schema_with_tools": True},
    ),
    (r"(chat)?gpt-(?!oss)|o\d|codex-|claude-", {"supports_schema_references": True}),
    (r"gemini-", {"media_types": IMAGES | PDF | AUDIO, "max_stop_sequences": 5}),
    (r"gemini-(?![12])", {"requires_signatures": True}),
    (
        r"(chat)?gpt-(?!oss)|o\d|codex-",
        {
            "media_types": IMAGES | PDF,
            "max_tokens_field": "max_completion_tokens",
            "reasoning_efforts": (),
            "supports_later_system": True,
            "supports_names": True,
            "supports_cache_key": True,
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
    # These put `instructions` after the input, where it is never cached:
    # https://developers.openai.com/api/docs/guides/prompt-caching#how-prefix-matching-works
    (r"gpt-6\.[2-9]|gpt-[7-9]", {"instructions_in_input": True}),
    # The search models refuse any effort, sampling options and function tools.
    (
        r"gpt-.*-search-(api|preview)",
        {
            "reasoning_efforts": (),
            "reasons_by_default": True,
            "supports_sampling_while_reasoning": False,
            "supports_tools": False,
        },
    ),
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
            # https://api-docs.deepseek.com/guides/thinking_mode
            "reasoning_efforts": ("none", "low", "high", "max"),
            "supports_output_schema_with_tools": True,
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
    # Any other effort is refused: https://docs.mistral.ai/capabilities/reasoning/
    (
        r"m(ag)?istral-(small|medium)-(latest|2[6-9]\d\d)|mistral-medium($|-3)",
        {"reasoning_efforts": ("none", "high")},
    ),
    (r"mistral-large-(latest|4)", {"reasoning_efforts": efforts_between("low", "high")}),
    # Kimi refuses sampling options and a forced tool while it thinks, and a call without
    # `reasoning_content`: https://platform.kimi.ai/docs/guide/use-thinking-models
    (
        r"kimi-(k2\.[5-9]|k2-thinking|thinking|k[3-9])[^:]*$",
        {
            "reasoning_efforts": (),
            "reasons_by_default": True,
            "max_stop_sequences": 5,
            "supports_sampling_while_reasoning": False,
            "supports_forced_tools_while_reasoning": False,
            "requires_reasoning_on_calls": True,
        },
    ),
    (
        r"kimi-k2\.[56][^:]*$",
        {"reasoning_efforts": ("none", "high"), "requires_thinking_switch": True},
    ),
    (r"kimi-k[3-9]", {"reasoning_efforts": ("low", "high", "max")}),
    # Grok refuses `stop`, GIFs, and an effort that the model does not have:
    # https://docs.x.ai/developers/model-capabilities/text/reasoning
    (
        r"grok-",
        {"media_types": IMAGES - {"image/gif"}, "max_stop_sequences": 0, "reasoning_efforts": ()},
    ),
    (r"grok-4\.20.*non-reasoning", {"max_stop_sequences": 4}),
    (
        r"grok-(4\.3|latest|3$|4-0709|4(-1)?-fast)",
        {"reasoning_efforts": ("none", *efforts_between("low", "high"))},
    ),
    (r"grok-3-mini", {"reasoning_efforts": ("none", "low", "high")}),
    (r"grok-(4\.[56]|build-latest)", {"reasoning_efforts": efforts_between("low", "high")}),
    (r"grok-(4\.[7-9]|[5-9])", {"reasoning_efforts": efforts_between("low", "xhigh")}),
)


def chat_profile(model: str, *, on_azure: bool = False) -> OpenAIProfile:
    """The profile of a model on Chat Completions."""
    profile = _family_profile(model)
    if on_azure:  # It refuses a `file` part here, and takes one on Responses.
        profile = replace(profile, media_types=profile.media_types - PDF)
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
        media_types=profile.media_types | _RESPONSES_AUDIO
        if hears
        else profile.media_types - AUDIO,
        media_url_types=IMAGES | PDF,
        supports_media_in_results=profile.media_types >= PDF,
        supports_names=False,
        supports_cache_key=True,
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
    if _bare_name(model).startswith("gemini-"):
        fields["reasoning_efforts"] = gemini_efforts(model)
    if "/" in model and "kimi" in model.lower():  # At another host, which has its own efforts.
        fields |= {"reasoning_efforts": EFFORTS, "requires_thinking_switch": False}
    return OpenAIProfile(**fields)


def _bare_name(model: str) -> str:
    """Without a gateway's "vendor/" or a fine-tune's "ft:"."""
    return model.lower().rpartition("/")[2].removeprefix("ft:")
