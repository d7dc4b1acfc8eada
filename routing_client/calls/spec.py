"""What a model is asked for, checked and in one form."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, PydanticUserError, ValidationError

from routing_adapters.options import ChatOptions
from routing_adapters.protocol import OutputSchema
from routing_adapters.wire.schema_shapes import check_schema
from routing_client.core.response import T
from routing_client.core.tools import Toolbox, ToolLike, describe_problems
from routing_history.errors import ConfigurationError, InvalidInputError

OutputType = type[T] | OutputSchema

_NO_TOOLS = Toolbox()


@dataclass(frozen=True, slots=True, kw_only=True)
class CallSpec:
    """What a model is asked for, whichever route answers."""

    instructions: str | None = None
    tools: Toolbox = _NO_TOOLS
    options: ChatOptions | None = None
    output_type: type[BaseModel] | None = None
    output_schema: OutputSchema | None = None
    task: str = "chat"
    truncate: bool = True
    """Whether history may be left out to fit a window. If not, the call fails."""

    def without_functions(self) -> "CallSpec":
        """The same call with every tool left for the caller to run."""
        if not self.tools.functions:
            return self
        return replace(self, tools=Toolbox(self.tools.declarations.values()))


def read_spec(
    client_instructions: str | None,
    instructions: str | None,
    tools: Iterable[ToolLike] | None,
    options: ChatOptions | Mapping[str, Any] | None,
    output_type: OutputType[Any] | None,
) -> CallSpec:
    if not isinstance(instructions, str | None):
        raise ConfigurationError(
            f"`instructions` is a {type(instructions).__name__}. It must be text."
        )
    toolbox = Toolbox(tools) if tools else _NO_TOOLS
    try:
        checked = None if options is None else ChatOptions.model_validate(options)
    except ValidationError as error:
        raise InvalidInputError(f"Invalid options: {describe_problems(error)}") from None
    choice = checked and checked.tool_choice
    if choice not in (None, "auto", "none", "required", *toolbox.declarations):
        raise InvalidInputError(
            f"`tool_choice` is {choice!r}. Use 'auto', 'none', 'required' or one of this call's "
            f"tools: {', '.join(toolbox.declarations) or 'it has none'}."
        )
    if output_type is None or isinstance(output_type, OutputSchema):
        model, schema = None, output_type
        check_schema(schema.schema if schema else {}, "The output schema")
    elif isinstance(output_type, type) and issubclass(output_type, BaseModel):
        model, schema = output_type, _schema_of(output_type)
    else:
        raise InvalidInputError(f"`output_type` must be a pydantic model, not {output_type!r}.")
    return CallSpec(
        instructions="\n\n".join(filter(None, (client_instructions, instructions))),
        tools=toolbox,
        options=checked,
        output_type=model,
        output_schema=schema,
    )


@lru_cache(maxsize=256)
def _schema_of(model: type[BaseModel]) -> OutputSchema:
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", model.__name__)[:64]
    try:
        return OutputSchema(name, model.model_json_schema())
    except PydanticUserError as error:
        raise InvalidInputError(
            f"{model.__name__} has no JSON schema. Give its fields plain types. ({error.message})"
        ) from error
