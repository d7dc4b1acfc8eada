"""Hard histories that follow from the providers' rules, in the form of the referee's cases."""

import base64

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + b"pixels" * 5).decode()
PDF = base64.b64encode(b"%PDF-1.4 pages" * 3).decode()


def user(*content, **more):
    return {"role": "user", "content": _content(content), **more}


def assistant(*content, calls=(), **more):
    tool_calls = {"tool_calls": list(calls)} if calls else {}
    return {"role": "assistant", "content": _content(content), **tool_calls, **more}


def system(text):
    return {"role": "system", "content": text}


def call(call_id="aaaa11111", arguments='{"sku": "ARG1"}', name="stock"):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def result(*content, call_id="aaaa11111"):
    return {"role": "tool", "tool_call_id": call_id, "content": _content(content)}


def image(media_type="image/png"):
    return {"type": "image_url", "image_url": {"url": f"data:{media_type};base64,{PNG}"}}


def file(media_type="application/pdf", data=PDF):
    return {
        "type": "file",
        "file": {"filename": "f", "file_data": f"data:{media_type};base64,{data}"},
    }


def _content(pieces):
    if all(isinstance(piece, str) for piece in pieces) and len(pieces) < 2:
        return pieces[0] if pieces else None
    return [{"type": "text", "text": p} if isinstance(p, str) else p for p in pieces]


def _tool_turn(*middle):
    return [user("ASK1"), *middle, assistant("SAID1"), user("ASK2")]


def _one_call(*content, **arguments):
    call_id = arguments.get("call_id", "aaaa11111")
    return _tool_turn(assistant(calls=[call(**arguments)]), result(*content, call_id=call_id))


def _two_calls(first, second, *results):
    return _tool_turn(assistant(calls=[call(first), call(second, '{"sku": "ARG2"}')]), *results)


AUDIO = {"type": "input_audio", "input_audio": {"data": "UklGRgAAAAA=", "format": "wav"}}
LONG = "x" * 70

HISTORIES = {
    "id-very-long": _one_call("RES1", call_id="call_1|" + "fc_" * 150),
    "id-hides-signature": _one_call("RES1", call_id="call_1__thought__c2lnbmVk"),
    "ids-differ-at-the-end": _two_calls(
        LONG + "a",
        LONG + "b",
        result("RES1", call_id=LONG + "a"),
        result("RES2", call_id=LONG + "b"),
    ),
    "ids-equal-in-one-turn": _two_calls("aaaa11111", "aaaa11111", result("RES1"), result("RES2")),
    "results-out-of-order": _two_calls(
        "b", "aaaa11111", result("RES2"), result("RES1", call_id="b")
    ),
    "one-result-missing": _two_calls("aaaa11111", "b", result("RES1")),
    "result-repeated": _tool_turn(assistant(calls=[call()]), result("RES1"), result("RES2")),
    "result-before-call": _tool_turn(result("RES1"), assistant(calls=[call()])),
    "result-after-the-answer": _tool_turn(
        assistant(calls=[call()]), assistant("SAID2"), user("ASK3"), result("RES1")
    ),
    "result-empty": _one_call(""),
    "result-null": _one_call(),
    "result-has-ref": _one_call('{"$ref": "#/defs/RES1"}'),
    "result-is-a-list": _one_call('["RES1", 2]'),
    "result-has-pdf": _one_call("RES1", file()),
    "result-only-image-in-open-turn": [user("ASK1"), assistant(calls=[call()]), result(image())],
    "system-inside-pair": _tool_turn(assistant(calls=[call()]), system("SYS2"), result("RES1")),
    "system-after-result": [
        user("ASK1"),
        assistant(calls=[call()]),
        result("RES1"),
        system("SYS2"),
    ],
    "system-only": [system("SYS1")],
    "system-blank": [system(" "), user("ASK1")],
    "system-twice": [system("SYS1"), system("SYS2"), user("ASK1")],
    "calls-in-separate-messages": _tool_turn(
        assistant("SAID2"),
        assistant(calls=[call()]),
        assistant(calls=[call("b", '{"sku": "ARG2"}')]),
        result("RES1"),
        result("RES2", call_id="b"),
    ),
    "ends-with-call": [user("ASK1"), assistant(calls=[call()])],
    "starts-with-assistant": [assistant("SAID1"), user("ASK1")],
    "user-twice": [user("ASK1"), user("ASK2")],
    "user-blank": [user(" \n"), assistant("SAID1"), user("")],
    "user-empty-list": [{"role": "user", "content": []}, assistant("SAID1"), user("ASK1", " ")],
    "assistant-null": [user("ASK1"), assistant(), user("ASK2")],
    "assistant-blank-beside-call": _tool_turn(assistant("\n\n", calls=[call()]), result("RES1")),
    "assistant-refusal": [user("ASK1"), assistant(refusal="SAID1"), user("ASK2")],
    "assistant-has-image": [user("ASK1"), assistant("SAID1", image()), user("ASK2")],
    "assistant-only-reasoning": [
        user("ASK1"),
        assistant(reasoning_content="PRIVATE"),
        user("ASK2"),
    ],
    "reasoning-content": _tool_turn(
        assistant(calls=[call()], reasoning_content="PRIVATE"), result("RES1")
    ),
    "speaker-name": [
        user("ASK1", name="Ada <L/>"),
        assistant("SAID1", name="a b"),
        user("ASK2", name="ada"),
    ],
    "arguments-empty": _one_call("RES1", arguments=""),
    "arguments-list": _one_call("RES1", arguments='["ARG1"]'),
    "arguments-null": _one_call("RES1", arguments="null"),
    "arguments-nan": _one_call("RES1", arguments='{"ARG1": NaN}'),
    "arguments-deep": _one_call("RES1", arguments='{"ARG1":' * 500 + "1" + "}" * 500),
    "name-long": _one_call("RES1", name="mcp__" + "server_" * 30),
    "name-empty": _one_call("RES1", name=""),
    "name-not-ascii": _one_call("RES1", name="7 库存"),
    "legacy-function-call": _tool_turn(
        assistant(function_call=call()["function"]),
        {"role": "function", "name": "stock", "content": "RES1"},
    ),
    "image-of-another-type": [user("ASK1", image("image/jpeg")), assistant("SAID1"), user("ASK2")],
    "result-has-false-image": _one_call("RES1", file("image/png", "PGh0bWw+")),
    "old-audio": [user("ASK1", AUDIO), assistant("SAID1"), user("ASK2")],
    "old-pdf": [user("ASK1", file()), assistant("SAID1"), user("ASK2")],
    "old-spreadsheet": [
        user("ASK1", file("application/zip", "UEsDBA==")),
        assistant("SAID1"),
        user("ASK2"),
    ],
    "text-file": [user("ASK1", file("text/csv", base64.b64encode(b"a,b").decode()))],
}
