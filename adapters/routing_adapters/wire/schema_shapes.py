"""Refusing a JSON schema whose keywords have the wrong shape, before any provider is asked.

A metaschema would take milliseconds for each tool, and would refuse the mixed drafts that real
servers write and providers accept.
"""

from collections.abc import Mapping
from typing import Any

from routing_history.errors import InvalidInputError
from routing_history.limits import check_depth

_SCHEMA = (dict, bool)
_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_IN_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
_ALONE = ("items", "additionalProperties", "not", "if", "then", "else", "contains")
_LISTS = (list, tuple)
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null", "any")
_BOUNDS = [f"{end}{what}" for end in ("min", "max") for what in ("imum", "Length", "Items")]
SHAPES: dict[str, tuple[tuple[type, ...], str]] = {
    **dict.fromkeys(_BY_NAME, ((dict,), "an object of schemas")),
    **dict.fromkeys(_IN_LISTS, (_LISTS, "a list of schemas")),
    **dict.fromkeys(_ALONE, (_SCHEMA, "a schema")),
    **dict.fromkeys(("$ref", "pattern", "format"), ((str,), "text")),
    **dict.fromkeys(_BOUNDS, ((int, float), "a number")),
    "items": ((*_SCHEMA, *_LISTS), "a schema"),
    "enum": (_LISTS, "a list"),
    "type": ((str, *_LISTS), f"one or several of {', '.join(_TYPES[:-1])}"),
    "required": ((*_LISTS, bool), "a list of names"),
}


def check_schema(schema: Mapping[str, Any], what: str, *, allows_null: bool = False) -> None:
    """`allows_null` is for a schema that is only passed on. Go writes an empty list as null."""
    check_depth(schema, what)
    pending: list[Mapping[str, Any]] = [schema]
    seen: set[int] = set()
    while pending:
        node = pending.pop()
        for keyword in node.keys() & SHAPES.keys():
            if (value := node[keyword]) is None and allows_null:
                continue
            kinds, wanted = SHAPES[keyword]
            is_named = keyword in _BY_NAME and isinstance(value, dict)
            members = (
                value.values() if is_named else value if isinstance(value, _LISTS) else [value]
            )
            if not (isinstance(value, kinds) and all(_fits(keyword, each) for each in members)):
                raise InvalidInputError(f"{what} is malformed: `{keyword}` must be {wanted}.")
            if keyword != "enum":
                pending += [m for m in members if isinstance(m, dict) and id(m) not in seen]
                seen.update(map(id, members))


def _fits(keyword: str, member: object) -> bool:
    if keyword == "type":
        return isinstance(member, str) and member.lower() in _TYPES  # Gemini writes capitals.
    if keyword == "required":
        return isinstance(member, str | bool)
    return isinstance(member, _SCHEMA) or keyword not in (*_BY_NAME, *_IN_LISTS, *_ALONE)
