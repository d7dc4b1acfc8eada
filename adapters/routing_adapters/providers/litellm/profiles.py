"""What each provider accepts once LiteLLM has translated a request for it."""

import dataclasses
from dataclasses import dataclass, replace
from typing import Any

from routing_adapters.profile import IMAGES, PDF
from routing_adapters.providers.anthropic.profiles import anthropic_profile
from routing_adapters.providers.gemini.profiles import gemini_version
from routing_adapters.providers.litellm.models import Model
from routing_adapters.providers.openai.profiles import AUDIO, chat_profile, responses_profile
from routing_adapters.wire.anthropic.profile import AnthropicProfile
from routing_adapters.wire.chat.profile import OpenAIProfile
from routing_adapters.wire.gemini.profile import GEMINI_MEDIA
from routing_adapters.wire.options import efforts_between

# Elsewhere LiteLLM would download the URL itself, from inside the application's network.
_FETCH_THEIR_OWN_IMAGES = ("openai", "azure", "mistral", "deepseek", "openrouter", "xai", "groq")


@dataclass(frozen=True, slots=True, kw_only=True)
class LiteLLMProfile(OpenAIProfile):
    """For every model but Claude, whose options follow `AnthropicProfile`."""

    max_temperature: float = 2.0
    supports_sampling: bool = True


def litellm_profile(model: Model) -> LiteLLMProfile | AnthropicProfile:
    """The profile of the model's family, with what its host and LiteLLM add."""
    profile: LiteLLMProfile | AnthropicProfile
    if model.api == "anthropic":
        profile = anthropic_profile(model.name)
        if model.provider != "anthropic":  # The clouds enforce schemas for only some models.
            enforces = bool(model.facts.get("supports_native_structured_output"))
            profile = replace(profile, supports_strict=enforces)
    else:
        profile = LiteLLMProfile(**_family_fields(model))
    if model.provider == "bedrock":
        profile = _on_bedrock(profile, model)
    url_types = IMAGES if model.provider in _FETCH_THEIR_OWN_IMAGES else frozenset()
    return replace(profile, media_url_types=url_types)


def _family_fields(model: Model) -> dict[str, Any]:
    if model.api == "gemini":
        return _listed(model) | _gemini(model)
    if model.api == "responses":
        # LiteLLM takes chat messages, whose tool results hold only text.
        fields = dataclasses.asdict(responses_profile(model.name))
        return fields | {"supports_media_in_results": False}
    if model.provider == "mistral":
        return _listed(model) | _mistral(model)
    if model.provider == "deepseek":
        # Its own API has one set of rules, whatever a model is called.
        known = model.name in ("deepseek-chat", "deepseek-reasoner")
        fields = dataclasses.asdict(chat_profile(model.name if known else "deepseek-v4"))
        return fields | {
            "media_types": _listed_media(model) or chat_profile(model.name).media_types
        }
    fields = dataclasses.asdict(chat_profile(model.name, on_azure=model.provider == "azure"))
    if fields["max_tokens_field"] == "max_completion_tokens":  # one of OpenAI's own models
        return fields
    # LiteLLM writes each host's own form of these.
    translated = {
        "pdf_part": "file",
        "requires_thinking_switch": False,
        "requires_signatures": False,
    }
    return fields | translated | _listed(model)


def _listed(model: Model) -> dict[str, Any]:
    if not (facts := model.facts):
        return {}
    fields: dict[str, Any] = {
        "media_types": _listed_media(model),
        "max_output_tokens": facts.get("max_output_tokens"),
        "supports_tools": facts.get("supports_function_calling", True),
    }
    if not facts.get("supports_reasoning"):
        fields["reasoning_efforts"] = ()
    elif levels := facts.get("reasoning_effort_levels"):
        fields["reasoning_efforts"] = tuple(
            e for e in efforts_between("none", "max") if e in levels
        )
    return fields


def _listed_media(model: Model) -> frozenset[str]:
    flags = {"supports_vision": IMAGES, "supports_pdf_input": PDF, "supports_audio_input": AUDIO}
    return frozenset().union(*(types for flag, types in flags.items() if model.facts.get(flag)))


def _gemini(model: Model) -> dict[str, Any]:
    version = gemini_version(model.name)
    efforts = efforts_between("low", "high")
    if model.facts.get("supports_minimal_reasoning_effort"):
        efforts = ("minimal", *efforts)
    if version < (3, 0) and "pro" not in model.name:
        efforts = ("none", *efforts)
    return {
        "call_id_pattern": r"(?!.*__thought__)[a-zA-Z0-9_-]{1,64}",  # LiteLLM cuts an id there.
        "media_types": GEMINI_MEDIA,
        # Gemini 3 Flash refuses text in the same turn as a function's response.
        "requires_reply_to_results": True,
        "reasoning_efforts": efforts if version >= (2, 5) else (),
        "max_stop_sequences": 5,
        "supports_sampling": version < (3, 6) and "3.5-flash-lite" not in model.name,
        "supports_strict_tools": False,
        "supports_parallel_option": False,
        "supports_output_schema_with_tools": version >= (3, 0),
    }


def _mistral(model: Model) -> dict[str, Any]:
    """Mistral refuses other call ids, and a user message straight after a tool's result."""
    media = _listed_media(model) if model.facts else chat_profile(model.name).media_types
    return {
        "call_id_pattern": r"[a-zA-Z0-9]{9}",
        "requires_reply_to_results": True,
        "media_types": media | PDF,  # The API turns a document into text for any model.
        "pdf_part": "document_url",
        "max_temperature": 1.5,
    }


def _on_bedrock(
    profile: LiteLLMProfile | AnthropicProfile, model: Model
) -> LiteLLMProfile | AnthropicProfile:
    profile = replace(
        profile,
        supports_media_in_results=False,  # LiteLLM drops it when it turns results into text.
        supports_later_system=False,
        supports_names=False,
        requires_reply_to_results=True,  # Some models refuse a result beside other content.
    )
    if isinstance(profile, AnthropicProfile):
        return replace(profile, prompt_caching=bool(model.facts.get("supports_prompt_caching")))
    return replace(
        profile,
        media_types=profile.media_types & (IMAGES | PDF),
        max_temperature=1.0,
        structured_output="schema" if model.facts.get("supports_response_schema") else "json",
        supports_strict_tools=False,
        supports_parallel_option=False,
        # LiteLLM asks for the answer as a forced tool call, which would shut out the real tools.
        supports_output_schema_with_tools=False,
    )
