"""Fitting a history to one route: hand it off, then cut it to the window."""

import logging
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from operator import attrgetter

from routing_adapters.errors import ContextOverflowError, ProviderError, UnsupportedInputError
from routing_adapters.handoff import window
from routing_adapters.handoff.descriptions import Unseen, with_descriptions
from routing_adapters.handoff.media import check_readable
from routing_adapters.handoff.media_limits import fit_media
from routing_adapters.handoff.repair import SYSTEM_LABEL
from routing_adapters.handoff.steps import as_turn
from routing_adapters.handoff.tokens import estimate_schemas, estimate_text
from routing_adapters.handoff.visibility import Target
from routing_adapters.handoff.window import Cut
from routing_adapters.options import ChatOptions
from routing_adapters.protocol import Change, ChatRequest, RenderedTurn, TurnContext
from routing_adapters.threads import call_function
from routing_client.calls.allowance import reserved_for_answer
from routing_client.calls.describing import (
    can_describe,
    describe_all,
    describer_for,
    load_descriptions,
)
from routing_client.calls.route_memory import Checkpoint, RouteMemory
from routing_client.calls.scope import RouteCall
from routing_client.calls.summary import summarize
from routing_client.core.errors import BudgetExceededError
from routing_client.core.response import Attempt
from routing_history.messages import Message
from routing_history.usage import Usage

_START = attrgetter("start")
_UNDERSTOOD = Message.assistant("Understood.")

logger = logging.getLogger(__name__)


async def plan_request(
    call: RouteCall, memory: RouteMemory, *, may_summarize: bool = True
) -> "RequestPlan":
    """Check that the route can take the call, and have it told of what it cannot see or hold."""
    route = call.route
    plan = await RequestPlan.make(call, memory)
    memory = plan.memory
    while plan.undescribed and plan.can_fit and not plan.unsupported:
        await describe_all(call, plan.undescribed)
        plan = await RequestPlan.make(call, memory)
    if plan.unsupported:
        raise plan.unsupported
    if not (plan.can_fit and (call.spec.truncate or plan.is_whole)):
        limit = route.declared_profile.context_window
        error = (
            plan.too_long() if plan.can_fit else plan.never_fits(f"its context window is {limit:,}")
        )
        call.scope.log.attempts.append(Attempt(route.label, route.origin.model, 0.0, error))
        raise error
    is_due = plan.left_out > plan.summarized_turns and plan.first_kept != memory.summary_failed_at
    if may_summarize and plan.summarizer and is_due:
        await _extend_summary(plan, plan.summarizer)
    return plan


async def _extend_summary(plan: "RequestPlan", summarizer: str) -> None:
    call, memory, done = plan.call, plan.memory, plan.summarized_turns
    try:
        summary = await summarize(
            call.summary_context,
            call.scope.setup.routes.get(summarizer),
            memory.summary if done else "",
            plan.rendering.turns[done : plan.left_out],
            plan.summary_tokens,
        )
    except (ProviderError, BudgetExceededError) as error:
        logger.warning("Going on without a new summary after %s", type(error).__name__)
        return
    if summary:
        memory.summary, memory.summary_to = summary, Checkpoint.at(plan.digests, plan.first_kept)
    else:
        logger.warning("The summarizer gave no usable summary, and is asked again with more turns")
        memory.summary_failed_at = plan.first_kept
    memory.store(call)


class RequestPlan:
    """A history rendered for one route, with the choice of what is shortened or left out."""

    @classmethod
    async def make(cls, call: RouteCall, memory: RouteMemory) -> "RequestPlan":
        """Plan on a thread if images may have to be scaled, or much has to be rendered."""
        if call.scope.setup.renderer.is_slow(call.messages, _cache_key(call)):
            await load_descriptions(call)
            plan: RequestPlan = await call_function(cls, call, memory)
            return plan
        return cls(call, memory)

    def __init__(self, call: RouteCall, memory: RouteMemory) -> None:
        route, spec, messages, view = call.route, call.spec, call.messages, call.view
        renderer, cache_key = call.scope.setup.renderer, _cache_key(call)
        self.digests = renderer.digests(messages, cache_key)
        self.memory = memory = memory.valid_in(self.digests)
        self.call, self._profile = call, route.profile
        can_keep_summary = view.session_id and not call.is_side_call
        self.summarizer = call.scope.setup.summarizer if can_keep_summary else None
        self._options = route.options.overlaid(spec.options) if spec.options else route.options
        own_instructions = None if call.is_side_call else route.instructions
        self._instructions = [text for text in (spec.instructions, own_instructions) if text]
        reasoning_from, withheld = memory.reasoning_from.position, memory.withheld_in(messages)
        target = Target(route.origin.issuer, self._profile, reasoning_from, withheld)
        if describer_for(call):
            known = dict(call.scope.descriptions.known)
            target = replace(target, has_describer=True, descriptions=known)
        self.rendering = rendering = renderer.render(
            messages,
            target,
            cache_key=cache_key,
            passages=view.passages,
            input_from=view.input_from,
            digests=self.digests,
        )
        self.summary_tokens = 0
        self.cut = self._choose_cut()
        self._changes: list[Change] = []
        self._turns: list[RenderedTurn] = []
        self.unseen = [each for each in rendering.unseen if each.position >= self.first_kept]
        self.undescribed: list[Unseen] = [
            each for each in self.unseen if each.description is None and can_describe(call, each)
        ]
        """What the describer is to be asked for before this is sent."""
        self.unsupported: UnsupportedInputError | None = None
        """Why the route cannot take the new input, if it cannot."""
        try:
            if rendering.has_media:
                check_readable(self.new_input, self._profile, route.label)
            self._turns = self._kept_turns()
        except UnsupportedInputError as error:
            self.unsupported = error
            if rendering.target.has_describer and call.scope.descriptions.failed:
                describer = call.scope.setup.describer
                error.args = (f"{error} The describer, route {describer!r}, gave no description.",)

    @property
    def new_input(self) -> Sequence[Message]:
        """The new input, with text in place of what is described or is about to be."""
        target, messages = self.rendering.target, self.call.view.new_input
        if not target.has_describer:
            return messages
        expected = {**target.descriptions, **{each.key: "" for each in self.undescribed}}
        return [with_descriptions(m, 0, self._profile, expected, [], []) for m in messages]

    @property
    def left_out(self) -> int:
        """How many of the oldest turns."""
        return self.cut.turns

    @property
    def first_kept(self) -> int:
        """The position of the oldest message that is sent in its turn."""
        return self.rendering.start_of(self.left_out) if self.left_out else 0

    @property
    def summarized_turns(self) -> int:
        position = self.memory.summary_to.position
        turns = self.rendering.turns_before(position)
        return turns if self.rendering.start_of(turns) == position else 0

    @property
    def uncorrected_tokens(self) -> int:
        """The request's size, before it is corrected by the provider's own counts."""
        history = self.rendering.sizes.tokens - window.tokens_saved(self.rendering, self.cut)
        kept = [*self._kept_system(self.first_kept), self._summary] if self.left_out else ()
        return self._fixed_tokens + history + sum(map(estimate_text, kept))

    @property
    def tokens(self) -> int:
        """An estimate of the request's size."""
        return int(self.uncorrected_tokens * self.memory.token_scale)

    @property
    def whole_tokens(self) -> int:
        """The estimate if nothing were left out."""
        return int((self._fixed_tokens + self.rendering.sizes.tokens) * self.memory.token_scale)

    @property
    def is_whole(self) -> bool:
        return not window.tokens_saved(self.rendering, self.cut)

    @property
    def can_fit(self) -> bool:
        # A learnt window may have grown since, so only the server's count can rule a request out.
        context_window = self.call.route.declared_profile.context_window
        return not context_window or self.tokens <= context_window

    def with_left_out(self, usage: Usage) -> Usage:
        """The provider's counts, as they would have been for the whole history."""
        if usage.input_tokens and self.is_whole:
            return usage
        tokens = self.whole_tokens + max(usage.input_tokens - self.tokens, 0)
        return usage.model_copy(update={"input_tokens": tokens, "estimated": True})

    def too_long(self) -> ContextOverflowError:
        """The error for a call that may not be truncated. Agents read the two numbers."""
        label, limit = self.call.route.label, self._profile.context_window
        whole = self.whole_tokens
        most = min(_input_limit(limit, self._options.max_tokens), whole) if limit else self.tokens
        error = ContextOverflowError(
            f"The transcript has about {whole} tokens > {most} that route {label!r} takes. "
            "Shorten it, or use a route with a larger window."
        )
        error.route = label
        return error

    def shrunk(self, share: float) -> RouteMemory | None:
        """The memory for a request with about this share of the history, if anything can go."""
        rendering, digests = self.rendering, self.digests
        if (cut := window.shrink(rendering, self.cut, share)) is None:
            return None
        return self.memory.but(
            fits_from=Checkpoint.at(digests, rendering.start_of(cut.turns) if cut.turns else 0),
            rounds_from=Checkpoint.at(digests, rendering.steps[cut.rounds].start),
            results_from=Checkpoint.at(digests, rendering.steps[cut.results].start),
            result_tokens=cut.kept,
        )

    def never_fits(self, evidence: str, status: int | None = None) -> ContextOverflowError:
        label = self.call.route.label
        error = ContextOverflowError(
            f"This turn does not fit route {label!r} even without earlier turns: with its tools "
            f"and system messages, it takes about {self.tokens:,} tokens, and {evidence}. "
            "Shorten it, or use a route with a larger window.",
            status=status,
        )
        error.route = label
        return error

    def build(self, context: TurnContext) -> tuple[ChatRequest, list[Change]]:
        """The request, and each way in which it differs from the history and the call."""
        rendering, turns = self.rendering, self._turns
        system = [*self._instructions, *rendering.opening_system]
        changes = list(rendering.changes)
        if self.left_out:
            first_kept = self.first_kept
            system += self._kept_system(first_kept)
            changes = [change for change in changes if (change.message_index or 0) >= first_kept]
            detail = f"left out the oldest {self.left_out} of {len(rendering.turns)} turns"
            if summary := self._summary:
                turns = [_labelled_turn("Summary of the earlier conversation", summary), *turns]
                is_all = self.summarized_turns == self.left_out
                detail += f", and sent a summary of {'them' if is_all else 'some'}"
            changes.append(Change("window", detail))
        changes += self._changes
        for kind, start, end in rendering.target.withheld:
            if kind == "messages":
                detail = f"left out the messages from here to {end - 1}, which the route refuses"
                changes.append(Change("refusal", detail, start))
        options, has_media = self._fitted_options(changes), rendering.has_media
        request = _build_request(self.call, system, turns, options, context, changes, has_media)
        return request, changes

    def _fitted_options(self, changes: list[Change]) -> ChatOptions:
        """The options, with no more output than the route can give."""
        asked = self._options.max_tokens
        if (allowed := self.call.allowance.fit(asked, self.tokens)) == asked:
            return self._options
        changes.append(Change("option", "lowered max_tokens to what the route can give"))
        return self._options.model_copy(update={"max_tokens": allowed})

    def _choose_cut(self) -> Cut:
        rendering, context_window = self.rendering, self._profile.context_window
        cut = self._remembered_cut()
        if not (context_window or cut.turns):
            return cut
        size = self._fixed_tokens + rendering.sizes.tokens - window.tokens_saved(rendering, cut)
        limit = size
        if context_window:
            limit = _input_limit(context_window, self._options.max_tokens)
            limit = int(limit / self.memory.token_scale)
        self.summary_tokens = min(limit // 8, 1024) if self.summarizer else 0
        if context_window and (cut.turns or size > limit):
            kept_system = sum(map(estimate_text, self._kept_system(len(rendering.source))))
            budget = limit - self._fixed_tokens - kept_system - self.summary_tokens
            cut = window.fit(rendering, cut, budget)
        if self.summarizer and cut.turns:  # Never summarise again what a summary still covers.
            summarized = min(self.summarized_turns, rendering.older_turns)
            return cut._replace(turns=max(cut.turns, summarized))
        return cut

    def _remembered_cut(self) -> Cut:
        """The cut that the provider has made necessary, by refusing a longer request."""
        memory, rendering = self.memory, self.rendering

        def step_at(checkpoint: Checkpoint) -> int:
            position, last = checkpoint.position, len(rendering.steps) - 1
            return position and bisect_left(rendering.steps, position, hi=last, key=_START)

        turns = min(rendering.steps[step_at(memory.fits_from)].turn, rendering.older_turns)
        results = step_at(memory.results_from)
        kept = memory.result_tokens if results else None
        return Cut(turns, step_at(memory.rounds_from), results, kept)

    def _kept_turns(self) -> list[RenderedTurn]:
        rendering, cut, changes = self.rendering, self.cut, self._changes
        if cut == Cut(cut.turns) and not rendering.has_media:
            return rendering.turns[cut.turns :]
        steps = list(window.kept_steps(rendering, cut))
        changes += window.describe(rendering, cut)
        if rendering.has_media and not self._profile.verbatim:
            asked = self.call.messages[slice(*self.call.asked)] if self.call.view.new_input else ()
            steps = fit_media(steps, self._profile, asked, changes)
        return [as_turn(list(turn)) for _, turn in groupby(steps, attrgetter("turn"))]

    @property
    def _summary(self) -> str:
        is_due = self.summary_tokens and 0 < self.summarized_turns <= self.left_out
        return self.memory.summary if is_due else ""

    def _kept_system(self, before: int) -> list[str]:
        """The system messages of the turns that are left out. A repeated one stands once, last."""
        texts = [text for position, text in self.rendering.later_system if position < before]
        return list(dict.fromkeys(reversed(texts)))[::-1]

    @cached_property
    def _fixed_tokens(self) -> int:
        spec = self.call.spec
        texts = [*self._instructions, *self.rendering.opening_system]
        tools = spec.tools.declarations.values() if self._profile.supports_tools else ()
        return sum(map(estimate_text, texts)) + estimate_schemas(tools, spec.output_schema)


def _cache_key(call: RouteCall) -> tuple[str, str | None] | None:
    # Any other transcript would push out the conversation's own.
    view = call.view
    return (view.session_id, call.route.name) if view.session_id and view.goes_on else None


def _input_limit(context_window: int, max_tokens: int | None) -> int:
    """The tokens that a request may take while leaving room for the answer."""
    return context_window - reserved_for_answer(context_window, max_tokens)


def _build_request(
    call: RouteCall,
    system: Sequence[str],
    turns: Sequence[RenderedTurn],
    options: ChatOptions,
    context: TurnContext,
    changes: list[Change],
    has_media: bool,
) -> ChatRequest:
    """The request for the call's route. What had to be adapted is added to `changes`."""
    profile, tools = call.route.profile, call.tool_names.sent
    system_text = "\n\n".join(text for text in system if text.strip()) or None
    if system_text and not profile.supports_system_role:
        turns, system_text = [_labelled_turn(SYSTEM_LABEL, system_text), *turns], None
        changes.append(Change("role", "sent the system messages as a user message"))
    if tools and not profile.supports_tools:
        changes.append(Change("tool_schema", "left out the tools, which it cannot call"))
        tools = {}
    changes += call.tool_names.changes if tools else ()
    if (choice := options.tool_choice) in tools:
        options = options.model_copy(update={"tool_choice": tools[choice].name})
    elif choice and not (tools and choice in ("auto", "none", "required")):
        options = options.model_copy(update={"tool_choice": None})
        if choice not in ("auto", "none"):
            changes.append(Change("option", "left out tool_choice, for want of its tool"))
    return ChatRequest(
        system=system_text,
        turns=turns,
        tools=list(tools.values()) or (),
        options=options,
        output_schema=call.spec.output_schema,
        session_id=None if call.is_side_call else call.view.session_id,
        context=context,
        has_media=has_media,
    )


def _labelled_turn(label: str, text: str) -> RenderedTurn:
    return RenderedTurn([Message.user(f"[{label}:]\n{text}"), _UNDERSTOOD])
