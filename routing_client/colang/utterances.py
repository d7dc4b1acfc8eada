"""What the bot says word for word, with `$variables` and Jinja filled in."""

import re
from dataclasses import dataclass, field
from typing import Any, Self

from jinja2 import ChainableUndefined, Template, TemplateError, TemplateSyntaxError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from routing_client.colang import values
from routing_client.colang.errors import Location, excerpt
from routing_client.colang.expressions import FAILURES, Variables

_TAG_OR_VARIABLE = re.compile(
    r"(?P<tag>\{[{%](?:(?![}%]\}).)*+(?:[}%]\})?)"
    r"|\$(?P<variable>[^\W\d]\w*(?:\.[^\W\d]\w*|\[\d+\])*)",
    re.DOTALL,
)


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(values.ARITHMETIC)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return values.bounded(values.ARITHMETIC[operator](left, right))

    def getattr(self, obj: Any, attribute: str) -> Any:
        # "$order.items" means the entry, where Jinja would give the dict's method.
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


# "{#" is ordinary text in a message, and "$range" an ordinary variable.
_SANDBOX = _Sandbox(
    undefined=ChainableUndefined, keep_trailing_newline=True, comment_start_string="\0"
)
_SANDBOX.globals.clear()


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
        jinja = _TAG_OR_VARIABLE.sub(
            lambda match: match["tag"] or f"{{{{ {match['variable']} }}}}", unescape(source)
        )
        try:
            return cls(source, location, _SANDBOX.from_string(jinja))
        except (TemplateSyntaxError, SyntaxError, RecursionError) as error:
            raise location.error(f"{excerpt(source)} is not a valid template: {error}") from None

    def render(self, variables: Variables) -> str:
        if self.template is None:
            return unescape(self.source)
        pieces, size = [], 0
        try:
            for piece in self.template.generate(variables):
                values.check_size(size := size + len(piece))
                pieces.append(piece)
        except (*FAILURES, TemplateError, RecursionError) as error:
            raise self.location.error(
                f"{excerpt(self.source)} could not be filled in ({type(error).__name__}: {error})."
            ) from error
        return "".join(pieces)


def unescape(source: str) -> str:
    return source.replace("\\n", "\n").replace('\\"', '"')
