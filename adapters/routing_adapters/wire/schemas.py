"""Adapting JSON schemas to what providers accept."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic_core import from_json, to_json

from routing_adapters.protocol import Change, ToolDeclaration
from routing_adapters.wire import Json
from routing_history.errors import InvalidInputError

_NAMED_CHILDREN = ("properties", "$defs", "definitions")
_COMBINATORS = ("anyOf", "oneOf", "allOf")
_STRUCTURE = frozenset(
    {"type", "enum", "const", "$ref", "anyOf", "items", "required", "additionalProperties"}
    | {"title", "description", *_NAMED_CHILDREN}
)
_INEXPRESSIBLE = ("allOf", "prefixItems", "patternProperties", "not", "if")
_ANNOTATIONS = ("$schema", "$id", "$comment", "discriminator")
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")


@dataclass(frozen=True, slots=True, kw_only=True)
class StrictRules:
    """The part of JSON Schema that a provider can enforce while it decodes."""

    keywords: frozenset[str] = frozenset()
    """Enforced beside the structural ones. The rest are moved into the description."""
    requires_every_key: bool = False
    supports_recursion: bool = False
    max_depth: int = 100
    max_properties: int = 5_000
    max_enum_values: int = 100_000


def subschemas(schema: object) -> Iterator[Json]:
    """A schema and all that are nested in it. Each may be edited as it is yielded."""
    pending = [schema]
    while pending:
        if isinstance(node := pending.pop(), dict):
            yield node
            pending += _children(node)


def _children(node: Json) -> list[Any]:
    children = [node.get("items"), node.get("additionalProperties")]
    for key in (*_NAMED_CHILDREN, *_COMBINATORS, "prefixItems"):
        group = node.get(key)
        if isinstance(group, dict | list):
            children += group.values() if isinstance(group, dict) else group
    return [child for child in children if isinstance(child, dict)]


def copy_schema(schema: Mapping[str, Any]) -> Json:
    """A copy to edit, with a `$ref` at its root replaced by what it points to."""
    try:
        copy: Json = from_json(to_json(dict(schema)))
    except (ValueError, TypeError) as error:
        raise InvalidInputError(f"A schema must be a JSON object: {error}") from None
    if target := _resolve(copy, copy.get("$ref")):
        del copy["$ref"]
        return {**from_json(to_json(target)), **copy}
    return copy


def tool_parameters(tool: ToolDeclaration, changes: list[Change]) -> Json:
    """A tool's schema as one plain object whose arrays all have `items`, as every API demands."""
    schema = copy_schema(tool.parameters)
    schema["type"] = "object"
    properties = schema.setdefault("properties", {})
    for key in filter(schema.__contains__, _COMBINATORS):
        branches = [_resolve(schema, b.get("$ref")) or b for b in _children({key: schema.pop(key)})]
        for branch in branches:
            for name, option in copy_schema(branch).get("properties", {}).items():
                if properties.setdefault(name, option) != option:
                    properties[name] = {"anyOf": [properties[name], option]}
        needs = [set(branch.get("required", ())) for branch in branches] or [set()]
        needed = set.union(*needs) if key == "allOf" else set.intersection(*needs)
        schema["required"] = sorted(needed.union(schema.get("required", ())))
        detail = f"merged the top-level {key} of tool {tool.name!r} into one object"
        changes.append(Change("tool_schema", detail))
    for node in subschemas(schema):
        if _has_type(node, "array"):
            node.setdefault("items", {})
    return schema


def strict_schema(schema: Mapping[str, Any], rules: StrictRules) -> Json | None:
    """The schema in the form that `rules` enforce, or None if that form would mean less."""
    root = copy_schema(schema)
    properties = enum_values = 0
    for node in subschemas(root):
        if not _close(node, rules) or ("$ref" in node and not _resolve(root, node["$ref"])):
            return None
        properties += len(node.get("properties", ()))
        enum_values += len(node.get("enum", ()))
    too_large = properties > rules.max_properties or enum_values > rules.max_enum_values
    if too_large or _depth(root) > rules.max_depth:
        return None
    return root if rules.supports_recursion or not _is_recursive(root) else None


def count_optional(schema: Json) -> int:
    return sum(
        name not in node.get("required", ())
        for node in subschemas(schema)
        for name in node.get("properties", ())
    )


def count_unions(schema: Json) -> int:
    return sum("anyOf" in n or isinstance(n.get("type"), list) for n in subschemas(schema))


def _close(node: Json, rules: StrictRules) -> bool:
    """Rewrite one node in place, and say whether it could be."""
    if "oneOf" in node:
        node["anyOf"] = node.pop("oneOf")
    if any(key in node for key in _INEXPRESSIBLE):
        return False
    if not any(key in node for key in ("type", "$ref", "anyOf", "enum", "const")):
        return False
    if _has_type(node, "array") and not isinstance(node.get("items"), dict):
        return False
    if _has_type(node, "object"):
        if node.get("additionalProperties", "properties" not in node) is not False:
            return False  # a dictionary with free keys
        node["additionalProperties"] = False
        if rules.requires_every_key:
            node["required"] = list(node.setdefault("properties", {}))
    hints = {
        key: node.pop(key)
        for key in list(node)
        if key not in _STRUCTURE and not _is_enforced(key, node[key], rules)
    }
    hints = {key: value for key, value in hints.items() if key not in _ANNOTATIONS}
    if hints:
        node["description"] = f"{node.get('description', '')} {to_json(hints).decode()}".strip()
    if "$ref" in node and len(node) > 1:  # A reference may have no siblings.
        node["anyOf"] = [{"$ref": node.pop("$ref")}]
    return True


def _is_enforced(keyword: str, value: object, rules: StrictRules) -> bool:
    if keyword == "format":
        return value in _FORMATS
    # Patterns with look-around are refused.
    return keyword in rules.keywords and not (keyword == "pattern" and "(?" in str(value))


def _has_type(node: Json, name: str) -> bool:
    kind = node.get("type")
    return name in kind if isinstance(kind, list) else kind == name


def _resolve(root: Json, reference: object) -> Json | None:
    match str(reference).split("/"):
        case ["#"]:
            return root
        case ["#", "$defs" | "definitions" as section, name]:
            target = root.get(section, {}).get(name)
            return target if isinstance(target, dict) else None
    return None


def _depth(node: Json) -> int:
    return _has_type(node, "object") + max(map(_depth, _children(node)), default=0)


def _is_recursive(root: Json) -> bool:
    def references(schema: object) -> set[str]:
        return {node["$ref"] for node in subschemas(schema) if "$ref" in node}

    order = TopologicalSorter({ref: references(_resolve(root, ref)) for ref in references(root)})
    try:
        order.prepare()
    except CycleError:
        return True
    return False
