"""Running the client's hooks in one turn."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from routing_adapters.protocol import ChatRequest, Completion, TurnContext
from routing_adapters.threads import call_function
from routing_client.core.groups import AnswerCheck
from routing_client.core.hooks import (
    AnswerEvent,
    AttemptEvent,
    HookEvent,
    Hooks,
    InputEvent,
    RequestEvent,
    ToolResultEvent,
    running_hook,
)
from routing_client.core.inputs import read_messages
from routing_client.core.response import Attempt
from routing_client.core.tools import result_of
from routing_client.turns.base_writer import Writer
from routing_history.errors import ConfigurationError, RoutingClientError
from routing_history.limits import check_message
from routing_history.messages import Message, Origin, Part, Passage, ToolCallPart, ToolResultPart
from routing_history.usage import Usage

HookMethods = Mapping[str, Sequence[Callable[[Any], Any]]]

HOOK_ORIGIN = Origin(protocol="Hooks", model="Hooks")
_NAMES = [name for name in vars(Hooks) if name.startswith("on_")]


class HookError(Exception):
    """Carries a hook's error past the retries and fallbacks, which would take it for a route's."""

    def __init__(self, error: RoutingClientError) -> None:
        self.error = error


def hook_methods(hooks: Iterable[Hooks]) -> HookMethods:
    """The methods that are overridden, by name and in order."""
    methods: dict[str, list[Callable[[Any], Any]]] = {}
    for hook in hooks:
        if not isinstance(hook, Hooks):
            raise ConfigurationError(f"`hooks` takes instances of `Hooks`, not {hook!r}.")
        for name in dir(hook):
            if name in _NAMES:
                method = getattr(hook, name)
                if getattr(method, "__func__", None) is not getattr(Hooks, name):
                    methods.setdefault(name, []).append(method)
            elif name.startswith("on_") and (meant := get_close_matches(name, _NAMES, 1, 0.8)):
                raise ConfigurationError(
                    f"{type(hook).__name__}.{name} would never be called. Name it {meant[0]}."
                )
    return methods


class HookRunner:
    """Builds each event, and checks what the hooks return."""

    def __init__(self, methods: HookMethods, writer: Writer, context: TurnContext) -> None:
        self._methods, self._writer, self._context = methods, writer, context

    def __contains__(self, name: str) -> bool:
        return name in self._methods

    async def on_input(
        self,
        messages: list[Message],
        route: str | None,
        *,
        history: Sequence[Message] | None = None,
    ) -> tuple[list[Message], Message | None]:
        """The input to use, and the answer if a hook has given one."""
        answer = None
        for hook in self._hooks("on_input"):
            given = await self._call(hook, InputEvent, route, history, messages=tuple(messages))
            if given is None:
                continue
            if not (new := read_messages(given)):
                raise _wrong(hook, "no messages", "messages, or raise to stop the turn")
            if new[-1].role == "assistant" and not (messages and messages[-1].role == "assistant"):
                answer = new.pop().model_copy(update={"origin": HOOK_ORIGIN})
            messages = new
        return await self.on_tool_results(messages, route), answer

    async def on_request(self, request: ChatRequest, route: str | None, task: str) -> ChatRequest:
        for hook in self._hooks("on_request"):
            given = await self._call(hook, RequestEvent, route, request=request, task=task)
            if not isinstance(given, ChatRequest | None):
                raise _wrong(hook, f"a {type(given).__name__}", "a `ChatRequest`")
            request = given or request
        return request

    async def on_attempt(self, attempt: Attempt, usage: Usage, task: str) -> None:
        for hook in self._hooks("on_attempt"):
            fields = {"attempt": attempt, "usage": usage, "task": task}
            await self._call(hook, AttemptEvent, attempt.route, None, **fields)

    async def on_answer(self, answer: Completion, passages: Sequence[Passage]) -> Completion:
        """The same object, unless a hook has changed the message."""
        message = answer.message
        route = message.origin.route if message.origin else None
        for hook in self._hooks("on_answer"):
            given = await self._call(hook, AnswerEvent, route, message=message, passages=passages)
            if isinstance(given, str):
                given = message if given == message.text else _with_text(message, given)
            if not (given is None or (isinstance(given, Message) and given.role == "assistant")):
                raise _wrong(hook, f"a {type(given).__name__}", "text or `Message.assistant(...)`")
            message = given or message
        if message == answer.message:
            return answer
        message = _replacing(answer.message, message)
        check_message(message)
        finish_reason = answer.finish_reason
        if finish_reason in ("stop", "tool_calls"):
            finish_reason = "tool_calls" if message.tool_calls else "stop"
        return Completion(
            message,
            finish_reason,
            answer.usage,
            answer.changes,
            stop_sequence=answer.stop_sequence,
            is_refusal=answer.is_refusal,
        )

    async def check_answer(
        self, check: AnswerCheck, answer: Completion, passages: Sequence[Passage]
    ) -> bool:
        """Ask a cascade's check, which takes the same event as `on_answer`."""
        fields = {"message": answer.message, "passages": passages}
        verdict = await self._call(check, AnswerEvent, answer.route, None, **fields)
        return bool(verdict)

    async def on_tool_results(
        self, messages: Sequence[Message], route: str | None, call: ToolCallPart | None = None
    ) -> list[Message]:
        """The messages with each result passed. Without `call`, each result's own is looked up."""
        if "on_tool_result" not in self or not any(m.tool_results for m in messages):
            return list(messages)
        earlier = () if call else self._writer.messages
        calls = {made.id: made for message in earlier for made in message.tool_calls}
        passed = []
        for message in messages:
            parts: list[Part] = []
            for part in message.parts:
                if part.type == "tool_call":
                    calls[part.id] = part
                elif part.type == "tool_result":
                    unknown = ToolCallPart(id=part.call_id, name=part.name or "")
                    part = await self._result(call or calls.get(part.call_id, unknown), part, route)
                parts.append(part)
            is_same = tuple(parts) == message.parts
            passed.append(
                message if is_same else message.model_copy(update={"parts": tuple(parts)})
            )
        return passed

    async def _result(
        self, call: ToolCallPart, result: ToolResultPart, route: str | None
    ) -> ToolResultPart:
        for hook in self._hooks("on_tool_result"):
            given = await self._call(hook, ToolResultEvent, route, call=call, result=result)
            if isinstance(given, Message) and len(given.tool_results) == 1:
                given = given.tool_results[0]
            if not isinstance(given, ToolResultPart | str | None):
                raise _wrong(hook, f"a {type(given).__name__}", "text or a `ToolResultPart`")
            if given is not None and given is not result:
                is_error = result.is_error if isinstance(given, str) else given.is_error
                [new] = result_of(call, given).tool_results
                result = result.model_copy(update={"content": new.content, "is_error": is_error})
        return result

    def _hooks(self, name: str) -> Sequence[Callable[[Any], Any]]:
        # These two see every model call, so their own side calls would never end.
        return (
            ()
            if running_hook.get() in ("on_request", "on_attempt")
            else self._methods.get(name, ())
        )

    async def _call(
        self,
        hook: Callable[[Any], Any],
        kind: type[HookEvent],
        route: str | None,
        history: Sequence[Message] | None = None,
        **fields: Any,
    ) -> Any:
        event = kind(
            session_id=self._writer.session_id,
            route=route,
            context=self._context,
            history=tuple(self._writer.messages if history is None else history),
            **fields,
        )
        token = running_hook.set(_HOOK_OF[kind])
        try:
            return await call_function(hook, event)
        except RoutingClientError as error:
            raise HookError(error) from None
        finally:
            running_hook.reset(token)


_HOOK_OF = {
    InputEvent: "on_input",
    RequestEvent: "on_request",
    AttemptEvent: "on_attempt",
    AnswerEvent: "on_answer",
    ToolResultEvent: "on_tool_result",
}


def _with_text(message: Message, text: str) -> Message:
    return Message.assistant(text, *message.tool_calls, refused=message.refused)


def _replacing(original: Message, new: Message) -> Message:
    """The new message, with no copy left of what was taken out."""
    parts = []
    for part in new.parts:
        is_unchanged = part in original.parts
        # The model's own reasoning may repeat it, also in encrypted form.
        if part.type == "reasoning" and is_unchanged:
            continue
        # So may a provider's data on a changed part, such as its citations.
        if part.type in ("text", "reasoning", "server_tool") and not is_unchanged:
            part = part.model_copy(update={"opaque": None})
        parts.append(part)
    kept = {
        "parts": tuple(parts),
        "origin": original.origin,
        "state": original.state if new.state is None else new.state,
        "finished": original.finished or new.finished,
        "refused": original.refused or new.refused,
    }
    return new.model_copy(update=kept)


def _wrong(hook: Callable[..., Any], gave: str, wanted: str) -> ConfigurationError:
    name = getattr(hook, "__qualname__", "A hook")
    return ConfigurationError(f"{name} returned {gave}. It must return None or {wanted}.")
