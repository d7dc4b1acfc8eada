"""What both the chat and the other commands print."""

import textwrap
from collections.abc import Iterable, Iterator
from datetime import datetime

from rich.table import Column, Table
from rich.text import Text

from routing_client.cli.terminal import console, counted, one_line, safe, show, show_table
from routing_client.core.response import RoutePreview
from routing_history.messages import Message, Part
from routing_history.usage import Usage, UsageTotal

RESPONDER = "responder"


def show_transcript(messages: Iterable[Message]) -> None:
    """Each message after its speaker. Later lines are indented, so none can pass for a speaker."""
    for message in messages:
        style = "bold cyan" if message.role == "assistant" else "bold"
        label = f"[{one_line(_speaker(message))}]"
        text = safe("\n".join(_lines(message.parts))).rstrip()
        if console().is_terminal:
            row = Table.grid(Column(style=style), Column(overflow="fold"), padding=(0, 1))
            row.add_row(Text(label), Text(text))
            console().print(row)
        else:
            show(f"{label} {textwrap.indent(text, '    ').removeprefix('    ')}")


def show_preview(preview: RoutePreview) -> None:
    window = f", in a window of {preview.context_window:,}" if preview.context_window else ""
    tokens = counted(preview.estimated_tokens, "token")
    if preview.pool:
        show(f"Route {preview.pool!r} would choose {preview.route!r}: {preview.reason}.")
    show(f"Route {preview.route!r} would be sent about {tokens}{window}.")
    if not preview.changes:
        show("Nothing would be changed.")
        return
    show(f"{counted(len(preview.changes), 'change')} to what it is sent, and none to the history:")
    for change in preview.changes:
        show(f"  {one_line(str(change))}")


def show_usage(totals: list[UsageTotal]) -> None:
    rows = [(t.route or "-", t.model, t.calls, *_figures(t.usage)) for t in totals]
    if len(totals) > 1:
        usage = sum((total.usage for total in totals), Usage())
        rows.append(("total", "", sum(total.calls for total in totals), *_figures(usage)))
    figures = ("Calls", "Input", "Cached", "Output", "Reasoning", "Cost (USD)")
    show_table(("Route", "Model", *figures), rows, numeric=figures)


def local_time(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M")


def _figures(usage: Usage) -> tuple[int | str, ...]:
    cost = "unknown" if usage.cost is None else f"{usage.cost:.6f}"
    return (
        usage.input_tokens,
        usage.cached_tokens,
        usage.output_tokens,
        usage.reasoning_tokens,
        cost,
    )


def _speaker(message: Message) -> str:
    if message.role == "assistant" and message.origin:
        speaker = message.origin.route or (message.origin.model if message.origin.endpoint else "")
        return (
            (speaker or RESPONDER)
            + ", refusing" * message.refused
            + ", stopped" * message.interrupted
        )
    return f"{message.role} {message.name}" if message.name else message.role


def _lines(parts: Iterable[Part]) -> Iterator[str]:
    for part in parts:
        match part.type:
            case "text":
                yield part.text
            case "media":
                yield f"(attached: {part.filename or part.url or part.media_type})"
            case "tool_call":
                yield f"(calls {part.name} with {part.raw_arguments})"
            case "server_tool":
                yield f"(the provider ran {part.name}) {part.text}"
            case "tool_result":
                yield from ["(failed)"] if part.is_error else []
                yield from _lines(part.content)
