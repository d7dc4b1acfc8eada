"""Tools: Python functions that the client runs, and declarations that the caller runs."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from typing import Annotated, Any

import docstring_parser
from pydantic import ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic_core import to_json

from routing_adapters.protocol import ToolDeclaration
from routing_adapters.threads import call_function, is_async
from routing_history.errors import InvalidInputError
from routing_history.limits import check_depth, check_message
from routing_history.messages import MediaPart, Message, TextPart, ToolCallPart

ToolLike = Callable[..., Any] | Mapping[str, Any] | ToolDeclaration
Tool = ToolLike

logger = logging.getLogger(__name__)


class FunctionTool:
    """A typed function, with the schema and the validator that its signature gives."""

    def __init__(self, function: Callable[..., Any]) -> None:
        described = function.func if isinstance(function, partial) else function
        name = getattr(described, "__name__", type(described).__name__)
        docs = docstring_parser.parse(inspect.getdoc(described) or "")
        self.is_async = is_async(function)
        self._function = function
        try:
            self._parameters = _model_parameters(function)
            self._arguments = create_model(
                name,
                __config__=ConfigDict(extra="forbid"),
                **_fields(self._parameters, {p.arg_name: p.description for p in docs.params}),
            )
            schema = self._arguments.model_json_schema()
        except (PydanticUserError, NameError, ValueError) as error:
            raise InvalidInputError(
                f"The parameters of tool {name!r} cannot be described in JSON. Annotate them with "
                f"plain types or pydantic models that its module can name. ({error})"
            ) from error
        schema.pop("title", None)
        self.declaration = ToolDeclaration(name, (docs.description or "").strip(), schema)

    async def run(self, call: ToolCallPart) -> Message:
        """The call's result. Whatever goes wrong becomes an error result for the model to read."""
        try:
            try:
                valid = self._arguments.model_validate_json(call.raw_arguments.strip() or "{}")
            except ValidationError as error:
                return error_result(call, f"Invalid arguments: {describe_problems(error)}")
            values = list(zip(self._parameters, (value for _, value in valid), strict=True))
            positional = [value for p, value in values if p.kind == p.POSITIONAL_ONLY]
            named = {p.name: value for p, value in values if p.kind != p.POSITIONAL_ONLY}
            returned = await call_function(self._function, *positional, **named)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from error
            logger.info("Tool %r raised %s", call.name, type(error).__name__, exc_info=True)
            return error_result(call, f"{type(error).__name__}: {error}")
        try:
            result = Message.tool(call.id, *_result_content(returned), name=call.name)
            check_message(result)
        except ValueError as error:
            return error_result(call, f"The tool ran, but its result cannot be sent: {error}")
        return result


class Toolbox:
    """The tools of one call."""

    def __init__(self, tools: Iterable[ToolLike] = ()) -> None:
        if callable(tools) or isinstance(tools, Mapping | str):
            raise InvalidInputError("`tools` must be a list of functions or declarations.")
        self.declarations: dict[str, ToolDeclaration] = {}
        self.functions: dict[str, FunctionTool] = {}
        for tool in tools:
            if callable(tool):
                built = _cached_tool(tool) if inspect.isroutine(tool) else FunctionTool(tool)
                self.functions[built.declaration.name] = built
                tool = built.declaration
            declaration = tool if isinstance(tool, ToolDeclaration) else _read_declaration(tool)
            if declaration.name in self.declarations:
                raise InvalidInputError(f"Two tools are named {declaration.name!r}. Rename one.")
            self.declarations[declaration.name] = declaration

    def handles(self, call: ToolCallPart) -> bool:
        """Whether the client answers this call. With functions, it also corrects a made-up name."""
        return call.name in self.functions or (
            bool(self.functions) and call.name not in self.declarations
        )

    async def run(self, call: ToolCallPart) -> Message:
        if tool := self.functions.get(call.name):
            return await tool.run(call)
        known = ", ".join(self.declarations)
        return error_result(call, f"There is no tool {call.name!r}. The tools are: {known}.")


_cached_tool = lru_cache(maxsize=512)(FunctionTool)


def error_result(call: ToolCallPart, text: str) -> Message:
    return Message.tool(call.id, _valid_unicode(text), name=call.name, is_error=True)


def describe_problems(error: ValidationError) -> str:
    problems = ((".".join(map(str, e["loc"])), e["msg"]) for e in error.errors(include_input=False))
    return "; ".join(f"{where}: {what}" if where else what for where, what in problems)


def _model_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """The parameters that the model fills. What a `partial` has bound is not the model's to set."""
    bound = function.keywords if isinstance(function, partial) else {}
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    return [
        parameter
        for parameter in parameters
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        and parameter.name not in bound
    ]


def _fields(
    parameters: list[inspect.Parameter], descriptions: Mapping[str, str | None]
) -> dict[str, Any]:
    fields = {}
    for number, parameter in enumerate(parameters):
        annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
        default = ... if parameter.default is parameter.empty else parameter.default
        description = descriptions.get(parameter.name)
        described: dict[str, Any] = {"description": description} if description else {}
        # Numbered, because a parameter may be called `json`, `_id` or `model_config`.
        field = Field(alias=parameter.name, **described)
        fields[f"argument_{number}"] = (Annotated[annotation, field], default)
    return fields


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
    check_depth(parameters, f"The schema of tool {function['name']!r}")
    description = function.get("description") or ""
    return ToolDeclaration(function["name"], description, parameters, bool(function.get("strict")))
