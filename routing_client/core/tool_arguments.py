"""What a tool accepts: its JSON schema, and the check of a model's arguments against it."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from types import GenericAlias, SimpleNamespace, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin, get_type_hints
from weakref import WeakKeyDictionary

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model

from routing_history.errors import InvalidInputError
from routing_history.limits import check_depth
from routing_history.messages import ToolCallPart

_MOST_PROBLEMS = 10
_PATTERN_SECONDS = 0.1


class ArgumentError(Exception):
    """A model's arguments do not fit the tool. The message is written for the model."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolContext:
    """What a tool is told about its call, in a parameter of this type. No model sees that."""

    session_id: str
    turn_id: str
    """It stays the same when a turn is sent again, so it can make an effect safe to repeat."""
    call_id: str
    metadata: Mapping[str, str]
    """The session's."""


class ToolArguments(NamedTuple):
    positional: list[Any]
    named: dict[str, Any]


class SignatureParameters:
    """The parameters that a function's signature gives. It holds no reference to the function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        # What a `partial` has bound is not the model's to set, not even through `**kwargs`.
        self._bound = set(function.keywords) if isinstance(function, partial) else set()
        try:
            parameters = _open_parameters(function, self._bound)
            self._named = [p for p in parameters if p.kind != p.VAR_KEYWORD]
            self._contexts = _context_parameters(function) - self._bound
            fields = [p for p in self._named if p.name not in self._contexts]
            self._model = create_model(
                name_of(function),
                __base__=_base_model([p for p in parameters if p.kind == p.VAR_KEYWORD]),
                **_fields(fields, _docstring(function)),
            )
            self.schema: Mapping[str, Any] = self._model.model_json_schema()
        except (PydanticUserError, NameError, ValueError) as error:
            raise InvalidInputError(
                f"The parameters of tool {name_of(function)!r} cannot be described in JSON. "
                "Annotate them with plain types or pydantic models that its module can name, or "
                f"give a schema with `Tool(function, parameters=...)`. ({error})"
            ) from error
        self.schema = {key: value for key, value in self.schema.items() if key != "title"}
        self.description = description_of(function)

    def read(self, call: ToolCallPart, context: ToolContext | None) -> ToolArguments:
        try:
            valid = self._model.model_validate_json(call.raw_arguments.strip() or "{}")
        except ValidationError as error:
            raise ArgumentError(describe_problems(error)) from None
        arguments = ToolArguments([], dict(valid.model_extra or {}))
        _refuse_bound(arguments.named, self._bound | self._contexts)
        values = iter(vars(valid).values())
        for parameter in self._named:
            value = context if parameter.name in self._contexts else next(values)
            if parameter.kind == parameter.POSITIONAL_ONLY:
                arguments.positional.append(value)
            else:
                arguments.named[parameter.name] = value
        return arguments


class SchemaParameters:
    """Parameters given as a JSON schema. The function gets their JSON values as keywords."""

    def __init__(self, function: Callable[..., Any], schema: Mapping[str, Any], name: str) -> None:
        import jsonschema
        from referencing import Registry

        kind = schema.get("type", "object") if isinstance(schema, Mapping) else None
        if "object" not in (kind if isinstance(kind, list) else [kind]):
            raise InvalidInputError(
                f"The `parameters` of tool {name!r} must be a JSON schema of the type 'object'."
            )
        self.schema: Mapping[str, Any] = dict(schema)
        check_depth(self.schema, f"The schema of tool {name!r}")
        self.description = description_of(function)
        self._bound = set(function.keywords) if isinstance(function, partial) else set()
        self._contexts = _context_parameters(function) - self._bound
        try:
            dialect: Any = jsonschema.validators.validator_for(self.schema)
        except (AttributeError, TypeError, ValueError):
            raise InvalidInputError(f"The `$schema` of tool {name!r} must be a URL.") from None
        try:
            dialect.check_schema(dict(schema), format_checker=None)
        except jsonschema.SchemaError as error:
            raise InvalidInputError(
                f"The `parameters` of tool {name!r} are not a valid JSON schema. Correct "
                f"{error.json_path}: {error.message}"
            ) from None
        # With an empty registry, a `$ref` to a URL is never fetched.
        dialect = jsonschema.validators.extend(dialect, {"pattern": _match_pattern})  # type: ignore[no-untyped-call]
        self._validator = dialect(self.schema, registry=Registry())

    def read(self, call: ToolCallPart, context: ToolContext | None) -> ToolArguments:
        from referencing.exceptions import Unresolvable

        if (named := call.parse_arguments()) is None:
            raise ArgumentError("they are not a JSON object")
        _refuse_bound(named, self._bound | self._contexts)
        problems: list[Any] = []
        # What cannot be checked here is left to the function, or to the server behind it.
        with suppress(re.error, Unresolvable):
            problems += islice(self._validator.iter_errors(named), _MOST_PROBLEMS)
        if problems:
            raise ArgumentError("; ".join(f"{p.json_path}: {p.message}" for p in problems))
        return ToolArguments([], named | dict.fromkeys(self._contexts, context))


# The keys are weak, because a closure made for one request must be freed with all that it holds.
_of_functions: WeakKeyDictionary[object, SignatureParameters] = WeakKeyDictionary()
_of_methods: WeakKeyDictionary[object, SignatureParameters] = WeakKeyDictionary()


def signature_parameters(function: Callable[..., Any]) -> SignatureParameters:
    """A function's parameters, which are worked out once for as long as it lives."""
    cache, key = (
        (_of_methods, function.__func__)
        if inspect.ismethod(function)
        else (_of_functions, function)
    )
    if not inspect.isfunction(key):
        return SignatureParameters(function)
    if (parameters := cache.get(key)) is None:
        parameters = cache[key] = SignatureParameters(function)
    return parameters


def name_of(function: Callable[..., Any]) -> str:
    described = _without_partial(function)
    return getattr(described, "__name__", type(described).__name__)


def description_of(function: Callable[..., Any]) -> str:
    return (_docstring(function).description or "").strip()


def describe_problems(error: ValidationError) -> str:
    problems = ((".".join(map(str, e["loc"])), e["msg"]) for e in error.errors(include_input=False))
    return "; ".join(f"{where}: {what}" if where else what for where, what in problems)


def _match_pattern(validator: Any, pattern: str, value: object, schema: object) -> Iterator[Any]:
    """JSON Schema's patterns have Unicode classes such as `\\p{L}`, which `re` lacks."""
    import jsonschema
    import regex

    with suppress(regex.error, TimeoutError):
        if isinstance(value, str) and not regex.search(pattern, value, timeout=_PATTERN_SECONDS):
            yield jsonschema.ValidationError(f"{value!r} does not match {pattern!r}")


def _refuse_bound(named: Mapping[str, Any], bound: set[str]) -> None:
    if taken := sorted(bound & named.keys()):
        raise ArgumentError(f"{', '.join(taken)}: not permitted")


def _without_partial(function: Callable[..., Any]) -> Callable[..., Any]:
    return _without_partial(function.func) if isinstance(function, partial) else function


def _docstring(function: Callable[..., Any]) -> docstring_parser.Docstring:
    return docstring_parser.parse(inspect.getdoc(_without_partial(function)) or "")


def _open_parameters(function: Callable[..., Any], bound: set[str]) -> list[inspect.Parameter]:
    """The parameters that the model fills.

    Only their annotations are evaluated. The others may name a type that is imported only under
    `TYPE_CHECKING`.
    """
    parameters = [
        parameter
        for parameter in _signature(function).parameters.values()
        if parameter.kind != parameter.VAR_POSITIONAL and parameter.name not in bound
    ]
    return _evaluated(function, parameters)


def _context_parameters(function: Callable[..., Any]) -> set[str]:
    """The names of the parameters that take a `ToolContext`, or one or None."""
    names = set()
    with suppress(ValueError):  # Some built-in functions have no signature.
        for parameter in _signature(function).parameters.values():
            with suppress(NameError, AttributeError, SyntaxError, TypeError):  # It names no type.
                kind = _evaluated(function, [parameter])[0].annotation
                is_wrapper = get_origin(kind) in (Annotated, Union, UnionType)
                if kind is ToolContext or (is_wrapper and ToolContext in get_args(kind)):
                    names.add(parameter.name)
    return names


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def _evaluated(
    function: Callable[..., Any], parameters: list[inspect.Parameter]
) -> list[inspect.Parameter]:
    written = {p.name: Any if p.annotation is p.empty else p.annotation for p in parameters}
    definition = inspect.unwrap(_without_partial(function))
    module = getattr(inspect.getmodule(definition), "__dict__", {})
    hints = get_type_hints(
        SimpleNamespace(__annotations__=written),
        # A module may import `ToolContext` for its type checker alone.
        {"ToolContext": ToolContext} | getattr(definition, "__globals__", module),
        include_extras=True,
    )
    return [parameter.replace(annotation=hints[parameter.name]) for parameter in parameters]


def _base_model(var_keyword: list[inspect.Parameter]) -> type[BaseModel]:
    """A model that takes unnamed fields only if the function has `**kwargs`."""
    extra = {}
    if var_keyword:
        extra["__pydantic_extra__"] = GenericAlias(dict, (str, var_keyword[0].annotation))
    config = ConfigDict(extra="allow" if extra else "forbid")
    return type("Arguments", (BaseModel,), {"__annotations__": extra, "model_config": config})


def _fields(
    parameters: list[inspect.Parameter], docstring: docstring_parser.Docstring
) -> dict[str, Any]:
    descriptions = {entry.arg_name: entry.description for entry in docstring.params}
    fields = {}
    for number, parameter in enumerate(parameters):
        default = ... if parameter.default is parameter.empty else parameter.default
        description = descriptions.get(parameter.name)
        described: dict[str, Any] = {"description": description} if description else {}
        # Numbered, because a parameter may be called `json`, `_id` or `model_config`.
        field = Field(alias=parameter.name, **described)
        fields[f"argument_{number}"] = (Annotated[parameter.annotation, field], default)
    return fields
