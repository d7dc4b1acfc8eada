"""Values as rows, and rows as values."""

import hashlib
import json
import secrets
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any

from pydantic import JsonValue, TypeAdapter
from pydantic_core import to_json
from sqlalchemy import BigInteger, DateTime, Dialect, Row, TypeDecorator

from routing_history.messages import Message, Part
from routing_history.sessions import Owner, SessionHead, Version
from routing_history.totals import TurnFacts
from routing_history.turns import TurnRecord
from routing_history.usage import Usage, UsageRecord

AnyRow = Row[*tuple[Any, ...]]
_NOTES = TypeAdapter(dict[str, JsonValue])
_METADATA = TypeAdapter(dict[str, str])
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
    return encode_json(fields)


def head_columns(head: SessionHead) -> dict[str, Any]:
    """The columns that a turn can change."""
    return {
        "revision": head.version.revision,
        "route": head.route,
        "route_set_by": head.route_set_by,
        "notes": encode_json(dict(head.notes)),
        "message_count": head.message_count,
        "updated_at": head.updated_at,
    }


def description(head: SessionHead) -> tuple[str | None, str | None]:
    """The columns `title` and `metadata`."""
    return head.title, encode_json(dict(head.metadata)) if head.metadata else None


def unused_id() -> str:
    """An id for a row that only holds usage. It sorts last, so lists need not step over it."""
    return f"\U0010fffd{secrets.token_hex(12)}"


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
        title=row.title,
        metadata=metadata_from(row),
    )


def metadata_from(row: AnyRow) -> dict[str, str]:
    return _METADATA.validate_json(row.metadata) if row.metadata else {}


def digest(name: str | Owner) -> str:
    """A short key for a name of any length, which can stay behind when its owner is erased."""
    return hashlib.blake2b(json.dumps(name).encode(), digest_size=12).hexdigest()


def day_number(day: date) -> int:
    """Days since 1970."""
    return (day - _EPOCH.date()).days


def day_from(number: int) -> date:
    return _EPOCH.date() + timedelta(days=int(number))


def usage_columns(call: UsageRecord) -> dict[str, Any]:
    columns = {**vars(call), **vars(call.usage)}
    del columns["usage"], columns["shared_spenders"]
    return columns


def counts_from(row: AnyRow) -> Usage:
    counts = {name: getattr(row, name) for name in Usage.model_fields}
    return Usage.model_validate(counts | {"estimated": bool(row.estimated)})


def usage_from(row: AnyRow) -> UsageRecord:
    usage = counts_from(row)
    names = ("route", "model", "task", "created_at", "turn_id")
    return UsageRecord(usage=usage, **{name: getattr(row, name) for name in names})


def turn_columns(turn: TurnRecord) -> dict[str, Any]:
    apart = {"id", "status", "scores", "regenerated"}
    if turn.input and not turn.has_logged_input:  # Its parts need their types, which are defaults.
        body = turn.model_dump_json(exclude=apart)
    else:
        body = turn.model_dump_json(exclude=apart | {"input"}, exclude_defaults=True)
    facts, side = TurnFacts.of(turn), turn.assignment
    return {
        **facts._asdict(),
        "setbacks": encode_json(facts.setbacks) if facts.setbacks else None,
        "id": turn.id,
        "holder": turn.holder,
        "status": turn.status,
        "started_at": turn.started_at,
        "regenerated": turn.regenerated,
        "is_dispatch": turn.replay is None,
        "trial": side and side.trial,
        "is_candidate": side and side.is_candidate,
        "side_failed": side and side.failed,
        "body": body,
    }


def turn_from(row: AnyRow, scores: Mapping[str, float] | None = None) -> TurnRecord:
    columns = {name: getattr(row, name) for name in ("id", "holder", "status", "regenerated")}
    fields = _NOTES.validate_json(row.body) | columns
    return TurnRecord.model_validate({**fields, "scores": scores or {}})


def _restore_types(parts: Sequence[Part], dumped: Iterable[dict[str, Any]]) -> None:
    """A part's type is a default too, but the part cannot be read back without it."""
    for part, fields in zip(parts, dumped, strict=True):
        fields["type"] = part.type
        if part.type == "tool_result":
            _restore_types(part.content, fields.get("content", ()))


def encode_json(value: object) -> str:
    return to_json(value, bytes_mode="base64").decode()
