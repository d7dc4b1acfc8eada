"""Tools: Python functions that the client runs, and declarations that the caller runs."""

import asyncio
import logging
import secrets
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pydantic_core import to_json

from routing_adapters.protocol import ToolDeclaration
from routing_adapters.threads import call_function, is_async
from routing_adapters.wire.schema_shapes import check_schema
from routing_client.core.redaction import safe_traceback, without_credentials
from routing_client.core.tool_arguments import (
    ArgumentError,
    SchemaParameters,
    ToolContext,
    name_of,
    signature_parameters,
)
from routing_client.core.tool_arguments import describe_problems as describe_problems
from routing_history.errors import InvalidInputError
from routing_history.limits import check_message
from routing_history.messages import MediaPart, Message, TextPart, ToolCallPart, ToolResultPart

logger = logging.getLogger(__name__)

DENIED = "This call was denied, and did not run."
NOT_APPROVED = "This call was not approved, and did not run."


class Tool:
    """A function that a model may call, with settings that its signature cannot give.

    Args:
        function: Blocking or async. It returns text, anything that converts to JSON, media, or
            a `ToolResultPart`. A parameter of the type `ToolContext` is filled by the client.
        name: What the model calls it; else the function's name.
        description: What the model is told about it; else the function's docstring.
        parameters: A JSON schema; else it comes from the signature. The arguments are checked
            against it, and passed as keywords.
        timeout: Seconds after which the model is told that the call did not finish. An async
            function is cancelled. A blocking one cannot be, and runs on.
        needs_approval: Pause the turn until somebody approves or denies each call.

    Raises:
        InvalidInputError: A setting is malformed, or the signature has no JSON schema.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        name: str | None = None,
        description: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        timeout: float | None = None,
        needs_approval: bool = False,
    ) -> None:
        _check_settings(function, name, description, timeout, needs_approval)
        self.function = function
        self.name = name or name_of(function)
        self.timeout = timeout
        self.needs_approval = needs_approval
        self.is_async = is_async(function)
        self._parameters = (
            signature_parameters(function)
            if parameters is None
            else SchemaParameters(function, parameters, self.name)
        )
        self.description = self._parameters.description if description is None else description
        self.parameters = self._parameters.schema

    def __repr__(self) -> str:
        return f"Tool({self.name!r})"

    @property
    def declaration(self) -> ToolDeclaration:
        """The tool as a model sees it."""
        return ToolDeclaration(self.name, self.description, self.parameters)

    def _accepts(self, call: ToolCallPart) -> bool:
        try:
            self._parameters.read(call, None)
        except Exception:
            return False
        return True

    async def _run(
        self, call: ToolCallPart, context: ToolContext, *, approved: bool, log_traceback: bool
    ) -> Message:
        """The call's result. Whatever goes wrong becomes an error result for the model to read."""
        limit = asyncio.timeout(self.timeout)
        try:
            positional, named = self._parameters.read(call, context)
            if self.needs_approval and not approved:
                return error_result(call, "This call needs approval. Make it again.")
            async with limit:
                returned = await call_function(self.function, *positional, **named)
        except ArgumentError as error:
            return error_result(call, f"Invalid arguments: {error}")
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from error
            if limit.expired():
                return error_result(
                    call,
                    f"The tool timed out after {self.timeout:g} seconds. What it had begun may "
                    "still take effect.",
                )
            kind = type(error).__name__
            details = f"\n{safe_traceback(error)}" if log_traceback else ""
            logger.info("Tool %r raised %s%s", call.name, kind, details)
            return error_result(call, without_credentials(f"{kind}: {error}"))
        try:
            return result_of(call, _without_credentials(returned))
        except ValueError as error:
            return error_result(call, f"The tool ran, but its result cannot be sent: {error}")


ToolLike = Tool | Callable[..., Any] | Mapping[str, Any] | ToolDeclaration


class Toolbox:
    """The tools of one call."""

    def __init__(self, tools: Iterable[ToolLike] = ()) -> None:
        if callable(tools) or isinstance(tools, Tool | Mapping | str):
            raise InvalidInputError("`tools` must be a list of functions or declarations.")
        self.declarations: dict[str, ToolDeclaration] = {}
        self.functions: dict[str, Tool] = {}
        for tool in tools:
            if callable(tool):
                tool = Tool(tool)
            if isinstance(tool, Tool):
                self.functions[tool.name] = tool
                declaration = tool.declaration
            else:
                declaration = tool if isinstance(tool, ToolDeclaration) else _read_declaration(tool)
                what = f"The schema of tool {declaration.name!r}"
                check_schema(declaration.parameters, what, allows_null=not declaration.strict)
            if declaration.name in self.declarations:
                raise InvalidInputError(f"Two tools are named {declaration.name!r}. Rename one.")
            self.declarations[declaration.name] = declaration

    def handles(self, call: ToolCallPart) -> bool:
        """Whether the client answers this call. With functions, it also corrects a made-up name."""
        return call.name in self.functions or (
            bool(self.functions) and call.name not in self.declarations
        )

    def is_callers(self, call: ToolCallPart) -> bool:
        """Whether its tool is one that the caller has declared, and runs itself."""
        return call.name in self.declarations and call.name not in self.functions

    def needs_approval(self, call: ToolCallPart) -> bool:
        """Nobody is asked to approve invalid arguments. They go straight back to the model."""
        tool = self.functions.get(call.name)
        return tool is not None and tool.needs_approval and tool._accepts(call)

    async def run(
        self, call: ToolCallPart, context: ToolContext, *, approved: bool, log_traceback: bool
    ) -> Message:
        if tool := self.functions.get(call.name):
            return await tool._run(call, context, approved=approved, log_traceback=log_traceback)
        known = ", ".join(self.declarations)
        return error_result(call, f"There is no tool {call.name!r}. The tools are: {known}.")


def result_of(call: ToolCallPart, returned: Any) -> Message:
    """What a tool or a hook returned, as the message that answers `call`."""
    if isinstance(returned, ToolResultPart):
        result = Message.tool(
            call.id, *returned.content, name=call.name, is_error=returned.is_error
        )
    else:
        result = Message.tool(call.id, *_result_content(returned), name=call.name)
    check_message(result)
    return result


def new_call_id() -> str:
    return f"call_{secrets.token_hex(8)}"


def error_result(call: ToolCallPart, text: str) -> Message:
    return Message.tool(call.id, _valid_unicode(text), name=call.name, is_error=True)


def was_denied(result: ToolResultPart) -> bool:
    return result.is_error and result.text.startswith((DENIED, NOT_APPROVED))


def check_seconds(name: str, seconds: object) -> None:
    if seconds is not None and (
        isinstance(seconds, bool) or not isinstance(seconds, int | float) or not seconds > 0
    ):
        raise InvalidInputError(f"`{name}` must be a number of seconds above 0, not {seconds!r}.")


def _check_settings(
    function: object, name: object, description: object, timeout: object, needs_approval: object
) -> None:
    if not callable(function):
        raise InvalidInputError(f"A `Tool` takes a function first, not {function!r}.")
    if not (name is None or (isinstance(name, str) and name.strip())):
        raise InvalidInputError(f"A tool's `name` must be text that is not blank, not {name!r}.")
    if not isinstance(description, str | None):
        raise InvalidInputError(f"A tool's `description` must be text, not {description!r}.")
    if not isinstance(needs_approval, bool):
        raise InvalidInputError(f"`needs_approval` must be True or False, not {needs_approval!r}.")
    check_seconds("timeout", timeout)


def _without_credentials(returned: Any) -> Any:
    """An error that is returned, as an MCP server's is, often quotes an exception too."""
    if not (isinstance(returned, ToolResultPart) and returned.is_error):
        return returned
    content = [
        TextPart(text=without_credentials(part.text)) if part.type == "text" else part
        for part in returned.content
    ]
    return returned.model_copy(update={"content": tuple(content)})


def _result_content(returned: Any) -> list[str | TextPart | MediaPart]:
    items = returned if isinstance(returned, list | tuple) else [returned]
    if not any(isinstance(item, TextPart | MediaPart) for item in items):
        items = [returned]
    return [item if isinstance(item, TextPart | MediaPart) else _as_text(item) for item in items]


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return _valid_unicode(value)
    return to_json(value, fallback=str).decode()


def _valid_unicode(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _read_declaration(tool: Mapping[str, Any]) -> ToolDeclaration:
    function = tool.get("function", tool) if isinstance(tool, Mapping) else None
    if (
        not isinstance(function, Mapping)
        or tool.get("type", "function") != "function"
        or not isinstance(function.get("name"), str)
        or not isinstance(function.get("description") or "", str)
        or not isinstance(function.get("parameters") or {}, Mapping)
        or {"input_schema", "inputSchema"} & set(function)
    ):
        raise InvalidInputError(
            'A tool must be a function or {"type": "function", "function": {"name": ..., '
            "\"parameters\": {...}}}. A provider's own tools go in the route's `extra_body`."
        )
    parameters = function.get("parameters") or {"type": "object", "properties": {}}
    description = function.get("description") or ""
    return ToolDeclaration(function["name"], description, parameters, bool(function.get("strict")))
