"""A whole session as one value. Its JSON form is the export format."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, Final, Literal, Self

from pydantic import AwareDatetime, Field, JsonValue, ValidationError

from routing_history.errors import InvalidInputError
from routing_history.limits import (
    MAX_JSON_DEPTH,
    MIB,
    check_description,
    check_message,
    check_names,
    check_session_id,
    check_storable,
)
from routing_history.messages import Message, Value
from routing_history.sessions import RouteSetter, SessionHead
from routing_history.turns import TurnRecord
from routing_history.usage import UsageRecord

MAX_EXPORT_BYTES = 1024 * MIB
NEWEST_VERSION: Final = 3
HELD_ELSEWHERE = (
    "This session's messages are elsewhere: a framework or another caller holds them, and only "
    "its route and usage are stored here."
)


class LogEntry(Value):
    """A message as it stands in the log."""

    message: Message
    created_at: AwareDatetime
    retracted_at: AwareDatetime | None = None
    turn_id: str | None = None
    """None for a message that was added outside a turn, or before turns had records."""


class SessionRecord(Value):
    """All that is stored for a session, retracted messages included."""

    format: Literal["routing-client-session"] = "routing-client-session"
    version: Literal[1, 2, 3] = NEWEST_VERSION
    id: str
    title: str | None = None
    metadata: dict[str, str] = Field(default_factory=dict)
    route: str | None = None
    route_set_by: RouteSetter | None = None
    notes: dict[str, JsonValue] = Field(default_factory=dict)
    created_at: AwareDatetime
    updated_at: AwareDatetime
    log: tuple[LogEntry, ...] = ()
    usage: tuple[UsageRecord, ...] = ()
    turns: tuple[TurnRecord, ...] = ()

    @property
    def messages(self) -> tuple[Message, ...]:
        """The messages that have not been retracted."""
        return tuple(entry.message for entry in self.log if entry.retracted_at is None)

    @property
    def is_held_elsewhere(self) -> bool:
        """Whether models have answered in this session without its log having a message."""
        if self.turns:
            return not self.log and any(turn.replay is None for turn in self.turns)
        return not self.log and any(call.task == "chat" for call in self.usage)

    def messages_by_turn(self) -> dict[str | None, list[Message]]:
        """What each turn has added to the log, retracted or not."""
        added: dict[str | None, list[Message]] = {}
        for entry in self.log:
            added.setdefault(entry.turn_id, []).append(entry.message)
        return added

    def turns_with_input(self) -> list[TurnRecord]:
        """The turns, each with its input, also where that is stored in the log."""
        added, turns = self.messages_by_turn(), []
        for turn in self.turns:
            if span := turn.replay and turn.replay.input_span:
                turn = turn.model_copy(update={"input": added.get(turn.id, [])[slice(*span)]})
            turns.append(turn)
        return turns

    @classmethod
    def of(
        cls,
        head: SessionHead,
        log: Iterable[LogEntry],
        usage: Iterable[UsageRecord],
        turns: Iterable[TurnRecord] = (),
    ) -> Self:
        """The record of a stored session."""
        return cls(
            id=head.id,
            title=head.title,
            metadata=dict(head.metadata),
            route=head.route,
            route_set_by=head.route_set_by,
            notes=dict(head.notes),
            created_at=head.created_at,
            updated_at=head.updated_at,
            log=tuple(log),
            usage=tuple(usage),
            turns=tuple(turns),
        )

    @classmethod
    def parse(cls, data: str | bytes | Mapping[str, Any]) -> Self:
        """Read an export, as JSON or as the dict that the JSON decodes to."""
        fields = decode_export(data) if isinstance(data, str | bytes) else data
        _check_format(fields)
        try:
            record = cls.model_validate(fields)
        except ValidationError as error:
            raise _damaged(_describe(error)) from None
        record._check_limits()
        return record.model_copy(update={"version": NEWEST_VERSION})

    def new_head(self) -> SessionHead:
        """The head of a session that is created from this record.

        Raises:
            InvalidInputError: The record holds something that not every store could keep.
        """
        self._check_head()
        check_storable(entry.message for entry in self.log)
        check_storable(message for turn in self.turns for message in turn.input)
        return SessionHead(
            id=self.id,
            # Revision 0 would let a turn that began on an empty session append to this one.
            version=SessionHead.new(self.id).version._replace(revision=1 if self.log else 0),
            route=self.route,
            route_set_by=self.route_set_by,
            notes=self.notes,
            message_count=len(self.messages),
            created_at=self.created_at,
            updated_at=self.updated_at,
            title=self.title or None,
            metadata=dict(self.metadata),
        )

    def forked(self, new_id: str, keep: int | None = None) -> Self:
        """A new session like this one, with its first `keep` messages or all of them.

        Usage and turns stay with the original, so that nothing is counted twice.
        """
        check_session_id(new_id)
        live = tuple(entry for entry in self.log if entry.retracted_at is None)
        if keep is not None and not 0 <= keep <= len(live):
            raise InvalidInputError(
                f"Session {self.id!r} has {len(live):,} messages, so a fork cannot keep {keep:,}. "
                f"Give a number from 0 to {len(live):,}."
            )
        now = datetime.now(UTC)
        log = tuple(entry.model_copy(update={"turn_id": None}) for entry in live[:keep])
        changes = {"id": new_id, "created_at": now, "updated_at": now}
        return self.model_copy(update={**changes, "log": log, "usage": (), "turns": ()})

    def _check_head(self) -> None:
        check_session_id(self.id)
        check_description(self.title, self.metadata)
        names = [
            name for turn in self.turns for name in (turn.id, turn.route, turn.error, *turn.scores)
        ]
        check_names(self.usage, self.route, *names, *{entry.turn_id for entry in self.log})
        if len({turn.id for turn in self.turns}) < len(self.turns):
            raise _damaged("two of its turns have the same id")
        check_storable([*self.notes, *self.notes.values()])

    def _check_limits(self) -> None:
        self._check_head()
        if (self.route is None) != (self.route_set_by is None):
            raise _damaged("it has only one of `route` and `route_set_by`")
        for index, entry in enumerate(self.log):
            try:
                check_message(entry.message)
            except InvalidInputError as error:
                raise InvalidInputError(f"In this export, at log.{index}: {error}") from None


def decode_export(data: str | bytes) -> Any:
    """The value of a file of JSON, with or without a byte-order mark."""
    if len(data) > MAX_EXPORT_BYTES:
        raise InvalidInputError(
            f"This export is {len(data) / MIB:,.0f} MiB, and the limit is "
            f"{MAX_EXPORT_BYTES // MIB:,} MiB. Add its messages to a session in batches instead."
        )
    try:
        return json.loads(data.removeprefix("\ufeff") if isinstance(data, str) else data)
    except RecursionError:
        raise InvalidInputError(
            f"This export is nested over {MAX_JSON_DEPTH} levels deep. Flatten it."
        ) from None
    except ValueError as error:
        raise InvalidInputError(
            f"This export is not valid JSON ({error}). It may have been cut short or saved in "
            "another encoding. Save it as UTF-8, or export the session again."
        ) from None


def _check_format(fields: object) -> None:
    name, newest = SessionRecord.model_fields["format"].default, NEWEST_VERSION
    if not isinstance(fields, Mapping) or fields.get("format") != name:
        raise InvalidInputError(
            f'This is not a session export: it lacks "format": "{name}". Give what '
            "`export_session` or `routing-client sessions export` wrote."
        )
    version = fields.get("version")
    if type(version) is not int:
        raise _damaged("`version` is missing or not a whole number")
    if version > newest:
        raise InvalidInputError(
            f"This export has format version {version}, and this release reads up to version "
            f"{newest}. Upgrade routing-client to import it."
        )


def _describe(error: ValidationError) -> str:
    """Where the first fault is. Pydantic's own message would quote the user's text."""
    fault = error.errors()[0]
    if len(fault["loc"]) > MAX_JSON_DEPTH:
        return f"it is nested over {MAX_JSON_DEPTH} levels deep"
    return f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"


def _damaged(fault: str) -> InvalidInputError:
    return InvalidInputError(
        f"This export is damaged ({fault}). Correct it, or export the session again."
    )
