"""What the bot says word for word, with `$variables` and Jinja filled in."""

import inspect
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

from jinja2 import (
    ChainableUndefined,
    Template,
    TemplateError,
    TemplateSyntaxError,
    nodes,
    pass_context,
)
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from routing_client.colang.errors import Location, excerpt
from routing_client.colang.limits import MAX_STEPS
from routing_client.colang.syntax import values
from routing_client.colang.syntax.expressions import FAILURES, Variables

_TAG_OR_VARIABLE = re.compile(
    r"(?P<tag>\{[{%](?:(?![}%]\}).)*+(?:[}%]\})?)"
    r"|(?P<brace>\{(?=\$))"
    r"|\$(?P<variable>[^\W\d]\w*(?:\.[^\W\d]\w*|\[\d+\])*)",
    re.DOTALL,
)
_STATEMENTS = (nodes.Assign, nodes.For, nodes.If, nodes.Output)
_ROUNDS = "loop rounds"  # No variable can have this name.


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(values.ARITHMETIC)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return values.bounded(values.ARITHMETIC[operator](left, right))

    def getattr(self, obj: Any, attribute: str) -> Any:
        # "$order.items" means the entry, where Jinja would give the dict's method.
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


@pass_context
def _counted(context: Context, items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if next(context[_ROUNDS]) >= MAX_STEPS:
            raise ValueError(f"its loops take over {MAX_STEPS:,} rounds")
        yield item


def _shown(value: Any) -> Any:
    if inspect.isroutine(value):
        raise TypeError(f"to call a method, write it as in {{{{ text.{value.__name__}() }}}}")
    return value


# "{#" is ordinary text in a message, and "$range" an ordinary variable.
_SANDBOX = _Sandbox(
    undefined=ChainableUndefined,
    finalize=_shown,
    keep_trailing_newline=True,
    comment_start_string="\0",
)
_SANDBOX.globals.clear()
_SANDBOX.filters[_ROUNDS] = _counted


@dataclass(frozen=True, slots=True)
class Utterance:
    source: str
    """As the file has it, without the outer quotes."""
    location: Location
    template: Template | None = field(repr=False)

    @classmethod
    def parse(cls, source: str, location: Location) -> Self:
        if not _TAG_OR_VARIABLE.search(source):
            return cls(source, location, None)
        try:
            return cls(source, location, _compile(_TAG_OR_VARIABLE.sub(_as_tag, unescape(source))))
        except (TemplateSyntaxError, SyntaxError, RecursionError) as error:
            raise location.error(f"{excerpt(source)} is not a valid template: {error}") from None

    def render(self, variables: Variables) -> str:
        if self.template is None:
            return unescape(self.source)
        pieces, size = [], 0
        try:
            for piece in self.template.generate({**variables, _ROUNDS: itertools.count()}):
                values.check_size(size := size + len(piece))
                pieces.append(piece)
        except (*FAILURES, TemplateError, RecursionError) as error:
            raise self.location.error(
                f"{excerpt(self.source)} could not be filled in ({type(error).__name__}: {error})."
            ) from error
        return "".join(pieces)


def _as_tag(match: re.Match[str]) -> str:
    return match["tag"] or "{{ " + (match["variable"] or repr(match["brace"])) + " }}"


def _compile(jinja: str) -> Template:
    """A template whose only way to repeat anything is a loop that counts its rounds."""
    tree = _SANDBOX.parse(jinja)
    for node in list(tree.find_all(nodes.Stmt)):
        if not isinstance(node, _STATEMENTS) or getattr(node, "recursive", False):
            raise TemplateSyntaxError("Only `if`, `set` and a plain `for` are supported.", 1)
        if isinstance(node, nodes.For):
            node.iter = nodes.Filter(node.iter, _ROUNDS, [], [], None, None, lineno=node.lineno)
    tree.set_environment(_SANDBOX)
    return _SANDBOX.from_string(tree)


def unescape(source: str) -> str:
    return source.replace("\\n", "\n").replace('\\"', '"')
