"""The chat in a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import NestedCompleter
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output
from prompt_toolkit.shortcuts import CompleteStyle

from routing_client.cli.conversation import COMMANDS, Conversation
from routing_client.cli.terminal import counted, note, show, show_error
from routing_history.errors import RoutingClientError


def converse(conversation: Conversation) -> None:
    """Take lines until the user leaves. No error and no Ctrl-C ends it."""
    _greet(conversation)
    prompt = _prompt_for(conversation)
    while not conversation.is_over:
        try:
            show()
            _take(conversation, prompt.prompt([("bold", "> ")]))
        except KeyboardInterrupt:
            note("To leave, press Ctrl-D or type /quit.")
        except EOFError:
            return
        except RoutingClientError as error:
            show_error(error)


def _take(conversation: Conversation, line: str) -> None:
    before = conversation.message_count()
    try:
        with _without_echo():
            conversation.take(line)
    except KeyboardInterrupt:
        if conversation.message_count() == before:
            note("Stopped. Nothing was saved; the Up key brings your line back.", "yellow")
        else:
            note("Stopped. What was said is kept; /retry answers again.", "yellow")


@contextmanager
def _without_echo() -> Iterator[None]:
    """An echoed key would move the cursor under a reply that is being redrawn."""
    if sys.platform == "win32":  # It echoes only while a program reads.
        yield
        return
    import termios

    before = termios.tcgetattr(sys.stdin)
    quiet = [*before[:3], before[3] & ~termios.ECHO, *before[4:]]
    try:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, quiet)
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, before)


def _greet(conversation: Conversation) -> None:
    count = conversation.message_count()
    session = (
        f"Session {conversation.session_id!r}, {counted(count, 'message') if count else 'new'}"
    )
    try:
        note(f"{session}, on {conversation.position()}. /help lists the commands.")
    except RoutingClientError as error:
        note(f"{session}. {error}", "yellow")


def _prompt_for(conversation: Conversation) -> PromptSession[str]:
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def _(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    routes = set(conversation.client.routes)
    words = dict.fromkeys(COMMANDS) | dict.fromkeys(("/route", "/preview", "/retry"), routes)
    messages = conversation.client.get_messages(conversation.session_id)
    return PromptSession(
        # From the session, so that no second file holds what the user typed.
        history=InMemoryHistory([message.text for message in messages if message.role == "user"]),
        completer=NestedCompleter.from_nested_dict(words),
        complete_while_typing=False,
        reserve_space_for_menu=0,
        complete_style=CompleteStyle.READLINE_LIKE,
        key_bindings=keys,
        output=create_output(always_prefer_tty=True),
    )
