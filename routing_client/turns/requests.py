"""Building the request for one route: hand off, then fit the window."""

import json
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

from routing_adapters.errors import ContextOverflowError
from routing_adapters.handoff.names import valid_tool_name
from routing_adapters.handoff.rendering import Renderer
from routing_adapters.handoff.tokens import estimate_text
from routing_adapters.handoff.visibility import Target
from routing_adapters.handoff.window import input_limit, turns_to_leave_out
from routing_adapters.protocol import Change, ChatRequest, RenderedTurn, TurnContext
from routing_client.core.routes import Route
from routing_client.turns.route_memory import Mark, RouteMemory
from routing_client.turns.spec import CallSpec
from routing_history.messages import Message, Passage

_UNDERSTOOD = Message.assistant("Understood.")
_SHRINK = 0.7
_ESTIMATE_MARGIN = 1.4  # The estimate can be this much too high, so only above it is "never" sure.


class RequestPlan:
    """A history rendered for one route, with the choice of the turns that are left out."""

    def __init__(
        self,
        renderer: Renderer,
        route: Route,
        spec: CallSpec,
        messages: list[Message],
        memory: RouteMemory,
        *,
        session_id: str | None = None,
        input_from: int = 0,
        passages: Sequence[Passage] = (),
        summarizes: bool = False,
    ) -> None:
        self._route, self._spec, self._memory, self._session_id = route, spec, memory, session_id
        self._profile = route.profile
        self._options = route.options.overlaid(spec.options)
        target = Target(route.origin.issuer, self._profile, memory.reasoning_from.find(messages))
        self.rendering = renderer.render(
            messages,
            target,
            cache_key=session_id and (session_id, route.name),
            passages=passages,
            input_from=input_from,
        )
        self._fixed_tokens = self._estimate_fixed_tokens()
        window = self._profile.context_window
        limit = window and input_limit(window, self._options.max_tokens)
        self.left_out = self._turns_before(memory.fits_from)
        """How many of the oldest turns."""
        self.summary_tokens = min((limit or self.tokens) // 8, 1024) if summarizes else 0
        if limit and self.tokens > limit:
            kept_system = self._kept_system(len(messages))
            fixed = self._fixed_tokens + sum(map(estimate_text, kept_system)) + self.summary_tokens
            self.left_out = max(self.left_out, turns_to_leave_out(self.rendering, limit - fixed))
        if summarizes and self.left_out:  # Never summarise again what a summary still covers.
            self.left_out = max(self.left_out, self.summarized_turns)

    @property
    def tokens(self) -> int:
        """An estimate of the request's size."""
        kept_system = sum(map(estimate_text, self._kept_system(self.first_kept)))
        return self._fixed_tokens + kept_system + self._turn_tokens

    @property
    def first_kept(self) -> int:
        """The position of the oldest message that is sent in its turn."""
        return self.rendering.starts[self.left_out] if self.left_out else 0

    @property
    def summarized_turns(self) -> int:
        return self._turns_before(self._memory.summary_to)

    def next_cut(self) -> Mark | None:
        """Where to start after the provider has found this request too long, if anything can go."""
        rendering = self.rendering
        if self.left_out >= rendering.older_turns:
            return None
        turns = turns_to_leave_out(rendering, int(self._turn_tokens * _SHRINK))
        return Mark.at(rendering.source, rendering.starts[max(turns, self.left_out + 1)])

    def check_fits(self) -> None:
        window = self._profile.context_window
        if window and self.tokens > window * _ESTIMATE_MARGIN:
            raise self.never_fits(f"its context window is {window:,}")

    def never_fits(self, evidence: str, status: int | None = None) -> ContextOverflowError:
        return ContextOverflowError(
            f"This turn does not fit route {self._route.label!r} even without earlier turns: with "
            f"its tools and system messages, it takes about {self.tokens:,} tokens, and "
            f"{evidence}. Shorten it, or use a route with a larger window.",
            status=status,
        )

    def build(self, context: TurnContext) -> tuple[ChatRequest, list[Change]]:
        rendering, first_kept = self.rendering, self.first_kept
        system = [self._spec.instructions or "", *rendering.opening_system]
        turns, changes = rendering.turns, list(rendering.changes)
        if self.left_out:
            system += self._kept_system(first_kept)
            changes = [change for change in changes if (change.message_index or 0) >= first_kept]
            turns = turns[self.left_out :]
            detail = f"left out the oldest {self.left_out} of {len(rendering.turns)} turns"
            if self.summary_tokens and self.summarized_turns == self.left_out:
                turns.insert(0, _aside("Summary of the earlier conversation", self._memory.summary))
                detail += ", and sent a summary of them"
            changes.append(Change("window", detail))
        system_text = "\n\n".join(text for text in system if text.strip()) or None
        if system_text and not self._profile.supports_system_role:
            turns, system_text = [_aside("System message", system_text), *turns], None
            changes.append(Change("role", "sent the system messages as a user message"))
        request = ChatRequest(
            system=system_text,
            turns=turns,
            options=self._options,
            output_schema=self._spec.output_schema,
            session_id=self._session_id,
            context=context,
        )
        return self._with_tools(request, changes), changes

    def _with_tools(self, request: ChatRequest, changes: list[Change]) -> ChatRequest:
        declared, options = self._spec.tools.declarations, request.options
        if declared and not self._profile.supports_tools:
            changes.append(Change("tool_schema", "left out the tools, which it cannot call"))
            declared = {}
        names = {name: self.tool_name(name) for name in declared}
        changes += [
            Change("tool_name", f"declared the tool {name!r} as {sent!r}")
            for name, sent in names.items()
            if name != sent
        ]
        if (choice := options.tool_choice) in names:
            options = options.model_copy(update={"tool_choice": names[choice]})
        elif choice and not (names and choice in ("auto", "none", "required")):
            options = options.model_copy(update={"tool_choice": None})
            if choice not in ("auto", "none"):
                changes.append(Change("option", "left out tool_choice, for want of its tool"))
        if not names and options is request.options:
            return request
        tools = [replace(tool, name=names[name]) for name, tool in declared.items()]
        return replace(request, tools=tools, options=options)

    def tool_name(self, name: str) -> str:
        """What the target calls a tool."""
        return name if self._profile.verbatim else valid_tool_name(name)

    @property
    def _turn_tokens(self) -> int:
        return self.rendering.tokens - self.rendering.tokens_before[self.left_out]

    def _turns_before(self, mark: Mark) -> int:
        starts, position = self.rendering.starts, mark.find(self.rendering.source)
        turns = bisect_left(starts, position)
        return turns if position and starts[turns : turns + 1] == [position] else 0

    def _kept_system(self, before: int) -> list[str]:
        """The system messages of the turns that are left out. A repeated one stands once, last."""
        texts = [text for position, text in self.rendering.later_system if position < before]
        return list(dict.fromkeys(reversed(texts)))[::-1]

    def _estimate_fixed_tokens(self) -> int:
        spec = self._spec
        texts = [spec.instructions or "", *self.rendering.opening_system]
        for tool in spec.tools.declarations.values() if self._profile.supports_tools else ():
            texts += [tool.name, tool.description, json.dumps(tool.parameters, default=str)]
        return sum(map(estimate_text, texts))


def _aside(label: str, text: str) -> RenderedTurn:
    return RenderedTurn([Message.user(f"[{label}:]\n{text}"), _UNDERSTOOD])
