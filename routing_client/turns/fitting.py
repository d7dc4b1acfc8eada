"""Building the request for one route: hand off, then fit the window."""

import logging
from bisect import bisect_left
from dataclasses import replace

from routing_adapters.errors import ContextOverflowError, ProviderError
from routing_adapters.handoff.media import check_readable
from routing_adapters.handoff.names import valid_tool_name
from routing_adapters.handoff.tokens import estimate_schemas, estimate_text
from routing_adapters.handoff.visibility import Target
from routing_adapters.handoff.window import turns_to_leave_out
from routing_adapters.protocol import Change, ChatRequest, RenderedTurn, TurnContext
from routing_client.core.response import Attempt
from routing_client.turns.route_memory import Checkpoint, RouteMemory
from routing_client.turns.state import RouteCall
from routing_client.turns.summary import summarize
from routing_history.messages import Message

_UNDERSTOOD = Message.assistant("Understood.")
_SHRINK = 0.7
_ESTIMATE_MARGIN = 1.4  # The estimate can be this much too high, so only above it is "never" sure.

logger = logging.getLogger(__name__)


async def plan_request(call: RouteCall, memory: RouteMemory) -> "RequestPlan":
    """Check that the route can take the call, and summarise the turns that it has no room for."""
    turn, route = call.turn, call.route
    check_readable(call.new_input, route.profile, route.label)
    plan = RequestPlan(call, memory)
    if not plan.can_fit:
        error = plan.never_fits(f"its context window is {route.profile.context_window:,}")
        turn.attempts.append(Attempt(route.label, route.origin.model, 0.0, error))
        raise error
    if plan.summarizer and plan.left_out > (done := plan.summarized_turns):
        try:
            summary = await summarize(
                call.summary_context,
                turn.setup.routes.get(plan.summarizer),
                memory.summary if done else "",
                plan.rendering.turns[done : plan.left_out],
                plan.summary_tokens,
            )
        except ProviderError as error:
            logger.warning("Going on without a summary after %s", type(error).__name__)
            return plan
        if summary:
            memory.summary = summary
            memory.summary_to = Checkpoint.at(call.messages, plan.first_kept)
            memory.store(call.journal, route)
    return plan


class RequestPlan:
    """A history rendered for one route, with the choice of the turns that are left out."""

    def __init__(self, call: RouteCall, memory: RouteMemory) -> None:
        route, spec, messages, journal = call.route, call.spec, call.messages, call.journal
        session_id = journal.session_id if journal else None
        self.summarizer = call.turn.setup.summarizer if session_id else None
        self._route, self._spec, self._memory, self._session_id = route, spec, memory, session_id
        self._profile = route.profile
        # A side call, such as a summary, has a task of its own and gets no route's instructions.
        self._instructions = [spec.instructions or "", (journal and route.instructions) or ""]
        self._options = route.options.overlaid(spec.options) if spec.options else route.options
        target = Target(route.origin.issuer, self._profile, memory.reasoning_from.find(messages))
        self.rendering = call.turn.setup.renderer.render(
            messages,
            target,
            cache_key=session_id and (session_id, route.name),
            passages=call.turn.passages if journal else (),
            input_from=journal.input_from if journal else 0,
        )
        self._fixed_tokens = self._estimate_fixed_tokens()
        window = self._profile.context_window
        limit = window and _input_limit(window, self._options.max_tokens)
        self.left_out = self._turns_before(memory.fits_from)
        """How many of the oldest turns."""
        self.summary_tokens = min((limit or self.tokens) // 8, 1024) if self.summarizer else 0
        if limit and self.tokens > limit:
            kept_system = self._kept_system(len(messages))
            fixed = self._fixed_tokens + sum(map(estimate_text, kept_system)) + self.summary_tokens
            self.left_out = max(self.left_out, turns_to_leave_out(self.rendering, limit - fixed))
        if self.summarizer and self.left_out:  # Never summarise again what a summary still covers.
            self.left_out = max(self.left_out, self.summarized_turns)

    @property
    def tokens(self) -> int:
        """An estimate of the request's size."""
        kept_system = sum(map(estimate_text, self._kept_system(self.first_kept)))
        return self._fixed_tokens + kept_system + self._turn_tokens

    @property
    def whole_tokens(self) -> int:
        """The estimate if nothing were left out."""
        return self._fixed_tokens + self.rendering.tokens

    @property
    def is_whole(self) -> bool:
        return not self.left_out

    @property
    def can_fit(self) -> bool:
        window = self._profile.context_window
        return not window or self.tokens <= window * _ESTIMATE_MARGIN

    @property
    def first_kept(self) -> int:
        """The position of the oldest message that is sent in its turn."""
        return self.rendering.starts[self.left_out] if self.left_out else 0

    @property
    def summarized_turns(self) -> int:
        return self._turns_before(self._memory.summary_to)

    def next_cut(self) -> Checkpoint | None:
        """Where to start after the provider has found this request too long, if anything can go."""
        rendering = self.rendering
        if self.left_out >= rendering.older_turns:
            return None
        turns = turns_to_leave_out(rendering, int(self._turn_tokens * _SHRINK))
        return Checkpoint.at(rendering.source, rendering.starts[max(turns, self.left_out + 1)])

    def never_fits(self, evidence: str, status: int | None = None) -> ContextOverflowError:
        error = ContextOverflowError(
            f"This turn does not fit route {self._route.label!r} even without earlier turns: with "
            f"its tools and system messages, it takes about {self.tokens:,} tokens, and "
            f"{evidence}. Shorten it, or use a route with a larger window.",
            status=status,
        )
        error.route = self._route.label
        return error

    def build(self, context: TurnContext) -> tuple[ChatRequest, list[Change]]:
        rendering, first_kept = self.rendering, self.first_kept
        system = [*self._instructions, *rendering.opening_system]
        turns, changes = rendering.turns, list(rendering.changes)
        if self.left_out:
            system += self._kept_system(first_kept)
            changes = [change for change in changes if (change.message_index or 0) >= first_kept]
            turns = turns[self.left_out :]
            detail = f"left out the oldest {self.left_out} of {len(rendering.turns)} turns"
            if self.summary_tokens and self.summarized_turns == self.left_out:
                turns.insert(
                    0, _labelled_turn("Summary of the earlier conversation", self._memory.summary)
                )
                detail += ", and sent a summary of them"
            changes.append(Change("window", detail))
        system_text = "\n\n".join(text for text in system if text.strip()) or None
        if system_text and not self._profile.supports_system_role:
            turns, system_text = [_labelled_turn("System message", system_text), *turns], None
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

    def _turns_before(self, mark: Checkpoint) -> int:
        starts, position = self.rendering.starts, mark.find(self.rendering.source)
        turns = bisect_left(starts, position)
        return turns if position and starts[turns : turns + 1] == [position] else 0

    def _kept_system(self, before: int) -> list[str]:
        """The system messages of the turns that are left out. A repeated one stands once, last."""
        texts = [text for position, text in self.rendering.later_system if position < before]
        return list(dict.fromkeys(reversed(texts)))[::-1]

    def _estimate_fixed_tokens(self) -> int:
        spec = self._spec
        texts = [*self._instructions, *self.rendering.opening_system]
        tools = spec.tools.declarations.values() if self._profile.supports_tools else ()
        return sum(map(estimate_text, texts)) + estimate_schemas(tools, spec.output_schema)


def _input_limit(context_window: int, max_tokens: int | None) -> int:
    """The tokens that a request may take while leaving room for the answer."""
    reserve = max_tokens or min(context_window // 8, 8192)
    return context_window - min(reserve, context_window // 2)


def _labelled_turn(label: str, text: str) -> RenderedTurn:
    return RenderedTurn([Message.user(f"[{label}:]\n{text}"), _UNDERSTOOD])
