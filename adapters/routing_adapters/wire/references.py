"""Rewriting a JSON schema without the forms that some providers refuse.

MCP servers write `allOf`, `true` as a subschema, and references to anywhere in the document. The
result has no `allOf` and no boolean subschema, and every reference points into its own `$defs`.
"""

import re
from collections.abc import Iterable
from functools import reduce
from typing import Any
from urllib.parse import unquote

from routing_adapters.wire import Json
from routing_adapters.wire.schema_shapes import SHAPES

# References can describe a schema whose written-out size is exponential. Past these, they stay.
MAX_INLINED_NODES = 2_000
MAX_INLINED_DEPTH = 20

_BY_NAME = ("properties", "patternProperties", "dependentSchemas")
_IN_LISTS = ("anyOf", "oneOf", "prefixItems")
_ALONE = ("items", "not", "if", "then", "else", "contains", "propertyNames")
_OPEN_ENDED = ("additionalProperties", "unevaluatedProperties", "additionalItems")
_DROPPED = ("$defs", "definitions", "$id", "$anchor", "$ref", "allOf")


class SchemaRewriter:
    """Rewrites one schema. With `inline`, only a reference that is recursive remains."""

    def __init__(self, root: Json, *, inline: bool) -> None:
        self._root, self._inline = root, inline
        self._names: dict[str, str] = {}
        self._pending: list[str] = []
        self._inlined = 0
        self.problems: dict[str, None] = {}
        """What could not be kept."""

    def rewrite(self) -> Json:
        schema, definitions = self._node(self._root, ("#",), inline=True), {}
        while self._pending:
            reference = self._pending.pop(0)
            definitions[self._names[reference]] = self._node(self._find(reference), (reference,))
        return schema | {"$defs": definitions} if definitions else schema

    def _node(self, source: Any, within: tuple[str, ...], *, inline: bool = False) -> Json:
        """`within` are the references that are being written out around this node."""
        # llama.cpp refuses `true`: https://github.com/mezmo/aura/issues/358
        if not isinstance(source, dict):
            return {"not": {}} if source is False else {}
        self._inlined += len(within) > 1
        node = {k: self._value(k, v, within) for k, v in source.items() if _is_kept(k, v)}
        if isinstance(node.get("items"), list):  # an older draft's tuple
            node["prefixItems"], node["items"] = node["items"], {}
        self._drop_unportable_patterns(node)
        if not isinstance(node.get("required", []), list):
            del node["required"]
        members = source.get("allOf") if isinstance(source.get("allOf"), list) else []
        bases = [self._node(member, within, inline=True) for member in members or ()]
        if isinstance(reference := source.get("$ref"), str):
            bases.insert(0, self._follow(reference, within, inline=inline or bool(bases)))
        node = reduce(_merge, [*bases, node])
        if self._inline and "$ref" in node and len(node) > 1 and "anyOf" not in node:
            node["anyOf"] = [{"$ref": node.pop("$ref")}]  # Gemini allows it no siblings.
        return node

    def _drop_unportable_patterns(self, node: Json) -> None:
        """OpenAI checks a pattern as Python reads it, and so refuses `\\p{L}`.

        https://github.com/langfuse/langfuse/issues/14770
        """
        if isinstance(pattern := node.get("pattern"), str) and not _is_portable(pattern):
            del node["pattern"]
            node["description"] = f"{node.get('description') or ''} Must match: {pattern}".strip()
            self.problems["moved a pattern into its description"] = None
        if not all(map(_is_portable, node.get("patternProperties", ()))):
            node["additionalProperties"] = {"anyOf": list(node.pop("patternProperties").values())}
            self.problems["left out a pattern for the names of properties"] = None

    def _value(self, keyword: str, value: Any, within: tuple[str, ...]) -> Any:
        if keyword in _BY_NAME and isinstance(value, dict):
            return {k: self._node(v, within) for k, v in value.items() if v is not False}
        if keyword in (*_IN_LISTS, "items") and isinstance(value, list):
            return [self._node(child, within) for child in value if child is not False]
        if keyword in _ALONE or (keyword in _OPEN_ENDED and isinstance(value, dict)):
            return self._node(value, within)
        return value

    def _follow(self, reference: str, within: tuple[str, ...], *, inline: bool) -> Json:
        if (target := self._find(reference)) is None:
            self.problems[f"left out the reference {reference!r}, which leads nowhere"] = None
            return {}
        fits = self._inlined < MAX_INLINED_NODES and len(within) < MAX_INLINED_DEPTH
        if (inline or self._inline) and fits and reference not in within:
            return self._node(target, (*within, reference), inline=inline)
        if reference not in self._names:
            name = re.sub(r"[^\w.-]", "_", reference.rpartition("/")[2].lstrip("#")) or "root"
            taken = name in self._names.values()
            self._names[reference] = f"{name}_{len(self._names)}" if taken else name
            self._pending.append(reference)
        return {"$ref": f"#/$defs/{self._names[reference]}"}

    def _find(self, reference: str) -> Any:
        """What a JSON pointer, an anchor or a definition's `$id` names. Nothing is fetched."""
        document, _, fragment = reference.partition("#")
        node: Any = self._root
        if document and document != node.get("$id"):
            node = next((d for d in self._definitions() if d.get("$id") == document), None)
        if fragment and not fragment.startswith("/"):
            return next((d for d in self._definitions() if d.get("$anchor") == fragment), None)
        for step in unquote(fragment).split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            if isinstance(node, list):
                node = {str(index): item for index, item in enumerate(node)}
            node = node.get(key) if isinstance(node, dict) else None
        return node

    def _definitions(self) -> Iterable[Json]:
        groups = (self._root.get(section) for section in ("$defs", "definitions"))
        return [d for g in groups if isinstance(g, dict) for d in g.values() if isinstance(d, dict)]


def _is_portable(pattern: str) -> bool:
    try:
        re.compile(pattern)
    except (re.error, OverflowError):
        return False
    return True


def _is_kept(keyword: str, value: object) -> bool:
    return keyword not in _DROPPED and not (value is None and keyword in SHAPES)


def _merge(first: Json, second: Json) -> Json:
    """One schema for what both demand. Where they cannot be joined, the second one's stands."""
    merged = first | second
    for key in first.keys() & second.keys():
        one, other = first[key], second[key]
        if key == "properties" and isinstance(one, dict) and isinstance(other, dict):
            merged[key] = one | {name: _merge(one.get(name, {}), s) for name, s in other.items()}
        elif key == "required":
            merged[key] = one + [name for name in other if name not in one]
        elif key == "enum" and isinstance(one, list) and isinstance(other, list):
            merged[key] = [value for value in one if value in other] or other
        elif isinstance(one, int | float) and isinstance(other, int | float):
            if key.startswith(("min", "exclusiveMin")):
                merged[key] = max(one, other)
            elif key.startswith(("max", "exclusiveMax")):
                merged[key] = min(one, other)
    return merged
