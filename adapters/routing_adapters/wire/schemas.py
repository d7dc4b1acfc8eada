"""Adapting JSON schemas to what providers accept."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic_core import from_json, to_json

from routing_adapters.protocol import Change, ToolDeclaration
from routing_adapters.wire import Json
from routing_adapters.wire.references import SchemaRewriter
from routing_history.errors import InvalidInputError

_NAMED_CHILDREN = ("properties", "$defs")
_STRUCTURE = frozenset(
    {"type", "enum", "const", "$ref", "anyOf", "items", "required", "additionalProperties"}
    | {"title", "description", *_NAMED_CHILDREN}
)
_INEXPRESSIBLE = ("prefixItems", "patternProperties", "not", "if")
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
    for key in (*_NAMED_CHILDREN, "anyOf", "oneOf", "prefixItems"):
        group = node.get(key)
        if isinstance(group, dict | list):
            children += group.values() if isinstance(group, dict) else group
    return [child for child in children if isinstance(child, dict)]


def plain_schema(schema: Mapping[str, Any], *, inline: bool = False) -> Json:
    """A copy to edit, without `allOf` or boolean subschemas, and with no `$ref` at its root.

    With `inline`, every reference that is not recursive is replaced by what it points to.
    """
    copy: Json = from_json(_rewritten(_encoded(schema), inline)[0])
    return copy


def tool_parameters(tool: ToolDeclaration, changes: list[Change], *, inline: bool = False) -> Json:
    """A tool's schema as one plain object whose arrays all have `items`, as every API demands."""
    encoded, problems = _as_parameters(_encoded(tool.parameters), inline)
    changes += [Change("tool_schema", f"{problem}, in tool {tool.name!r}") for problem in problems]
    copy: Json = from_json(encoded)
    return copy


def _encoded(schema: Mapping[str, Any]) -> bytes:
    try:
        return to_json(dict(schema))
    except (ValueError, TypeError) as error:
        raise InvalidInputError(f"A schema must be a JSON object: {error}") from None


@lru_cache(maxsize=256)
def _rewritten(encoded: bytes, inline: bool) -> tuple[bytes, tuple[str, ...]]:
    try:
        rewriter = SchemaRewriter(from_json(encoded), inline=inline)
        return to_json(rewriter.rewrite()), tuple(rewriter.problems)
    except (ValueError, RecursionError):
        raise InvalidInputError("A schema is nested too deeply. Flatten it.") from None


@lru_cache(maxsize=1024)
def _as_parameters(encoded: bytes, inline: bool) -> tuple[bytes, tuple[str, ...]]:
    rewritten, problems = _rewritten(encoded, inline)
    schema = from_json(rewritten) | {"type": "object"}
    properties = schema["properties"] = schema.get("properties") or {}
    # A union at the top is refused: https://github.com/langchain-ai/langchain/issues/39271
    for key in filter(schema.__contains__, ("anyOf", "oneOf")):
        branches = [_resolve(schema, b.get("$ref")) or b for b in _children({key: schema.pop(key)})]
        for branch in branches:
            for name, option in (branch.get("properties") or {}).items():
                if properties.setdefault(name, option) != option:
                    properties[name] = {"anyOf": [properties[name], option]}
        needs = [set(branch.get("required", ())) for branch in branches] or [set()]
        schema["required"] = sorted(set.intersection(*needs).union(schema.get("required", ())))
        problems += (f"merged the top-level {key} into one object",)
    for key in filter(schema.__contains__, ("not", "enum", "const")):
        del schema[key]
        problems += (f"left out the top-level `{key}`",)
    for node in subschemas(schema):
        if _has_type(node, "array"):
            node.setdefault("items", {})
    return to_json(schema), problems


def strict_schema(schema: Mapping[str, Any], rules: StrictRules) -> Json | None:
    """The schema in the form that `rules` enforce, or None if that form would mean less."""
    root = plain_schema(schema)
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
    target: Json | None = root.get("$defs", {}).get(str(reference).removeprefix("#/$defs/"))
    return target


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
