import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from routing_history.errors import InvalidInputError, SessionConflictError
from routing_history.messages import (
    MediaPart,
    Message,
    Origin,
    Passage,
    ReasoningPart,
    ServerToolPart,
    TextPart,
    ToolCallPart,
    ToolResultPart,
)
from routing_history.sql.rows import decode_message, encode_message


def test_text_leaves_out_reasoning_and_calls():
    call = ToolCallPart(id="c", name="look")
    message = Message.assistant(ReasoningPart(text="Hmm."), "One", call, " two")
    assert (message.text, message.reasoning, message.tool_calls) == ("One two", "Hmm.", [call])
    assert Message.tool("c", "a", MediaPart(media_type="image/png", data=b"x"), "b").text == "a\nb"


@pytest.mark.parametrize(
    ("raw", "parsed"),
    [('{"a": 1}', {"a": 1}), (" ", {}), ('{"a": ', None), ("[1]", None), ('{"a": NaN}', None)],
)
def test_arguments_are_parsed_only_from_a_json_object(raw, parsed):
    call = ToolCallPart(id="c", name="look", raw_arguments=raw)
    assert (call.parse_arguments(), call.arguments) == (parsed, parsed or {})


def test_a_message_is_frozen_and_refuses_unknown_fields():
    with pytest.raises(ValidationError, match="frozen"):
        Message.user("hi").role = "assistant"
    with pytest.raises(ValidationError, match="content"):
        Message(role="user", content="hi")


@pytest.mark.parametrize("sources", [{}, {"data": b"x", "url": "https://example.com/a.png"}])
def test_an_attachment_has_exactly_one_source(sources):
    with pytest.raises(ValidationError, match="either"):
        MediaPart(media_type="image/png", **sources)


def test_a_file_is_attached_with_the_type_of_its_extension(tmp_path):
    for name in ("scan.PDF", "scan"):
        (tmp_path / name).write_bytes(b"%PDF")
    expected = MediaPart(media_type="application/pdf", data=b"%PDF", filename="scan.PDF")
    assert MediaPart.from_file(tmp_path / "scan.PDF") == expected
    with pytest.raises(InvalidInputError, match="Pass `media_type`"):
        MediaPart.from_file(tmp_path / "scan")


def test_an_issuer_is_an_endpoints_model_or_a_route_in_this_process():
    remote = {"protocol": "anthropic", "endpoint": "https://example.com", "model": "m"}
    assert Origin(route="a", **remote).issuer == Origin(route="b", **remote).issuer
    assert (
        Origin(route="a", protocol="function").issuer
        != Origin(route="b", protocol="function").issuer
    )


def test_an_error_crosses_processes_with_its_reply():
    error = SessionConflictError("s")
    error.reply = "unsaved"
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.session_id, copy.reply) == (str(error), "s", "unsaved")


def test_the_stored_form_has_types_and_no_defaults():
    assert encode_message(Message.tool("c", "hi")) == (
        '{"role":"tool","parts":[{"call_id":"c","content":[{"text":"hi","type":"text"}],'
        '"type":"tool_result"}]}'
    )


scalars = st.none() | st.booleans() | st.integers() | st.text() | st.floats(-1e300, 1e300)
json_values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=5
)
opaque = st.none() | st.dictionaries(st.text(), json_values, max_size=2)
said = st.builds(TextPart, text=st.text(), opaque=opaque) | st.builds(
    MediaPart, media_type=st.text(), data=st.binary()
)
parts = st.one_of(
    said,
    st.builds(ReasoningPart, text=st.text(), opaque=opaque),
    st.builds(ToolCallPart, id=st.text(), name=st.text(), raw_arguments=st.text()),
    st.builds(ServerToolPart, name=st.text(), opaque=opaque),
    st.builds(ToolResultPart, call_id=st.text(), content=st.lists(said, max_size=2)),
)
messages = st.builds(
    Message,
    role=st.just("assistant"),
    parts=st.lists(parts, max_size=3),
    state=json_values,
    passages=st.lists(st.builds(Passage, source=st.text(), text=st.text()), max_size=1),
)


@given(messages)
def test_any_message_survives_the_stored_form(message):
    assert decode_message(encode_message(message)).model_dump_json() == message.model_dump_json()
