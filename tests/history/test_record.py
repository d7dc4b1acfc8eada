import codecs
import json
import traceback

import pytest

from routing_history.errors import InvalidInputError
from routing_history.record import SessionRecord
from tests.history.helpers import nested
from tests.history.test_released_formats import EXPORT, RECORD

TEXT = EXPORT.read_text(encoding="utf-8")


def with_message(**fields):
    entry = {"message": {"role": "assistant", **fields}, "created_at": "2026-01-01T00:00:00Z"}
    return {**json.loads(TEXT), "log": [entry]}


@pytest.mark.parametrize(
    "data",
    [
        TEXT,
        "\ufeff" + TEXT,
        codecs.BOM_UTF8 + TEXT.replace("\n", "\r\n").encode(),
        TEXT.encode("utf-16"),
        json.loads(TEXT),
        json.dumps(json.loads(TEXT), sort_keys=True),
    ],
    ids=["text", "bom", "windows", "powershell", "dict", "rewritten"],
)
def test_an_export_is_read_however_it_was_saved(data):
    assert SessionRecord.parse(data) == RECORD


REFUSALS = {
    "format version 4.*Upgrade": {**json.loads(TEXT), "version": 4, "new_field": 1},
    "`version` is missing": {**json.loads(TEXT), "version": "1"},
    "not a session export": "[]",
    'lacks "format"': {"messages": []},
    "not valid JSON.*cut short": TEXT[:-40],
    "Save it as UTF-8": TEXT.encode("cp1252", errors="replace"),
    "line 1 column 1": "",
    "cost.*finite": TEXT.replace("0.00125", "NaN"),
    r"log\.0\.message\.role": with_message(role="my diagnosis"),
    r"log\.0\.message\.parts\.0\.text\.text": with_message(
        parts=[{"type": "text", "text": ["my diagnosis"]}]
    ),
    r"log\.0: A tool message cannot": with_message(role="tool", parts=[{"type": "reasoning"}]),
    r"log\.0: A message's state is nested": with_message(state=nested(101)),
    "it is nested over 100": with_message(state=nested(5000)),
    "export is nested over 100": "[" * 100_000,
    "note is nested": {**json.loads(TEXT), "notes": {"n": nested(101)}},
    "created_at.*timezone": {**json.loads(TEXT), "created_at": "2026-01-01T00:00:00"},
    "only one of `route`": {**json.loads(TEXT), "route": None},
    "513 characters": {**json.loads(TEXT), "id": "x" * 513},
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_bad_export_is_refused_with_its_cause_and_without_its_text(message):
    with pytest.raises(InvalidInputError, match=message) as raised:
        SessionRecord.parse(REFUSALS[message])
    assert "my diagnosis" not in "".join(traceback.format_exception(raised.value))


def test_an_export_past_the_size_limit_is_refused_unread():
    with pytest.raises(InvalidInputError, match="limit is 1,024 MiB"):
        SessionRecord.parse(bytes(2**30 + 1))


@pytest.mark.parametrize("keep", [None, 0, 2, len(RECORD.messages)])
def test_a_fork_has_live_messages_route_and_notes_but_no_usage(keep):
    fork = RECORD.forked("fork", keep)
    assert tuple(entry.message for entry in fork.log) == RECORD.messages[:keep]
    assert (fork.id, fork.route, fork.notes, fork.usage) == ("fork", "deep", RECORD.notes, ())


@pytest.mark.parametrize("keep", [-1, len(RECORD.messages) + 1])
def test_a_fork_cannot_keep_what_is_not_there(keep):
    with pytest.raises(InvalidInputError, match="from 0 to 5"):
        RECORD.forked("fork", keep)
