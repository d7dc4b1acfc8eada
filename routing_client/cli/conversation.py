"""A chat's state, and what each line does to it."""

import re
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple

from routing_adapters.errors import ProviderError
from routing_client.cli.ask import title_for
from routing_client.cli.download import download_if_needed
from routing_client.cli.replies import show_reply
from routing_client.cli.reports import show_preview, show_transcript, show_usage
from routing_client.cli.terminal import note, one_line, show, show_table
from routing_client.config.file import Config
from routing_client.config.mistakes import did_you_mean
from routing_client.core.errors import UnknownRouteError
from routing_client.core.response import Attempt, ChatResponse
from routing_client.sync import SyncClient
from routing_history.errors import InvalidInputError, RoutingClientError
from routing_history.messages import MediaPart, Message

# A path such as /etc/hosts is no command.
_COMMAND = re.compile(r"(/[a-z]*|/\?)(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)
_ESCAPED_COMMAND = re.compile(r"\A//(?=[a-z]+(\s|$))", re.IGNORECASE)
_ALIASES = {"/exit": "/quit", "/q": "/quit", "/?": "/help", "/": "/help"}


class Conversation:
    def __init__(self, client: SyncClient, config: Config, session_id: str) -> None:
        self.client = client
        self.config = config
        self.session_id = session_id
        self.is_over = False
        self._attached: list[MediaPart] = []
        self._reply: ChatResponse | None = None
        self._failed_attempts: Sequence[Attempt] = ()

    def take(self, line: str) -> None:
        """Run a command, or send a message."""
        if found := _COMMAND.fullmatch(line.strip()):
            self._run(found[1].lower(), found[2] or "")
        elif line.strip():
            self._send(_ESCAPED_COMMAND.sub("/", line))

    def active_route(self) -> str:
        try:
            return self.client.get_active_route(self.session_id)
        except UnknownRouteError as error:
            raise UnknownRouteError(
                error.route,
                error.routes,
                f"Session {self.session_id!r} is stored on it, and its history is intact. Move it "
                "with /route NAME or /auto, or put that route back in the config.",
            ) from None

    def position(self) -> str:
        """Who answers next, and why."""
        route, session = self.active_route(), self.client.get_session(self.session_id)
        if session and session.route:
            return f"route {route!r}"
        return "the router's choice" if self.config.top.router else f"route {route!r}, the default"

    def message_count(self) -> int:
        session = self.client.get_session(self.session_id)
        return session.message_count if session else 0

    def _next_route(self) -> str | None:
        """None if the router will choose, or if the session's route is gone."""
        session = self.client.get_session(self.session_id)
        default = self.config.top.default_route or next(iter(self.config.routes))
        route = (session and session.route) or (None if self.config.top.router else default)
        return route if route in self.client.routes else None

    def _send(self, text: str) -> None:
        is_first, attached, self._attached = not self.message_count(), self._attached, []
        try:
            self._answer(Message.user(text, *attached))
        except ProviderError:
            self._attached = attached  # They go with the next try.
            raise
        session = self.client.get_session(self.session_id)
        if is_first and self._reply and session and not session.title:
            stored = "".join(message.text for message in self._reply.input[:1])  # after any hooks
            self.client.update_session(self.session_id, title=title_for(stored))

    def _answer(self, message: Message | None, route: str | None = None) -> None:
        """With no message, the last one is answered again."""
        self._reply, self._failed_attempts = None, ()
        download_if_needed(self.client.routes, route or self._next_route())
        try:
            stream = self.client.get_streaming_response(
                message,
                session_id=self.session_id,
                route=route,
                regenerate=message is None,
                keep_partial=True,
            )
            with closing(stream):
                self._reply = show_reply(stream)
        except RoutingClientError as error:
            self._reply, self._failed_attempts = error.reply, getattr(error, "attempts", ())
            if isinstance(error, UnknownRouteError):
                self.active_route()  # If the session's route is gone, say so in the chat's terms.
            raise

    def _run(self, name: str, argument: str) -> None:
        command = COMMANDS.get(_ALIASES.get(name, name))
        if command is None:
            hint = did_you_mean(name, COMMANDS) or "/help lists them."
            raise InvalidInputError(
                f"There is no command {name}. {hint} To send it as text, start with //."
            )
        if argument and not command.argument:
            raise InvalidInputError(f"{name} takes nothing after it.")
        try:
            command.run(self, *([argument] if argument else []))
        except UnknownRouteError as error:
            if error.route != argument:
                raise
            hint = did_you_mean(argument, error.routes)
            raise UnknownRouteError(argument, error.routes, hint) from None

    def _route(self, name: str | None = None) -> None:
        if name is not None:
            self.client.set_active_route(self.session_id, name)
        note(f"{'On' if name is None else 'Now on'} {self.position()}.")

    def _new(self, session_id: str | None = None) -> None:
        if session_id and self.client.get_session(session_id):
            raise InvalidInputError(f"Session {session_id!r} exists. Choose another id, or none.")
        old, self.session_id = self.client.get_session(self.session_id), session_id or token_hex(4)
        self._reply, self._failed_attempts, self._attached = None, (), []
        if old and old.route and old.route_set_by == "application":
            with suppress(UnknownRouteError):
                self.client.set_active_route(self.session_id, old.route)
        note(f"Session {self.session_id!r}, new, on {self.position()}.")

    def _retry(self, route: str | None = None) -> None:
        if not (self.message_count() or self.client.get_turns(self.session_id)):
            raise InvalidInputError("There is no answer to retry yet. Send a message.")
        self._answer(None, route)

    def _attach(self, name: str | None = None) -> None:
        if name is None:
            raise InvalidInputError("/attach needs a file, as in /attach photo.png.")
        path = Path(name.strip("'\"")).expanduser()  # A terminal quotes a file that is dropped in.
        try:
            self._attached.append(MediaPart.from_file(path))
        except OSError as error:
            raise InvalidInputError(f"{path} cannot be read ({error.strerror}).") from None
        note(one_line(f"{path.name} goes with your next message."))

    def _auto(self) -> None:
        self.client.reset_active_route(self.session_id)
        note(f"Now on {self.position()}.")

    def _routes(self) -> None:
        active = self._next_route()
        rows = [
            (name, route.model, "active" if name == active else "")
            for name, route in self.config.routes.items()
        ]
        show_table(("Route", "Model", ""), rows)

    def _preview(self, name: str | None = None) -> None:
        show_preview(self.client.preview_route(self.session_id, name or self.active_route()))

    def _history(self) -> None:
        if messages := self.client.get_messages(self.session_id):
            show_transcript(messages)
        else:
            note("This session has no messages yet.")

    def _usage(self) -> None:
        show_usage(self.client.get_usage(self.session_id))

    def _explain(self, which: str | None = None) -> None:
        if self._reply is None:
            show("The last turn failed:" if self._failed_attempts else "No reply to explain yet.")
            for attempt in self._failed_attempts:
                show(f"  {attempt}")
            return
        calls = {str(number): call for number, call in enumerate(self._reply.model_calls, 1)}
        if which is None:
            show(self._reply.explain())
            if calls:
                note("/explain N shows a call's prompt and completion, and /explain all every one.")
        elif not calls:
            show("The last turn made no side calls, so there is no prompt to show.")
        elif which not in (*calls, "all"):
            raise InvalidInputError(f"/explain takes a number from 1 to {len(calls)}, or all.")
        for number, call in calls.items():
            if which in (number, "all"):
                show(one_line(f"{number}. {call}, by {call.model}"), "bold")
                for title, text in (("Prompt:", call.prompt), ("Completion:", call.completion)):
                    show(title, "bold")
                    show(text)

    def _help(self) -> None:
        for name, command in COMMANDS.items():
            show(f"{f'{name} {command.argument}':20}{command.summary}")
        show("Ctrl-C stops a reply and keeps it. Alt-Enter starts a new line.")
        show("//route sends the text /route.")

    def _quit(self) -> None:
        self.is_over = True


class Command(NamedTuple):
    run: Callable[..., None]
    argument: str
    summary: str


COMMANDS = {
    "/route": Command(Conversation._route, "[NAME]", "Move this session to a route, or show it"),
    "/routes": Command(Conversation._routes, "", "List the routes"),
    "/auto": Command(Conversation._auto, "", "Let the router or the default choose again"),
    "/new": Command(Conversation._new, "[ID]", "Start a new session"),
    "/retry": Command(Conversation._retry, "[NAME]", "Answer the last message again, on any route"),
    "/attach": Command(Conversation._attach, "FILE", "Send a file with the next message"),
    "/preview": Command(Conversation._preview, "[NAME]", "Show what a switch would change"),
    "/history": Command(Conversation._history, "", "Show the conversation, and who answered"),
    "/explain": Command(Conversation._explain, "[N|all]", "Show how the last reply came about"),
    "/usage": Command(Conversation._usage, "", "Show this session's tokens and cost"),
    "/help": Command(Conversation._help, "", "Show this list"),
    "/quit": Command(Conversation._quit, "", "Leave, as Ctrl-D does. Every turn is saved"),
}
