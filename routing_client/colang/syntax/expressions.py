"""Expressions: a small part of Python's, with `$variables`. simpleeval runs them."""

import ast
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from simpleeval import DEFAULT_OPERATORS, EvalWithCompoundTypes, InvalidExpression

from routing_client.colang.errors import Location, excerpt
from routing_client.colang.limits import MAX_NESTING
from routing_client.colang.syntax import values
from routing_client.colang.syntax.lines import STRING

Variables = Mapping[str, Any]

_PREFIX = "var_"
_STRING_OR_DOLLAR = re.compile(rf"({STRING})|\$(?=[^\W\d])")
_STRING_OR_ARGUMENT = re.compile(rf"({STRING})|\$?\b(\w++)(?=\s*=[^=])")
_CONSTANTS = {"true": True, "false": False, "null": None}
_FUNCTIONS = {f.__name__: f for f in (abs, float, int, len, max, min, str)}
_SYMBOLS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
}
_OPERATORS = DEFAULT_OPERATORS | {op: values.ARITHMETIC[sign] for op, sign in _SYMBOLS.items()}
_BUILDERS = (ast.BinOp, ast.Call, ast.Dict, ast.List, ast.Tuple)
_SUPPORTED = (
    *_BUILDERS,
    *_SYMBOLS,
    *(ast.Attribute, ast.BoolOp, ast.Compare, ast.Constant, ast.IfExp, ast.Load, ast.Name),
    *(ast.Not, ast.Slice, ast.Subscript, ast.UAdd, ast.USub, ast.UnaryOp, ast.boolop, ast.cmpop),
)
FAILURES = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What an operation raises when it is given the wrong values."""


@dataclass(frozen=True, slots=True)
class Expression:
    source: str
    location: Location
    tree: ast.expr = field(repr=False)

    @classmethod
    def parse(cls, source: str, location: Location) -> Self:
        return cls(source, location, _parse(source, source, location))

    def __post_init__(self) -> None:
        level: list[ast.AST] = [self.tree]
        for _ in range(MAX_NESTING):
            if reason := next(filter(None, map(_why_unsupported, level)), None):
                raise self.location.error(f"In {excerpt(self.source)}, {reason}.")
            if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
                return
        raise self.location.error(f"This expression is nested over {MAX_NESTING} deep. Split it.")

    @property
    def variables(self) -> set[str]:
        """The names of the variables that it reads."""
        names = (node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name))
        return {name.removeprefix(_PREFIX) for name in names if name.startswith(_PREFIX)}

    def evaluate(self, variables: Variables) -> Any:
        """Its value as JSON data. A variable that was never set is None."""
        try:
            result = _Evaluator(variables).eval(self.source, previously_parsed=self.tree)
            return values.as_data(result)
        except (*FAILURES, InvalidExpression) as error:
            hint = " A variable is None until it is set." if "None" in str(error) else ""
            raise self.location.error(
                f"{excerpt(self.source)} could not be evaluated ({type(error).__name__}: {error})."
                + hint
            ) from error


@dataclass(frozen=True, slots=True)
class Arguments:
    """The argument list of an action or an event."""

    named: Mapping[str, Expression] = field(default_factory=dict)

    @classmethod
    def parse(cls, source: str | None, location: Location) -> Self:
        if source is None:
            return cls()
        # The prefix lets an argument be named `from` or `class`.
        listed = _STRING_OR_ARGUMENT.sub(lambda match: match[1] or _PREFIX + match[2], source)
        call = _parse(f"call{listed}", source, location)
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
            raise location.error(f"{excerpt(source)} is not one list of arguments.")
        named = {word.arg.removeprefix(_PREFIX): word.value for word in call.keywords if word.arg}
        if len(named) != len(call.keywords) + len(call.args):
            raise location.error(
                f"Give each argument in {excerpt(source)} a name of its own, as in `(city=$city)`."
            )
        return cls({name: Expression(source, location, _unquoted(named[name])) for name in named})

    def evaluate(self, variables: Variables) -> dict[str, Any]:
        return {name: value.evaluate(variables) for name, value in self.named.items()}


class _Evaluator(EvalWithCompoundTypes):  # type: ignore[misc]
    """The only user of simpleeval's private `_eval` and `_eval_call`."""

    def __init__(self, variables: Variables) -> None:
        super().__init__(_OPERATORS, dict(_FUNCTIONS), lambda node: _look_up(node.id, variables))
        self.nodes |= {ast.Attribute: self._attribute, ast.Call: self._call}

    def _eval(self, node: ast.AST) -> Any:
        # The base class searches each result for modules, which plain data cannot hold.
        result = self.nodes[type(node)](node)
        return values.bounded(result) if isinstance(node, _BUILDERS) else result

    def _attribute(self, node: ast.Attribute, *, called: bool = False) -> Any:
        return values.attribute(self._eval(node.value), node.attr, called=called)

    def _call(self, node: ast.Call) -> Any:
        if isinstance(node.func, ast.Attribute):
            return self._attribute(node.func, called=True)(*map(self._eval, node.args))
        return self._eval_call(node)


def _look_up(name: str, variables: Variables) -> Any:
    return variables.get(name[len(_PREFIX) :]) if name.startswith(_PREFIX) else _CONSTANTS[name]


def _parse(code: str, source: str, location: Location) -> ast.expr:
    python = _STRING_OR_DOLLAR.sub(lambda match: match[1] or _PREFIX, code)
    try:
        with warnings.catch_warnings(action="ignore"):  # such as Python's own about "\d"
            return ast.parse(python, mode="eval").body
    except (SyntaxError, ValueError, MemoryError, RecursionError) as error:
        raise location.error(
            f"{excerpt(source)} is not a valid expression ({getattr(error, 'msg', 'too complex')})."
        ) from None


def _unquoted(tree: ast.expr) -> ast.expr:
    """As an argument, "$name" in quotes means the variable too."""
    match tree:
        case ast.Constant(value=str(text)) if text.startswith("$") and text[1:].isidentifier():
            return ast.Name(_PREFIX + text[1:], ast.Load())
    return tree


def _why_unsupported(node: ast.AST) -> str | None:
    match node:
        case ast.Call(func=ast.Name(id=name)) if name not in _FUNCTIONS:
            return (
                f"{name.removeprefix(_PREFIX)}() is not one of {', '.join(_FUNCTIONS)}. "
                "Register it as an action, and call it with `execute`"
            )
        case ast.Name(id=name) if not (
            name.startswith(_PREFIX) or name in _CONSTANTS or name in _FUNCTIONS
        ):
            return f"{name} means nothing. Write ${name} for a variable, or quote it for text"
        case ast.Attribute(attr=name) if name.startswith("__"):
            return f".{name} is not available"
        case ast.Constant(value=bytes() | complex()):
            return "only text, numbers, lists and mappings can be written"
        case ast.Dict(keys=keys) if None in keys:
            return "** is not supported"
    if not isinstance(node, _SUPPORTED):
        return f"Python's {type(node).__name__} is not supported. Do that in an action"
    return None
