"""Operations on a dialog's values that refuse to build anything huge."""

import operator
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from pydantic_core import from_json, to_json

from routing_client.colang.limits import MAX_INTEGER_BITS, MAX_NESTING, MAX_VALUE_SIZE

T = TypeVar("T")

_METHODS: Mapping[type, frozenset[str]] = {
    str: frozenset(
        "capitalize casefold count endswith find index isalnum isalpha isdigit islower isnumeric "  # noqa: SIM905
        "isspace isupper join lower lstrip removeprefix removesuffix replace rstrip split "
        "splitlines startswith strip title upper".split()
    ),
    list: frozenset({"count", "index"}),
    dict: frozenset({"get", "items", "keys", "values"}),
}


def size_of(value: Any) -> int:
    """Roughly the length of a value as text. It raises as soon as that is past the limit."""
    size, level = 0, [value]
    for _ in range(MAX_NESTING):
        inner: list[Any] = []
        for item in level:
            if isinstance(item, dict):
                inner += [*item, *item.values()]
            elif isinstance(item, list | tuple):
                inner += item
            elif isinstance(item, int):
                _check_bits(item.bit_length())
                size += item.bit_length() // 3
            size += 1 + (len(item) if isinstance(item, str) else 0)
            check_size(size + len(inner))
        if not (level := inner):
            return size
    raise ValueError(f"the value is nested over {MAX_NESTING} deep")


def bounded(value: T) -> T:
    size_of(value)
    return value


def as_data(value: Any) -> Any:
    """The value as a stored state gives it back, so that a restart changes nothing."""
    return from_json(to_json(value, inf_nan_mode="null", fallback=str))


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else to_json(value, inf_nan_mode="null").decode()


def check_size(size: int) -> None:
    if size > MAX_VALUE_SIZE:
        raise ValueError(f"the value has over {MAX_VALUE_SIZE:,} characters or items")


def _check_bits(bits: int) -> None:
    if bits > MAX_INTEGER_BITS:
        raise ValueError(f"the number has over {MAX_INTEGER_BITS:,} bits")


def _multiply(left: Any, right: Any) -> Any:
    for repeated, times in ((left, right), (right, left)):
        if isinstance(repeated, str | list | tuple) and isinstance(times, int):
            check_size((size_of(repeated) - 1) * times)
    return left * right


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int):
        _check_bits((base.bit_length() - 1) * exponent)
    return base**exponent


def _remainder(left: Any, right: Any) -> Any:
    if isinstance(left, str):
        raise TypeError("% does not format text here; join the pieces with +")
    return left % right


ARITHMETIC: Mapping[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": _multiply,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": _remainder,
    "**": _power,
}


def attribute(owner: Any, name: str, *, called: bool = False) -> Any:
    """A mapping's entry (None if it has none), or a method that changes nothing."""
    if isinstance(owner, dict) and not called:
        return owner.get(name)
    if name not in _METHODS.get(type(owner), ()):
        kind = "None" if owner is None else f"a {type(owner).__name__}"
        raise AttributeError(f"{kind} has no .{name} that a dialog can use")
    if not called:
        raise AttributeError(f".{name} is a method, so write .{name}()")
    return partial(_call_method, owner, name)


def _call_method(owner: Any, name: str, *arguments: Any) -> Any:
    match name, arguments:
        case "replace", (str(old), str(new), *_):
            check_size(owner.count(old) * len(new))
        case "join", (pieces,):
            check_size(len(owner) * len(pieces))
    result = getattr(owner, name)(*arguments)
    return list(result) if name in ("items", "keys", "values") else result
