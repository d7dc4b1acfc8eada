"""The root of the error tree, and what can go wrong with a stored session."""

from typing import Any


class RoutingClientError(Exception):
    """The base of every error that this library raises."""

    reply: Any = None
    """The `ChatResponse` so far, if a model had answered by the time the turn failed."""
    turn_id: str | None = None
    """The turn that failed, if it has a record. Send it again under this id to go on."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Subclasses build their message in __init__, so unpickling must not run it again.
        return type(self).__new__, (type(self), *self.args), self.__dict__


class InvalidInputError(RoutingClientError, ValueError):
    """An argument, message or file is malformed or past a limit. Nothing was sent or saved."""


class ConfigurationError(RoutingClientError, ValueError):
    """The client, a route or a policy is set up in a way that cannot work."""


class HistoryError(RoutingClientError):
    """The store could not be read or written."""


class SessionConflictError(RoutingClientError):
    """Another process changed the session's messages during this turn."""

    def __init__(self, session_id: str) -> None:
        super().__init__(
            f"Session {session_id!r} was erased or changed by another process during this turn, so "
            "the turn was not saved. Any reply is on this error as `.reply`. Repeat the turn to "
            "answer from the current history."
        )
        self.session_id = session_id


class SessionNotFoundError(RoutingClientError, LookupError):
    """Nothing is stored under this session id."""

    def __init__(self, session_id: str) -> None:
        super().__init__(f"There is no session {session_id!r}. List the sessions to see their ids.")
        self.session_id = session_id


class SessionExistsError(RoutingClientError):
    """A fork or an import would overwrite a session."""

    def __init__(self, session_id: str) -> None:
        super().__init__(
            f"Session {session_id!r} already exists. Choose another id, or delete it first."
        )
        self.session_id = session_id
