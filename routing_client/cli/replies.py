"""Showing one reply as it arrives."""

from collections.abc import Iterable
from itertools import chain, groupby

from routing_client.cli.reports import RESPONDER
from routing_client.cli.terminal import console, note, one_line, show
from routing_client.core.response import ChatResponse, ChatUpdate

_ENDINGS = {
    "length": "The reply was cut off at its token limit.",
    "content_filter": "The provider's safety filter stopped the reply.",
    "error": "The provider ended the reply with an error.",
}


def show_reply(updates: Iterable[ChatUpdate]) -> ChatResponse:
    """The answer goes to standard output. In a pipe, all else goes to standard error."""
    in_terminal = console().is_terminal
    if in_terminal:
        # Not a spinner, which would tear a download's progress bar. What follows overwrites it.
        print("…", end="\r", flush=True)
    named = False
    for kind, run in groupby(filter(_kind, updates), _kind):
        first = next(run)
        pieces = (update.text or update.reasoning for update in chain([first], run))
        if not named:
            _name_speaker(first.route)
            named = True
        if first.response:
            reply = first.response
        elif kind == "text":
            _show_text(pieces)
        elif in_terminal:
            _show_plain(pieces, "dim italic")
    _remark_on(reply)
    return reply


def _kind(update: ChatUpdate) -> str | None:
    return next((name for name in ("response", "text", "reasoning") if getattr(update, name)), None)


def _name_speaker(route: str | None) -> None:
    label = f"[{one_line(route or RESPONDER)}]"
    if console().is_terminal:
        show(label, "bold cyan")
    else:
        note(label, end=" ")


def _show_text(pieces: Iterable[str]) -> None:
    if not console().is_terminal:
        _show_plain(pieces)
        return
    from routing_client.cli.markdown import MarkdownStream

    with MarkdownStream() as stream:
        for piece in pieces:
            stream.write(piece)


def _show_plain(pieces: Iterable[str], style: str = "") -> None:
    piece = ""
    try:
        for piece in pieces:
            show(piece.removesuffix("\r"), style, end="")  # Its line feed may be in the next.
    finally:
        if not piece.endswith("\n"):
            show()


def _remark_on(reply: ChatResponse) -> None:
    chosen = reply.decision.route
    if chosen and reply.route and reply.route not in (chosen, reply.decision.member):
        why = "has spent its budget" if "budget" in reply.decision.reason else "is failing"
        note(f"Route {chosen!r} {why}, so {reply.route!r} answered.", "yellow")
    if not reply.text:
        show("(no text)" if console().is_terminal else "", "dim")
    if reply.finish_reason in _ENDINGS:
        note(_ENDINGS[reply.finish_reason], "yellow")
    if reply.sources:
        note("Sources: " + one_line(", ".join(dict.fromkeys(p.source for p in reply.sources))))
