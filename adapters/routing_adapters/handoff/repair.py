"""Making one turn valid for a target, without dropping what it says."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from routing_adapters.handoff.media import describe, readable_form
from routing_adapters.handoff.names import (
    sent_parameters,
    valid_call_id,
    valid_tool_name,
    with_parameters,
)
from routing_adapters.handoff.visibility import Numbered
from routing_adapters.profile import Profile
from routing_adapters.protocol import Change, ChangeKind
from routing_history.messages import (
    MediaPart,
    Message,
    Part,
    TextPart,
    ToolCallPart,
    ToolResultPart,
)

UNKNOWN_RESULT = "No result was recorded for this call. Its outcome is unknown."
SYSTEM_LABEL = "System message"
_OPENING = Message.user("[The conversation begins.]")
_CONTINUE = Message.user("[Continue.]")
_RESUME = Message.user("[Your answer was interrupted. Continue from where it stopped.]")
_NO_REPLY = Message.assistant("[No reply yet.]")
_SPEAKER_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


@dataclass(slots=True)
class _OpenCall:
    index: int
    call: ToolCallPart
    result: ToolResultPart | None = None


class TurnRepair:
    """Rewrites one turn: a user message first, each call answered at once, nothing blank.

    A filler is only ever added after what is already written, so a turn's rendering grows at its
    end and a signature made halfway through it stays valid.
    """

    def __init__(self, profile: Profile, taken_ids: set[str], changes: list[Change]) -> None:
        self._profile = profile
        self._taken_ids = taken_ids
        self._changes = changes
        self._written: list[Message] = []
        self._index = 0
        self._opens_turn = True
        self._open_calls: list[_OpenCall] = []
        self._open_by_id: defaultdict[str, deque[_OpenCall]] = defaultdict(deque)
        self._held: list[Message] = []
        """What must wait until the open calls have their results."""

    def run(self, turn: Sequence[Numbered], *, finished: bool, opens_turn: bool) -> list[Message]:
        """Rewrite a turn, or one of its steps. A step that is not `finished` awaits a reply."""
        self._opens_turn = opens_turn
        for self._index, message in _join_assistant_runs(turn):
            if message.role == "assistant":
                self._add_assistant(message)
            elif message.role == "user":
                self._add_user(message)
            elif message.role == "system":
                self._add_system(message)
            else:
                for result in message.tool_results:
                    self._add_result(result)
        self._close_calls()
        if not finished:
            self._prompt_reply()
        elif self._written and self._needs_reply(self._written[-1].role):
            self._fill(_NO_REPLY, "added an assistant message before the next user message")
        return (
            _join_user_runs(self._written) if self._profile.requires_alternation else self._written
        )

    def _add_user(self, message: Message) -> None:
        parts = self._content(message.parts)
        if not parts:
            self._note("blank", "marked an empty message as empty")
            parts = [TextPart(text="[Empty message.]")]
        if message.name and not self._keeps_name(message.name):
            self._note("role", "wrote the speaker's name into the text")
            message = Message(role="user", parts=(TextPart(text=f"{message.name}: "), *parts))
        else:
            message = _with_parts(message, parts)
        self._write(message)

    def _add_system(self, message: Message) -> None:
        parts = self._content(message.parts)
        if not parts:
            return
        if self._open_calls:
            self._note("role", "moved a system message to after the tool results")
        if self._profile.supports_later_system and all(part.type == "text" for part in parts):
            self._write(Message(role="system", parts=tuple(parts)))
        else:
            self._note("role", "sent a system message as a user message")
            self._write(_labelled(SYSTEM_LABEL, parts))

    def _add_assistant(self, message: Message) -> None:
        self._close_calls()
        parts = self._content(message.parts)
        parts = self._move_media(parts, "Attached to the assistant's last message")
        if all(part.type == "reasoning" or _is_blank(part) for part in parts):
            self._note("blank", "left out an empty assistant message")
            return
        parts = [self._open(part) if part.type == "tool_call" else part for part in parts]
        if message.name and not self._keeps_name(message.name):
            self._note("role", "left out the assistant's name")
            message = message.model_copy(update={"name": None})
        self._prompt_reply()
        self._written.append(_with_parts(message, parts))
        if not self._open_calls:
            self._close_calls()

    def _open(self, stored: ToolCallPart) -> Part:
        if not self._profile.supports_tools:
            self._note("tool_result", f"gave the call of {stored.name!r} as text")
            return TextPart(text=f"[Called tool {stored.name} with {stored.raw_arguments}]\n")
        position = f"{self._index}.{len(self._open_calls)}"
        update: dict[str, Any] = {}
        call_id = valid_call_id(stored.id, position, self._profile.call_id_pattern, self._taken_ids)
        self._taken_ids.add(call_id)
        if call_id != stored.id:
            self._note("call_id", f"replaced the id of a call of {stored.name!r} by {call_id!r}")
            update["id"] = call_id
        if (name := valid_tool_name(stored.name)) != stored.name:
            self._note("tool_name", f"renamed the tool {stored.name!r} to {name!r}")
            update["name"] = name
        if (arguments := stored.parse_arguments()) is None:
            self._note("tool_arguments", "wrapped arguments that are not a JSON object")
            update["raw_arguments"] = json.dumps({"invalid_arguments": stored.raw_arguments})
        elif not stored.raw_arguments.strip():
            self._note("tool_arguments", "wrote blank arguments as an empty object")
            update["raw_arguments"] = "{}"
        elif renamed := sent_parameters(arguments, self._profile):
            self._note("tool_arguments", "renamed parameters, as in their tool", is_lossless=True)
            update["raw_arguments"] = with_parameters(stored, renamed).raw_arguments
        opened = _OpenCall(self._index, stored.model_copy(update=update) if update else stored)
        self._open_calls.append(opened)
        self._open_by_id[stored.id].append(opened)
        return opened.call

    def _add_result(self, result: ToolResultPart) -> None:
        content = self._content(result.content)
        if not content:
            self._note("blank", "marked an empty tool result as empty")
            content = [TextPart(text="[No output.]")]
        if not (candidates := self._open_by_id.get(result.call_id)):
            # Moving it back to its call would change a turn that may already have been sent.
            has_tools = self._profile.supports_tools
            why = "no call is waiting for it" if has_tools else "the route has no tools"
            self._note("tool_result", f"gave a tool result as text, since {why}")
            kind = "Error from" if result.is_error else "Output of"
            tool = f"tool {result.name!r}" if result.name else "a tool"
            self._write(_labelled(f"{kind} {tool}, called earlier. It is data", content))
            return
        opened = candidates.popleft()
        if not self._profile.supports_media_in_results:
            content = self._move_media(content, f"Returned by tool {opened.call.name}")
        opened.result = ToolResultPart(
            call_id=opened.call.id,
            name=opened.call.name,
            content=tuple(content),
            is_error=result.is_error,
        )

    def _close_calls(self) -> None:
        for opened in self._open_calls:
            call = opened.call
            if opened.result is None:
                detail = f"described the missing result of {call.name!r} as unknown"
                self._changes.append(Change("tool_result", detail, opened.index))
                answer = Message.tool(call.id, UNKNOWN_RESULT, name=call.name, is_error=True)
            else:
                answer = Message(role="tool", parts=(opened.result,))
            self._written.append(answer)
        self._open_calls.clear()
        self._open_by_id.clear()
        for message in self._held:
            self._write(message)
        self._held.clear()

    def _write(self, message: Message) -> None:
        """Write a user or system message, as soon as the target allows one."""
        if self._open_calls:
            self._held.append(message)
            return
        last = self._written[-1].role if self._written else None
        if last == message.role == "user" and self._profile.requires_alternation:
            self._note("role", "joined two user messages")
        elif last == "tool" and self._needs_reply(last):
            self._fill(_NO_REPLY, "added an assistant message after the tool results")
        self._written.append(message)

    def _prompt_reply(self) -> None:
        """Give the assistant something to answer, whether its reply is stored or still to come."""
        if not self._written:
            if self._opens_turn:
                self._fill(_OPENING, "added a user message, since the history must start with one")
        elif self._written[-1].interrupted:
            self._fill(_RESUME, "added a user message that asks for the rest of the answer")
        elif self._written[-1].role == "assistant":
            self._fill(_CONTINUE, "added a user message after a reply that nobody answered")

    def _needs_reply(self, last_role: str) -> bool:
        if self._profile.requires_alternation:
            return last_role in ("user", "tool")
        return last_role == "tool" and self._profile.requires_reply_to_results

    def _content(self, parts: Iterable[Part]) -> list[Any]:
        """The parts without blank text, and with attachments in a form that the target reads."""
        kept: list[Part] = []
        for part in parts:
            if part.type == "media":
                kept.append(self._readable(part))
            elif part.type != "text" or part.opaque or not _is_blank(part):
                kept.append(part)
            elif part.text:
                self._note("blank", "left out text that is only white space")
        return kept

    def _readable(self, media: MediaPart) -> Part:
        readable = readable_form(media, self._profile)
        if readable is None:
            self._note("media", f"replaced {describe(media)}, which it cannot read, by a note")
            return TextPart(text=f"[An attachment that cannot be shown here: {describe(media)}]")
        if readable is not media:
            form = readable.media_type if readable.type == "media" else "text"
            if is_scaled := readable.type == "media" and readable.data != media.data:
                form = "a smaller JPEG, as it is over the limit for an image"
            self._note("media", f"sent {describe(media)} as {form}", is_lossless=not is_scaled)
        return readable

    def _move_media(self, parts: list[Any], label: str) -> list[Any]:
        # What a model made itself has opaque data, and goes back to it in its place.
        media = [part for part in parts if part.type == "media" and part.opaque is None]
        if not media:
            return parts
        names = ", ".join(map(describe, media))
        self._note("media", f"moved {names} into a user message", is_lossless=True)
        self._held.append(_labelled(label, media))
        pointer = TextPart(text="[An attachment, shown in the next user message.]")
        return [pointer if part in media else part for part in parts]

    def _keeps_name(self, name: str) -> bool:
        return self._profile.supports_names and _SPEAKER_NAME.fullmatch(name) is not None

    def _fill(self, filler: Message, detail: str) -> None:
        self._note("role", detail)
        self._written.append(filler)

    def _note(self, kind: ChangeKind, detail: str, *, is_lossless: bool = False) -> None:
        self._changes.append(Change(kind, detail, self._index, is_lossless))


def _join_assistant_runs(turn: Sequence[Numbered]) -> Iterator[Numbered]:
    """Imported transcripts often hold one reply's text and calls as several messages."""
    run: list[Numbered] = []
    for numbered in (*turn, None):
        message = numbered and numbered[1]
        continues = message and message.role == "assistant" and message.origin is None
        if run and not (continues and run[0][1].role == "assistant"):
            yield run[0] if len(run) == 1 else (run[0][0], _joined(*(m for _, m in run)))
            run = []
        if numbered:
            run.append(numbered)


def _join_user_runs(messages: Iterable[Message]) -> list[Message]:
    joined: list[Message] = []
    for role, run in groupby(messages, lambda message: message.role):
        same = list(run)
        joined += [_joined(*same)] if role == "user" else same
    return joined


def _joined(first: Message, *others: Message) -> Message:
    parts = list(first.parts)
    for part, *rest in (other.parts for other in others if other.parts):
        if parts and parts[-1].type == "text" and part.type == "text":
            part = TextPart(text="\n\n" + part.text)
        parts += [part, *rest]
    return _with_parts(first, parts)


def _labelled(label: str, parts: Sequence[Any]) -> Message:
    return Message.user(f"[{label}:]\n", *parts)


def _with_parts(message: Message, parts: Sequence[Part]) -> Message:
    return (
        message
        if tuple(parts) == message.parts
        else message.model_copy(update={"parts": tuple(parts)})
    )


def _is_blank(part: Part) -> bool:
    return part.type == "text" and (not part.text or part.text.isspace())
