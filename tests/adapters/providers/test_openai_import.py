"""Importing what OpenAI stores, through the real SDK."""

import json
import traceback

import pytest
from openai import AsyncOpenAI

from routing_adapters.providers.openai.importing import fetch_openai_conversation
from routing_client import AuthenticationError, InvalidInputError, OverloadedError
from tests.adapters.handoff.histories import PDF, PNG
from tests.adapters.stand_in import stand_in
from tests.bots import client_for, texts
from tests.routes import DIALECTS, route_for

NOT_FOUND = 404, {"error": {"message": "Not found."}}


def said(role, *content, id=None):
    kind = "output_text" if role == "assistant" else "input_text"
    parts = [{"type": kind, "text": c} if isinstance(c, str) else c for c in content]
    return {"type": "message", "id": id or f"msg_{content[0]}", "role": role, "content": parts}


class Store:
    """OpenAI's side. It lists the newest first unless told otherwise, three to a page."""

    def __init__(self, conversation=(), *, lists_ancestors=False):
        self.conversation, self.lists_ancestors = list(conversation), lists_ancestors
        self.responses, self.inputs = {}, {}

    def add_turns(self, count):
        history = []
        for n in range(count):
            question, answer = said("user", f"q{n}"), said("assistant", f"a{n}")
            previous = f"resp_{n - 1}" if n else None
            response = {"id": f"resp_{n}", "previous_response_id": previous, "output": [answer]}
            self.responses[f"resp_{n}"] = response
            self.inputs[f"resp_{n}"] = [*history, question] if self.lists_ancestors else [question]
            history += [question, answer]
        return self

    def __call__(self, request):
        match request.path.split("/")[1:]:
            case ["responses", id] if id in self.responses:
                return 200, self.responses[id]
            case ["responses", id, "input_items"] if id in self.responses:
                return 200, page(self.inputs[id], request.query)
            case ["conversations", "conv_1", "items"]:
                return 200, page(self.conversation, request.query)
        return NOT_FOUND


def page(items, query):
    items = items if query.get("order") == "asc" else items[::-1]
    start = [item["id"] for item in items].index(query["after"]) + 1 if "after" in query else 0
    data = items[start : start + 3]
    return {"data": data, "has_more": start + 3 < len(items), "last_id": data and data[-1]["id"]}


async def fetch(store, remote_id, **settings):
    with stand_in(store) as server:
        return await fetch_openai_conversation(remote_id, base_url=server.url, **settings)


def turns(numbers):
    return [text for n in numbers for text in (f"q{n}", f"a{n}")]


@pytest.mark.parametrize(("lists_ancestors", "requests"), [(False, 40), (True, 16)])
async def test_a_chain_is_read_once_in_order(lists_ancestors, requests):
    with stand_in(Store(lists_ancestors=lists_ancestors).add_turns(20)) as server:
        messages = await fetch_openai_conversation(" resp_19\n", base_url=server.url)
    assert texts(messages) == turns(range(20))
    assert len(server.requests) == requests


async def test_an_expired_ancestor_leaves_a_note():
    store = Store().add_turns(3)
    del store.responses["resp_0"]
    note, *rest = texts(await fetch(store, "resp_2"))
    assert "no longer has resp_0" in note
    assert rest == turns([1, 2])


async def test_a_response_in_a_conversation_brings_it_up_to_that_answer():
    store = Store(said("user" if t[0] == "q" else "assistant", t) for t in turns(range(4)))
    store.add_turns(3).responses["resp_2"]["conversation"] = {"id": "conv_1"}
    assert texts(await fetch(store, "conv_1")) == turns(range(4))
    assert texts(await fetch(store, "resp_2")) == turns(range(3))


EVERY_KIND = [
    said("developer", "SYS1"),
    said(
        "user",
        "ASK1",
        {"type": "input_image", "image_url": f"data:image/png;base64,{PNG}"},
        {"type": "input_file", "file_data": PDF, "filename": "plan.pdf"},
        {"type": "input_file", "file_id": "file-KEPT1", "filename": "report.pdf"},
        {"type": "input_image", "file_id": "file-KEPT2"},
    ),
    {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "PRIVATE"}]},
    {
        "type": "function_call",
        "id": "fc_1",
        "call_id": "call_1",
        "name": "stock",
        "arguments": "{}",
    },
    {"type": "custom_tool_call", "id": "ct_1", "call_id": "call_2", "name": "sql", "input": "ARG1"},
    {"type": "function_call_output", "id": "fco_1", "call_id": "call_1", "output": "RES1"},
    {"type": "custom_tool_call_output", "id": "cto_1", "call_id": "call_2", "output": "RES2"},
    {"type": "web_search_call", "id": "ws_1", "action": {"type": "search", "query": "QUERY1"}},
    {"type": "compaction", "id": "cmp_1", "encrypted_content": "PRIVATE"},
    {"type": "image_generation_call", "id": "ig_1", "result": PNG},
    said("assistant", "SAID1"),
]


async def test_items_become_messages():
    system, user, calls, first, second, answer = await fetch(Store(EVERY_KIND), "conv_1")
    assert (system.role, system.text) == ("system", "SYS1")
    assert [p.media_type for p in user.parts if p.type == "media"] == [
        "image/png",
        "application/pdf",
    ]
    assert "report.pdf, file-KEPT1" in user.text
    assert [call.name for call in calls.tool_calls] == ["stock", "sql"]
    assert [(m.tool_results[0].name, m.text) for m in (first, second)] == [
        ("stock", "RES1"),
        ("sql", "RES2"),
    ]
    assert "compaction item" in answer.text
    assert [part.data[:4] for part in answer.parts if part.type == "media"] == [b"\x89PNG"]


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_an_imported_session_continues_on_any_route(referee, dialect):
    async with client_for({"a": route_for(referee, dialect)}) as client:
        with stand_in(Store(EVERY_KIND)) as server:
            await client.import_openai_conversation("conv_1", session_id="s", base_url=server.url)
        await client.get_response("ASK2", session_id="s")
    sent = json.dumps(referee.requests[0].body)
    kept = ["SYS1", "ASK1", "KEPT1", "KEPT2", "ARG1", "RES1", "RES2", "QUERY1", "SAID1", "ASK2"]
    assert [text for text in kept if text not in sent] == []
    assert "PRIVATE" not in sent


async def test_only_a_named_key_goes_to_another_server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai")
    with stand_in(Store()) as server:
        await fetch_openai_conversation("conv_1", base_url=server.url)
        await fetch_openai_conversation("conv_1", base_url=server.url, api_key="named")
        async with AsyncOpenAI(base_url=server.url, api_key="own") as sdk:
            await fetch_openai_conversation("conv_1", client=sdk)
            assert not sdk.is_closed()
    sent = [request.headers.get("authorization") for request in server.requests]
    assert sent == [None, "Bearer named", "Bearer own"]


@pytest.mark.parametrize("remote_id", ["", "thread_1", "resp_1/../x", None])
async def test_a_malformed_id_is_refused(remote_id):
    with pytest.raises(InvalidInputError, match="not the id"):
        await fetch(Store(), remote_id)


async def test_an_unknown_id_names_the_likely_causes():
    with pytest.raises(InvalidInputError, match=r"has no resp_9\b.*same project"):
        await fetch(Store(), "resp_9")


async def test_a_refused_key_is_not_shown():
    refusal = 401, {"error": {"message": "Incorrect key sk-secret-1"}}
    key = "sk-secret-" + "1"
    with pytest.raises(AuthenticationError) as raised:
        await fetch(lambda _: refusal, "conv_1", api_key=key)
    assert key not in "".join(traceback.format_exception(raised.value))


async def test_a_server_that_ignores_paging_does_not_hang_the_import():
    always = 200, {"data": [said("user", "q")], "has_more": True, "last_id": "msg_q"}
    with pytest.raises(OverloadedError, match="repeat"):
        await fetch(lambda _: always, "conv_1")
