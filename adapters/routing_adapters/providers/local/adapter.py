"""The adapter for a model that runs in this process."""

import json
import threading
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing
from os import PathLike, fspath
from typing import Any

from routing_adapters.errors import OverloadedError, StreamCutError
from routing_adapters.options import ChatOptions
from routing_adapters.price import Price
from routing_adapters.profile import Profile
from routing_adapters.protocol import Change, ChatRequest, Completion, Delta
from routing_adapters.providers.local.engine import Engine, Generation
from routing_adapters.providers.local.files import context_window_on_disk
from routing_adapters.providers.route_settings import (
    check_limits,
    checked_instructions,
    checked_model,
    checked_price,
    route_options,
)
from routing_adapters.threads import call_function
from routing_history.messages import Message, Part, ReasoningPart, TextPart
from routing_history.usage import Usage

# A small model can repeat itself until its window is full, which takes minutes on a CPU.
DEFAULT_MAX_TOKENS = 1024

_ENGINE_EFFORTS = {"minimal": "low", "max": "xhigh"}
_SAMPLING = ("top_k", "min_p", "repetition_penalty", "frequency_penalty", "presence_penalty")


class LocalAdapter:
    """Runs an open chat model in this process. It needs the `local` extra.

    `model` is a Hugging Face repository id, which is downloaded on first use, or a folder of
    safetensors files. The model reads text only, and calls no tools.
    """

    protocol = "local"
    endpoint = "in-process"
    service_managed_history = False

    def __init__(
        self,
        model: str | PathLike[str],
        *,
        options: ChatOptions | Mapping[str, Any] | None = None,
        context_window: int | None = None,
        instructions: str | None = None,
        price: Price | Mapping[str, float] | None = None,
    ) -> None:
        self.model = checked_model(self, fspath(model) if isinstance(model, PathLike) else model)
        check_limits(context_window)
        self.options = ChatOptions(max_tokens=DEFAULT_MAX_TOKENS).overlaid(route_options(options))
        self._profile = _profile(context_window)
        self.route_instructions = checked_instructions(instructions)
        self.price = checked_price(price)
        self._engine: Engine | None = None
        self._loading = threading.Lock()

    def __repr__(self) -> str:
        return f"LocalAdapter({self.model!r})"

    @property
    def profile(self) -> Profile:
        """Unless it was given, the window is unknown until the model has been downloaded."""
        if self._profile.context_window is None and (window := context_window_on_disk(self.model)):
            self._profile = _profile(window)
        return self._profile

    def preview(self, request: ChatRequest) -> list[Change]:
        return list(_changes(request))

    async def complete(self, request: ChatRequest) -> Completion:
        # The engine's unstreamed call cannot be cancelled.
        async with aclosing(self.stream(request)) as events:
            (completion,) = [event async for event in events if isinstance(event, Completion)]
        return completion

    async def stream(self, request: ChatRequest) -> AsyncGenerator[Delta | Completion, None]:
        engine = self._engine or await call_function(self._load)
        chat = [(message.role, message.text) for message in request.messages]
        generation = Generation(engine, chat, _settings(request))
        deltas: list[Delta] = []
        try:
            while chunk := await call_function(generation.next_chunk):
                piece = chunk.choices[0].delta
                delta = Delta(text=piece.content or "", reasoning=piece.reasoning_content or "")
                if delta.text or delta.reasoning:
                    deltas.append(delta)
                    yield delta
                if chunk.choices[0].finish_reason:
                    yield _completion(deltas, chunk, self.preview(request), self.price)
                    return
        finally:
            generation.stop()
        raise StreamCutError("The local model stopped before the end of its answer.")

    async def prepare(self) -> None:
        """Download and load the model now, so that the first call need not."""
        if self._engine is None:
            await call_function(self._load)

    async def aclose(self) -> None:
        """Free the model's memory. The next call loads it again."""
        self._engine = None

    def _load(self) -> Engine:
        with self._loading:
            self._engine = engine = self._engine or Engine(self.model)
        return engine


def _profile(context_window: int | None) -> Profile:
    return Profile(
        context_window=context_window,
        media_types=frozenset(),
        media_url_types=frozenset(),
        supports_tools=False,
        requires_alternation=True,  # Many chat templates raise an error otherwise.
    )


def _settings(request: ChatRequest) -> dict[str, Any]:
    options = request.options
    effort = options.reasoning_effort
    settings: dict[str, Any] = {
        "max_tokens": options.max_tokens or DEFAULT_MAX_TOKENS,
        "temperature": options.temperature,
        "top_p": options.top_p,
        # The engine matches a one-token stop by its id, and after a space a word has another id.
        "stop_seqs": [space + stop for stop in options.stop or () for space in ("", " ")] or None,
        "reasoning_effort": effort and _ENGINE_EFFORTS.get(effort, effort),
    }
    if request.output_schema:
        settings["grammar_type"] = "json_schema"
        # Given the freedom, a small model writes whitespace until it runs out of tokens.
        compact = {"x-guidance": {"whitespace_pattern": " ?"}}
        settings["grammar"] = json.dumps({**request.output_schema.schema, **compact})
    return settings | {k: v for k, v in (options.extra_body or {}).items() if k in _SAMPLING}


def _changes(request: ChatRequest) -> Iterator[Change]:
    options = request.options
    if request.tools:
        yield Change("tool_schema", "left out the tools, because a local model calls none")
    for name in ("tool_choice", "parallel_tool_calls"):
        if getattr(options, name) is not None:
            yield Change("option", f"left out `{name}`, because a local model calls no tools")
    if (effort := options.reasoning_effort) in _ENGINE_EFFORTS:
        yield Change("option", f"sent reasoning effort {effort!r} as {_ENGINE_EFFORTS[effort]!r}")
    for name in options.extra_body or ():
        if name not in _SAMPLING:
            yield Change("option", f"left out `{name}`, which is not a local sampling setting")


def _completion(
    deltas: list[Delta], last: Any, changes: list[Change], price: Price | None
) -> Completion:
    reason = last.choices[0].finish_reason
    if reason not in ("stop", "length"):
        raise OverloadedError(f"The local model ended its answer with the status {reason!r}.")
    parts: list[Part] = []
    if reasoning := "".join(delta.reasoning for delta in deltas):
        parts.append(ReasoningPart(text=reasoning))
    if text := "".join(delta.text for delta in deltas):
        parts.append(TextPart(text=text))
    usage = Usage(input_tokens=last.usage.prompt_tokens, output_tokens=last.usage.completion_tokens)
    if price:
        usage = usage.model_copy(update={"cost": price.cost(usage)})
    return Completion(Message.assistant(*parts), reason, usage, changes)
