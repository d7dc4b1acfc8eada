"""What the writers of every format's answers share, when we are the server."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from pydantic_core import to_json

from routing_adapters.errors import StreamCutError
from routing_adapters.protocol import CallPiece, Delta, FinishReason
from routing_adapters.wire import Json
from routing_adapters.wire.call_ids import CallIds
from routing_history.messages import MediaPart, Message, ToolCallPart
from routing_history.usage import Usage

Events = Iterable[Json]

KEEP_ALIVE_COMMENT = b": keep-alive\n\n"


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """A finished reply. Its message holds only the calls that the caller should run."""

    message: Message
    finish_reason: FinishReason
    usage: Usage
    model: str
    stop_sequence: str | None = None
    is_refusal: bool = False
    """Whether the text stands in place of what was asked for."""
    extra_fields: Json = field(default_factory=dict)

    @property
    def images(self) -> list[MediaPart]:
        media = (part for part in self.message.parts if part.type == "media")
        return [part for part in media if part.media_type.startswith("image/")]


@dataclass(frozen=True, slots=True)
class Failure:
    """An error, with OpenAI's status and code for it. Other formats translate them."""

    status: int
    code: str | None
    message: str

    def openai_body(self) -> Json:
        family = "server_error" if self.status >= 500 else "invalid_request_error"
        if self.status == 429:
            family = self.code if self.code == "insufficient_quota" else "rate_limit_error"
        return {"message": self.message, "type": family, "param": None, "code": self.code}


class AnswerWriter(ABC):
    """Writes the answer to one request, either whole or as events.

    A stream has one call open at a time, as Messages and Responses demand. Calls that a provider
    interleaves, and text that follows a call, therefore wait for the end.

    Args:
        taken_ids: The call ids in the request, which are read only if the answer has calls.
    """

    writes_images = True

    def __init__(self, taken_ids: Iterable[str] = ()) -> None:
        self._taken_ids = taken_ids
        self._is_open = False
        self._model = ""
        self._usage = Usage()
        self._begun: list[CallPiece] = []
        self._arguments: list[list[str]] = []
        """What was sent of each call that has begun."""
        self._is_interleaved = False
        self._late_text: list[str] = []
        self._late_reasoning: list[str] = []
        self._shown_ids: list[str] = []

    @abstractmethod
    def whole(self, answer: Answer) -> Json:
        """The body of an unstreamed reply."""

    @abstractmethod
    def fail(self, failure: Failure) -> list[Json]:
        """The events that end a stream that has broken."""

    def delta(self, model: str, delta: Delta) -> list[Json]:
        """The events for a piece of the answer. The first content also opens the stream."""
        self._model, self._usage = model, delta.usage or self._usage
        if not (delta.text or delta.reasoning or delta.calls):
            return []
        events = self._open_once()
        if self._begun:
            self._late_text.append(delta.text)
            self._late_reasoning.append(delta.reasoning)
        else:
            events += self._say(delta)
        for piece in delta.calls:
            events += self._add_piece(piece)
        return events

    def finish(self, answer: Answer) -> list[Json]:
        """The events that complete the stream.

        Raises:
            StreamCutError: A call that was streamed is not the one that the answer holds.
        """
        self._model, self._usage = answer.model, answer.usage
        events, calls = self._open_once(), answer.message.tool_calls
        if calls and self._begun:
            events += self._complete_calls(calls)
        for index, call in enumerate(calls[len(self._begun) :], len(self._begun)):
            events += self._begin_call(index, self._shown_id(index, call.id), call.name)
            events += self._add_arguments(index, self._whole_arguments(call))
        late = Delta("".join(self._late_text), "".join(self._late_reasoning))
        return [*events, *self._close(answer, late)]

    def keep_alive(self) -> bytes:
        """What to send when there has been nothing to say for a while."""
        return KEEP_ALIVE_COMMENT

    def encode(self, events: list[Json], *, last: bool = False) -> bytes:
        """The events as server-sent events, each named for its `type`."""
        named = b"event: %b\ndata: %b\n\n"
        return b"".join([named % (event["type"].encode(), to_json(event)) for event in events])

    @abstractmethod
    def _open(self) -> Events: ...

    @abstractmethod
    def _say(self, delta: Delta) -> Events: ...

    @abstractmethod
    def _begin_call(self, index: int, call_id: str, name: str) -> Events: ...

    @abstractmethod
    def _add_arguments(self, index: int, text: str) -> Events: ...

    @abstractmethod
    def _close(self, answer: Answer, late: Delta) -> Events:
        """`late` is what was said after the first call began."""

    def _whole_arguments(self, call: ToolCallPart) -> str:
        return call.raw_arguments

    def _shown_id(self, index: int, call_id: str) -> str:
        if index == len(self._shown_ids):
            self._shown_ids += self._call_ids.for_calls([call_id])
        return self._shown_ids[index]

    @cached_property
    def _call_ids(self) -> CallIds:
        return CallIds(self._taken_ids)

    def _open_once(self) -> list[Json]:
        was_open, self._is_open = self._is_open, True
        return [] if was_open else list(self._open())

    def _add_piece(self, piece: CallPiece) -> Events:
        if piece.index >= len(self._begun) and not self._is_interleaved:
            self._is_interleaved = not self._may_begin(piece)
            if not self._is_interleaved:
                self._begun.append(piece)
                self._arguments.append([])
                shown_id = self._shown_id(piece.index, piece.id)
                yield from self._begin_call(piece.index, shown_id, piece.name)
        if piece.arguments and piece.index == len(self._begun) - 1:
            self._arguments[-1].append(piece.arguments)
            yield from self._add_arguments(piece.index, piece.arguments)

    def _may_begin(self, piece: CallPiece) -> bool:
        # A missing or repeated id is replaced once the answer is whole.
        is_new = piece.id and all(piece.id != other.id for other in self._begun)
        if not (is_new and piece.name and piece.index == len(self._begun)):
            return False
        return not self._begun or bool(self._arguments[-1] and self._sent(-1) is not None)

    def _sent(self, index: int) -> Json | None:
        """The arguments that a call was sent with, if they are a whole object."""
        text = "".join(self._arguments[index])
        return ToolCallPart(id="", name="", raw_arguments=text).parse_arguments()

    def _complete_calls(self, calls: list[ToolCallPart]) -> Events:
        last, sent = len(self._begun) - 1, "".join(self._arguments[-1])
        if last < len(calls) and (whole := calls[last].raw_arguments).startswith(sent):
            self._arguments[-1].append(rest := whole[len(sent) :])
            yield from self._add_arguments(last, rest) if rest else ()
        streamed = [(piece.name, self._sent(piece.index)) for piece in self._begun]
        if streamed != [(call.name, call.parse_arguments()) for call in calls[: last + 1]]:
            raise StreamCutError("The route changed a tool call after it had streamed it.")
