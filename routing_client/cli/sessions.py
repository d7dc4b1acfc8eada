"""The `sessions` commands, and `usage`."""

import json
import os
import re
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from routing_adapters.transport.credentials import KeySource
from routing_client.cli.clients import open_history
from routing_client.cli.options import DEFAULT_SESSION, ConfigOption, accept_config
from routing_client.cli.reports import local_time, show_transcript, show_usage
from routing_client.cli.terminal import counted, note, one_line, show, show_table
from routing_client.cli.user_files import write_private
from routing_client.sync import SyncClient
from routing_history.errors import InvalidInputError, SessionNotFoundError
from routing_history.limits import MIB
from routing_history.sessions import SessionInfo, SessionOrder

MAX_IMPORT_BYTES = 1024 * MIB
_OPENAI_ID = re.compile(r"(resp|conv)_[\w-]+")

app = typer.Typer(
    callback=accept_config, no_args_is_help=True, help="Read and manage stored sessions."
)

SessionId = Annotated[str, typer.Argument(metavar="ID", help="The session's id.")]


@app.command("list")
def list_sessions(
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Only with this metadata. It can be repeated."),
    ] = None,
    search: Annotated[
        str | None, typer.Option(metavar="WORDS", help="Only with these words in title or text.")
    ] = None,
    order: Annotated[SessionOrder, typer.Option(help="By id, or the most recent first.")] = "id",
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="At most N.")] = None,
    config: ConfigOption = None,
) -> None:
    """List the sessions."""
    with open_history(config) as client:
        found = _every_session(client, where=read_where(where), search=search, order=order)
        headings = ("Session", "Route", "Set by", "Messages", "Updated", "Title")
        show_table(headings, map(_row, islice(found, limit)), numeric=["Messages"])


@app.command("show")
def show_session(session: SessionId = DEFAULT_SESSION, config: ConfigOption = None) -> None:
    """Print a conversation, with who answered each turn."""
    with open_history(config) as client:
        info = existing(client, session)
        route = f"on route {info.route!r}" if info.route else "with no route of its own"
        show(f"Session {session!r}, {counted(info.message_count, 'message')}, {route}.", "dim")
        show_transcript(client.get_messages(session))


@app.command()
def export(
    session: SessionId = DEFAULT_SESSION,
    format: Annotated[
        Literal["json", "openai"],
        typer.Option(help="The lossless record, or a list of OpenAI messages."),
    ] = "json",
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write here, not to standard output."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    config: ConfigOption = None,
) -> None:
    """Write a session as JSON."""
    with open_history(config) as client:
        data = client.export_session(session, format)
    if output is None or str(output) == "-":
        show(json.dumps(data, indent=2))  # As ASCII, it is safe in any terminal and encoding.
        return
    if output.is_file() and output.stat().st_size and not force:
        raise InvalidInputError(f"{output} already exists. Name another file, or add --force.")
    write_private(output, json.dumps(data, indent=2, ensure_ascii=False) + "\n")
    note(f"Exported session {session!r} to {output}.")


@app.command("import")
def import_session(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="An exported file, - for standard input, or an id at OpenAI: resp_… or conv_….",
        ),
    ],
    session: Annotated[
        str | None,
        typer.Option("--session", "-s", metavar="ID", help="The new id. Without it, the source's."),
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Fetch the id from here, not from OpenAI.")
    ] = None,
    api_key_env: Annotated[
        str | None, typer.Option(metavar="NAME", help="The variable that holds the key for it.")
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Create a session from a file, or from a conversation that OpenAI stores."""
    with open_history(config, with_hooks=True) as client:
        if _OPENAI_ID.fullmatch(source) and not os.path.exists(source):
            info = client.import_openai_conversation(
                source,
                session_id=source if session is None else session,
                base_url=base_url,
                api_key=KeySource(api_key_env=api_key_env).read(),
            )
        else:
            info = client.import_session(_read(source), session)
        show(f"Imported session {info.id!r}, with {counted(info.message_count, 'message')}.")
        if info.route and info.route not in client.routes:
            note(f"Its route, {info.route!r}, is not among yours. Move it with `route set`.")


@app.command()
def fork(
    session: SessionId,
    new_session: Annotated[
        str | None, typer.Argument(metavar="NEW_ID", help="Without it, a random id.")
    ] = None,
    keep: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Copy only the first N messages.")
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Copy a session with its route, and print the copy's id."""
    with open_history(config) as client:
        info = client.fork_session(session, new_session, keep=keep)
    show(one_line(info.id))


@app.command()
def delete(
    session: SessionId,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    config: ConfigOption = None,
) -> None:
    """Erase a session's messages, route and usage. In a terminal, it asks first."""
    with open_history(config) as client:
        messages = counted(existing(client, session).message_count, "message")
        if not yes and sys.stdin.isatty():
            typer.confirm(f"Erase session {session!r} and its {messages}?", abort=True, err=True)
        client.delete_session(session)
    show(f"Deleted session {session!r}.")


def usage(
    session: Annotated[
        str | None, typer.Option("--session", "-s", metavar="ID", help="Count this session only.")
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Count only sessions with this metadata."),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Show tokens and cost by route and model."""
    with open_history(config) as client:
        if session is not None:
            existing(client, session)
        show_usage(client.get_usage(session, where=read_where(where)))


def existing(client: SyncClient, session_id: str) -> SessionInfo:
    if info := client.get_session(session_id):
        return info
    raise SessionNotFoundError(session_id)


def _every_session(client: SyncClient, **query: Any) -> Iterator[SessionInfo]:
    after = None
    while page := client.list_sessions(limit=500, after=after, **query):
        yield from page
        after = page[-1].id


def _row(session: SessionInfo) -> tuple[object, ...]:
    route, updated = (session.route or "-", session.route_set_by or "-"), session.updated_at
    return session.id, *route, session.message_count, local_time(updated), session.title or "-"


def read_where(pairs: list[str] | None) -> dict[str, str] | None:
    if not all("=" in pair for pair in pairs or ()):
        raise InvalidInputError("--where takes KEY=VALUE, such as --where user=u1.")
    return dict(pair.split("=", 1) for pair in pairs) if pairs else None


def _read(source: str) -> bytes:
    with typer.get_binary_stream("stdin") if source == "-" else open(source, "rb") as file:
        too_large = os.fstat(file.fileno()).st_size > MAX_IMPORT_BYTES
        content = b"" if too_large else file.read(MAX_IMPORT_BYTES + 1)
    if too_large or len(content) > MAX_IMPORT_BYTES:
        raise InvalidInputError(
            f"An import may be {MAX_IMPORT_BYTES // MIB:,} MiB at most. Is this the right file?"
        )
    return content
