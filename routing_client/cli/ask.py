"""The `ask` command."""

import json
import secrets
import sys
import textwrap
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from routing_client.cli.clients import find_config, open_client, refuse_another_configs_session
from routing_client.cli.download import download_if_needed
from routing_client.cli.options import ConfigOption
from routing_client.cli.replies import show_reply
from routing_client.cli.terminal import note, show
from routing_client.core.response import ChatResponse
from routing_client.sync import SyncClient
from routing_history.errors import InvalidInputError
from routing_history.limits import MAX_MESSAGE_BYTES, MIB
from routing_history.messages import MediaPart, Message


def ask(
    question: Annotated[
        list[str] | None, typer.Argument(metavar="QUESTION", help="Piped input is added to it.")
    ] = None,
    system: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Instructions, which the session keeps.")
    ] = None,
    route: Annotated[
        str | None,
        typer.Option(
            "--route", "-r", metavar="NAME", help="Who answers. A new session stays there."
        ),
    ] = None,
    attach: Annotated[
        list[Path] | None,
        typer.Option("--attach", "-a", metavar="FILE", help="A file to send. It can be repeated."),
    ] = None,
    session: Annotated[
        str | None, typer.Option("--session", "-s", metavar="ID", help="Ask in this session.")
    ] = None,
    go_on: Annotated[
        bool, typer.Option("--continue", help="Ask in the session that was used last.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the answer with its session, route and usage.")
    ] = False,
    config: ConfigOption = None,
) -> None:
    """Ask one question in a new session, and print the answer."""
    if go_on and session is not None:
        raise InvalidInputError("Give --session or --continue, but not both.")
    media = [MediaPart.from_file(path) for path in attach or ()]
    asked = " ".join(question or ())
    text = "\n\n".join(part for part in (asked, _piped()) if part.strip())
    if not (text or media):
        raise InvalidInputError('There is no question. Try: routing-client ask "Why is ice cold?"')
    messages = [Message.system(system)] if system else []
    messages.append(Message.user(*([text] if text else []), *media))
    found = find_config(config)
    with open_client(found) as client:
        if session is None:
            session = _last_session(client) if go_on else secrets.token_hex(4)
            refuse_another_configs_session(client, found, session)
        is_new = client.get_session(session) is None
        download_if_needed(client.routes, route or client.get_active_route(session))
        if as_json:
            reply = client.get_response(messages, session_id=session, route=route)
        else:
            stream = client.get_streaming_response(
                messages, session_id=session, route=route, keep_partial=True
            )
            with closing(stream):
                reply = show_reply(stream)
        if is_new:
            stored = next((m.text for m in reply.input if m.role == "user"), "")  # after any hooks
            client.update_session(session, title=title_for(stored))
        if is_new and route:
            client.set_active_route(session, route)
    if as_json:
        show(json.dumps(_as_json(session, reply), indent=2))
    elif is_new and sys.stderr.isatty():
        note(f"Session {session}. Go on with --continue.")


def title_for(question: str) -> str:
    first_line = question.strip()[:500].partition("\n")[0].replace("\0", "")
    return textwrap.shorten(first_line, 60, placeholder="…").removeprefix("…") or first_line[:60]


def _piped() -> str:
    if sys.stdin.isatty():
        return ""
    if len(piped := sys.stdin.buffer.read(MAX_MESSAGE_BYTES + 1)) > MAX_MESSAGE_BYTES:
        raise InvalidInputError(f"Piped input may be {MAX_MESSAGE_BYTES // MIB} MiB at most.")
    try:
        return piped.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise InvalidInputError(
            "The piped input is not UTF-8 text. Save it as UTF-8, or send a file with --attach."
        ) from None


def _last_session(client: SyncClient) -> str:
    for session in client.list_sessions(order="recent", limit=1):
        return session.id
    raise InvalidInputError("There is no session to continue yet. Leave out --continue.")


def _as_json(session: str, reply: ChatResponse) -> dict[str, Any]:
    return {
        "session_id": session,
        "text": reply.text,
        "route": reply.route,
        "finish_reason": reply.finish_reason,
        "usage": reply.usage.model_dump(mode="json"),
        "sources": [passage.source for passage in reply.sources],
    }
