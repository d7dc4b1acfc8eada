"""Values as rows, and rows as values."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import JsonValue, TypeAdapter
from pydantic_core import PydanticSerializationError, to_json
from sqlalchemy import BigInteger, DateTime, Dialect, Row, TypeDecorator

from routing_history.errors import InvalidInputError
from routing_history.messages import Message, Part
from routing_history.sessions import SessionHead, Version
from routing_history.usage import Usage, UsageRecord

AnyRow = Row[*tuple[Any, ...]]
_NOTES = TypeAdapter(dict[str, JsonValue])
decode_message = TypeAdapter(Message).validator.validate_json
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class _Microseconds(TypeDecorator[datetime]):
    """A time since 1970. SQLite has no type for times, and text takes three times the room."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else (value.astimezone(UTC) - _EPOCH) // _MICROSECOND

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else _EPOCH + value * _MICROSECOND


class _UtcTime(TypeDecorator[datetime]):
    """PostgreSQL answers in the server's time zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)


TIMESTAMP = _UtcTime().with_variant(_Microseconds(), "sqlite")


def encode_message(message: Message) -> str:
    """JSON without the fields that are at their defaults."""
    fields = message.model_dump(exclude_defaults=True)
    _restore_types(message.parts, fields.get("parts", ()))
    return _encode(fields)


def head_columns(head: SessionHead) -> dict[str, Any]:
    """The columns that a commit can change."""
    return {
        "revision": head.version.revision,
        "route": head.route,
        "route_set_by": head.route_set_by,
        "notes": _encode(dict(head.notes)),
        "message_count": head.message_count,
        "updated_at": head.updated_at,
    }


def head_from(row: AnyRow) -> SessionHead:
    return SessionHead(
        id=row.id,
        version=Version(row.incarnation, row.revision),
        route=row.route,
        route_set_by=row.route_set_by,
        notes=_NOTES.validate_json(row.notes),
        message_count=row.message_count,
        created_at=row.created_at,
        updated_at=row.updated_at,
    )


def usage_columns(call: UsageRecord) -> dict[str, Any]:
    columns = call.model_dump()
    counts = columns.pop("usage")
    return {**columns, **counts}


def usage_from(row: AnyRow) -> UsageRecord:
    usage = Usage.model_validate(row, from_attributes=True)
    return UsageRecord(
        route=row.route, model=row.model, task=row.task, usage=usage, created_at=row.created_at
    )


def _restore_types(parts: Sequence[Part], dumped: Iterable[dict[str, Any]]) -> None:
    """A part's type is a default too, but the part cannot be read back without it."""
    for part, fields in zip(parts, dumped, strict=True):
        fields["type"] = part.type
        if part.type == "tool_result":
            _restore_types(part.content, fields.get("content", ()))


def _encode(fields: Mapping[str, Any]) -> str:
    try:
        return to_json(fields, bytes_mode="base64").decode()
    except PydanticSerializationError:
        raise InvalidInputError(
            "A message or a note holds text that is not valid Unicode, or a value that is not "
            "JSON. Correct it."
        ) from None
