"""The readable account of a step that a provider ran itself, which is what other routes get."""

from collections.abc import Iterator, Mapping

_UNREADABLE = frozenset(
    {"type", "tool_use_id", "call_id", "container_id", "file_id", "caller", "stop_reason"}
    | {"citations", "start_index", "end_index", "search_suggestions"}
)


def describe_step(step: Mapping[str, object]) -> str:
    """A block's or item's fields as lines, without ids, encrypted content and files' bytes."""
    fields = {name: value for name, value in step.items() if name not in ("id", "name")}
    return "\n".join(_lines("", fields))


def _lines(label: str, value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, child in value.items():
            if _is_readable(name, child, value.get("type")):
                yield from _lines(name, child)
    elif isinstance(value, list):
        for child in value:
            yield from _lines(label, child)
    elif value not in (None, ""):
        yield str(value) if label in ("text", "content") else f"{label}: {value}"


def _is_readable(name: str, value: object, kind: object) -> bool:
    is_bytes = (kind, name) in (("base64", "data"), ("image_generation_call", "result"))
    is_noise = name in _UNREADABLE or (name == "status" and value == "completed")
    is_data_url = name == "url" and str(value).startswith("data:")
    return not (is_bytes or is_data_url or is_noise or "encrypted" in name)
