import pytest

from routing_history import limits
from routing_history.errors import InvalidInputError
from routing_history.messages import MediaPart, Message, ReasoningPart, TextPart, ToolCallPart
from routing_history.record import SessionRecord
from routing_history.sessions import Commit
from tests.history.helpers import nested


@pytest.mark.parametrize(
    ("session_id", "message"),
    [
        ("", "non-empty"),
        (7, "not 7"),
        ("x" * 513, "513 characters"),
        ("a\0", "NUL"),
        ("a\ud83d", "surrogate pair at position 1"),
    ],
)
def test_a_bad_session_id_is_refused(session_id, message):
    with pytest.raises(InvalidInputError, match=message):
        limits.check_session_id(session_id)


def test_an_attachment_past_the_limit_is_refused_in_a_message_a_result_or_a_file(tmp_path):
    size = limits.MAX_ATTACHMENT_BYTES
    limits.check_message(Message.user(MediaPart(media_type="image/png", data=bytes(size))))
    part = MediaPart(media_type="image/png", data=bytes(size + 1))
    for message in (Message.user(part), Message.tool("c", part)):
        with pytest.raises(InvalidInputError, match="limit is 50 MiB"):
            limits.check_message(message)
    with (tmp_path / "huge.png").open("wb") as file:
        file.truncate(size + 1)
    with pytest.raises(InvalidInputError, match="limit is 50 MiB"):
        MediaPart.from_file(tmp_path / "huge.png")


def test_a_message_is_measured_in_bytes_over_all_its_parts():
    assert limits.message_size(Message.user("ab", "\u00e9\U0001f600")) == 8
    mebibyte = "x" * limits.MIB
    limits.check_message(Message.user(*[mebibyte] * 100))
    with pytest.raises(InvalidInputError, match="limit is 100 MiB"):
        limits.check_message(Message.user(*[mebibyte] * 100, "x"))


def test_json_that_is_too_deep_or_holds_itself_is_refused():
    cycle = []
    cycle += [cycle, cycle]
    for value in (nested(101), cycle):
        with pytest.raises(InvalidInputError, match="over 100 levels"):
            limits.check_depth(value, "It")


async def test_json_at_the_limit_can_be_stored_exported_and_imported(sqlite_url, open_store):
    deep = TextPart(text="hi", opaque={"a": nested(99)})
    messages = (Message.assistant(deep, state=nested(100)), Message.tool("c", deep))
    commit = Commit(session_id="s", messages=messages, notes={"n": nested(100)})
    await open_store(sqlite_url).commit(commit)
    record = await open_store(sqlite_url).read_record("s")
    assert SessionRecord.parse(record.model_dump_json()).messages == messages


@pytest.mark.parametrize(
    "message",
    [
        Message(role="user", parts=(ToolCallPart(id="c", name="look"),)),
        Message(role="system", parts=(ReasoningPart(),)),
        Message(role="tool", parts=(TextPart(text="hi"),)),
        Message(role="assistant", parts=Message.tool("c").parts),
    ],
)
def test_a_part_in_the_wrong_role_is_refused(message):
    with pytest.raises(InvalidInputError, match=f"A {message.role} message cannot hold"):
        limits.check_message(message)
