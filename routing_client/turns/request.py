"""Putting a fitted history together with a call's system text, tools and options."""

from collections.abc import Sequence
from dataclasses import replace

from routing_adapters.handoff.names import valid_tool_name
from routing_adapters.handoff.repair import SYSTEM_LABEL
from routing_adapters.options import ChatOptions
from routing_adapters.profile import Profile
from routing_adapters.protocol import Change, ChatRequest, RenderedTurn, TurnContext
from routing_client.turns.state import RouteCall
from routing_history.messages import Message

_UNDERSTOOD = Message.assistant("Understood.")


def build_request(
    call: RouteCall,
    system: Sequence[str],
    turns: Sequence[RenderedTurn],
    options: ChatOptions,
    context: TurnContext,
    changes: list[Change],
    has_media: bool,
) -> ChatRequest:
    """The request for the call's route. What had to be adapted is added to `changes`."""
    profile, declared = call.route.profile, call.spec.tools.declarations
    system_text = "\n\n".join(text for text in system if text.strip()) or None
    if system_text and not profile.supports_system_role:
        turns, system_text = [labelled_turn(SYSTEM_LABEL, system_text), *turns], None
        changes.append(Change("role", "sent the system messages as a user message"))
    if declared and not profile.supports_tools:
        changes.append(Change("tool_schema", "left out the tools, which it cannot call"))
        declared = {}
    names = {name: sent_name(name, profile) for name in declared}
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
    tools = [t if names[n] == t.name else replace(t, name=names[n]) for n, t in declared.items()]
    return ChatRequest(
        system=system_text,
        turns=turns,
        tools=tools or (),
        options=options,
        output_schema=call.spec.output_schema,
        session_id=call.journal.session_id if call.journal else None,
        context=context,
        has_media=has_media,
    )


def sent_name(tool: str, profile: Profile) -> str:
    """What the target calls a tool."""
    return tool if profile.verbatim else valid_tool_name(tool)


def labelled_turn(label: str, text: str) -> RenderedTurn:
    return RenderedTurn([Message.user(f"[{label}:]\n{text}"), _UNDERSTOOD])
