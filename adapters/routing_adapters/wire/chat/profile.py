"""What a model accepts on OpenAI's two APIs. The Responses codec reads this profile too."""

from dataclasses import dataclass
from typing import Literal

from routing_adapters.profile import IMAGES
from routing_adapters.wire.options import ModelProfile


@dataclass(frozen=True, slots=True, kw_only=True)
class OpenAIProfile(ModelProfile):
    """The defaults suit an unknown model on a compatible server: options are sent as given."""

    media_types: frozenset[str] = IMAGES
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    max_stop_sequences: int = 4
    structured_output: Literal["schema", "json", "none"] = "schema"
    """With "json", the server only guarantees JSON, and the schema goes in the instructions."""
    supports_output_schema_with_tools: bool = False
    supports_schema_references: bool = False
    """Without it, a tool's `$ref`s are written out. Ollama drops them, and GLM misreads them."""
    supports_strict_tools: bool = True
    supports_parallel_option: bool = True
    supports_stream_options: bool = True
    supports_cache_key: bool = False
    """Whether `prompt_cache_key` is sent. Some servers refuse a field that they do not know."""
    supports_sampling_while_reasoning: bool = True
    supports_forced_tools_while_reasoning: bool = True
    reasoning_with_tools: Literal["any", "default", "none"] = "any"
    """Which efforts may be sent beside function tools on Chat Completions."""
    requires_thinking_switch: bool = False
    """Whether reasoning is turned on and off with `thinking`, as at DeepSeek."""
    requires_reasoning_on_calls: bool = False
    requires_signatures: bool = False
    """Whether a call needs a thought signature, as on Gemini's compatible endpoint."""
    instructions_in_input: bool = False
    """On Responses, whether the instructions go at the start of the input, to be cached."""
    encrypts_reasoning: bool = False
    pdf_part: Literal["file", "document_url"] = "file"
