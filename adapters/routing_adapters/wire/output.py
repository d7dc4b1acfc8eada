"""Structured output: finding it in an answer, and getting it from a server that also has tools."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any

from pydantic_core import from_json

from routing_adapters.protocol import ChatRequest, Completion, Delta
from routing_adapters.wire import Json
from routing_adapters.wire.options import option_change, schema_in_instructions
from routing_adapters.wire.payload import Payload, Reply
from routing_adapters.wire.replies import Pricing, as_delta, merge_sources
from routing_adapters.wire.schemas import plain_schema
from routing_history.messages import Message

_FENCE = re.compile(r"^```(?:json)?|```$", re.MULTILINE | re.IGNORECASE)
_OPENING_LINE = re.compile(r"^[{\[]", re.MULTILINE)
_TOOLS_FIRST = option_change(
    "let the tools run before the output schema is enforced, as this model cannot do both at once"
)


def final_json(answer: Message) -> str:
    """The JSON that an answer ends on, past remarks and code fences. Else its closing text."""
    closing = takewhile(lambda part: part.type != "server_tool", reversed(answer.parts))
    texts = [part for part in closing if part.type == "text"][::-1]
    final = [part for part in texts if (part.opaque or {}).get("phase") != "commentary"]
    text = "".join(part.text for part in final or texts).strip() or answer.text
    for candidate in _candidates(text):
        try:
            from_json(candidate)
        except ValueError:
            continue
        return candidate
    return text


def _candidates(text: str) -> Iterator[str]:
    yield text
    yield from _FENCE.split(text)[1::2][-1:]
    end = max(text.rfind("}"), text.rfind("]")) + 1
    # An inner object of an answer that is broken must not pass for the answer.
    if opening := re.search(r"[{\[]", text):
        yield text[opening.start() : end]
    for line in list(_OPENING_LINE.finditer(text))[-1:]:
        if not text[: line.start()].rstrip().endswith((",", "[", '":')):
            yield text[line.start() : end]


def write_tools_first(request: ChatRequest, write: Callable[[ChatRequest], Payload]) -> Payload:
    """A request with tools and an output schema, for a model that cannot take both.

    vLLM and Ollama enforce a format from the first token, so the model could call no tool and
    would make a value up: https://github.com/openai/openai-agents-python/issues/3709
    The schema is therefore only asked for. An answer that breaks it is asked for once more, with
    the schema enforced and no tools.
    """
    assert request.output_schema is not None
    asking = schema_in_instructions(request, [])
    extra_body = {**(request.options.extra_body or {}), "tools": None, "toolConfig": None}
    options = request.options.model_copy(update={"tool_choice": None, "extra_body": extra_body})
    enforcing = replace(request, tools=(), options=options)
    if request.options.tool_choice == "none":
        return write(enforcing)
    first = write(asking)
    schema = plain_schema(request.output_schema.schema)
    reader = partial(_ToolsFirstReply, first.reader, schema, partial(write, enforcing))
    return replace(first, changes=[*first.changes, _TOOLS_FIRST], reader=reader)


class _ToolsFirstReply(Reply):
    """Streams nothing of the first response until it is known to stand."""

    def __init__(
        self,
        reader: Callable[[Pricing], Reply],
        schema: Json,
        enforcing: Callable[[], Payload],
        pricing: Pricing,
    ) -> None:
        self._schema, self._enforcing, self._pricing = schema, enforcing, pricing
        self._reply = reader(pricing)
        self._draft: Completion | None = None

    def read(self, body: Any) -> None:
        self._reply.read(body)

    def feed(self, event: Any) -> Delta | None:
        delta = self._reply.feed(event)
        self.finished, self.ended = self._reply.finished, self._reply.ended
        if self._draft:
            return delta
        return Delta(usage=delta.usage) if delta and delta.usage else None

    def end(self) -> None:
        self._reply.end()
        self.finished, self.ended = self._reply.finished, self._reply.ended

    def flush(self) -> Delta | None:
        if self._draft:
            return self._reply.flush()
        return as_delta(self._reply.completion())

    def resume(self, first: Payload) -> Payload | None:
        if self._draft:
            return None
        draft = self._reply.completion()
        if draft.finish_reason != "stop" or _follows(final_json(draft.message), self._schema):
            return None
        payload = self._enforcing()
        self._draft, self._reply = draft, payload.reader(self._pricing)
        self.finished = self.ended = False
        return payload

    def completion(self) -> Completion:
        answer, draft = self._reply.completion(), self._draft
        if draft is None:
            return answer
        sources = merge_sources([*draft.sources, *answer.sources])
        return replace(answer, usage=draft.usage + answer.usage, sources=sources)


def _follows(text: str, schema: Json) -> bool:
    from jsonschema import Draft202012Validator

    try:
        return Draft202012Validator(schema).is_valid(from_json(text))
    except Exception:  # Not JSON, or a schema that only the server can read.
        return False
