from typing import Annotated, Any, Literal

import pytest
from pydantic import BaseModel, Field, TypeAdapter, create_model

from routing_adapters.protocol import ToolDeclaration
from routing_adapters.wire.schemas import StrictRules, strict_schema, tool_parameters


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(9, le=9)


class Dog(BaseModel):
    kind: Literal["dog"]
    default: str


class Node(BaseModel):
    next: "Node | None"


def schema_with(annotation):
    return create_model("Holder", value=(annotation, ...)).model_json_schema()


def parameters(schema, changes=None):
    return tool_parameters(ToolDeclaration("t", "", schema), [] if changes is None else changes)


def test_a_strict_schema_is_closed_and_keeps_what_it_cannot_enforce_as_a_hint():
    schema = schema_with(Annotated[Cat | Dog, Field(discriminator="kind")])
    strict = strict_schema(schema, StrictRules(requires_every_key=True))
    cat, dog = strict["$defs"].values()
    assert set(strict["properties"]["value"]) == {"anyOf", "title"}
    assert (cat["required"], cat["additionalProperties"]) == (["kind", "lives"], False)
    assert cat["properties"]["lives"]["description"] == '{"default":9,"maximum":9}'
    assert dog["properties"]["default"]["type"] == "string"


@pytest.mark.parametrize("annotation", [dict[str, int], dict, Any, list, tuple[int, str], Node])
def test_a_schema_that_strict_would_narrow_is_not_made_strict(annotation):
    assert strict_schema(schema_with(annotation), StrictRules()) is None


def test_a_recursive_root_is_inlined_where_recursion_is_allowed():
    strict = strict_schema(Node.model_json_schema(), StrictRules(supports_recursion=True))
    assert (strict["type"], "$ref" in strict) == ("object", False)


def test_size_limits():
    assert strict_schema(schema_with(Literal["a", "b"]), StrictRules(max_enum_values=1)) is None
    nested = {"type": "object", "properties": {"a": {"type": "object", "properties": {}}}}
    assert strict_schema(nested, StrictRules(max_depth=1)) is None
    assert strict_schema(nested, StrictRules(max_depth=2))


def test_a_tools_schema_becomes_one_plain_object():
    assert parameters({}) == {"type": "object", "properties": {}}
    assert parameters({"properties": {"a": {"type": "array"}}})["properties"]["a"]["items"] == {}
    changes = []
    merged = parameters(TypeAdapter(Cat | Dog).json_schema(), changes)
    assert "anyOf" not in merged
    assert (list(merged["properties"]), merged["required"]) == (
        ["kind", "lives", "default"],
        ["kind"],
    )
    assert [option["const"] for option in merged["properties"]["kind"]["anyOf"]] == ["cat", "dog"]
    assert [change.kind for change in changes] == ["tool_schema"]
