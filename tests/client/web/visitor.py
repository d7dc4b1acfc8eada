"""Somebody who uses the web chat's endpoints through ASGI, as `useChat` would."""

import asyncio
import json
from contextvars import ContextVar
from urllib.parse import quote, unquote

import httpx2
import pytest

from routing_client.web import create_app
from tests.bots import client_for

_begun = ContextVar("begun", default=None)


def question(id, text, *files):
    return {"id": id, "role": "user", "parts": [*files, {"type": "text", "text": text}]}


def submit(id, text, *files):
    return {"messages": [question(id, text, *files)], "trigger": "submit-message"}


def edit(id, text):
    return submit(id, text) | {"messageId": id}


def regenerate(id, text, reply=None):
    return submit(id, text) | {"trigger": "regenerate-message", "messageId": reply}


def decide(reply, verdicts):
    parts = [
        {"state": "approval-responded", "toolCallId": id, "approval": {"id": id, "approved": yes}}
        for id, yes in verdicts.items()
    ]
    return {"messages": [{"id": reply, "role": "assistant", "parts": parts}], "messageId": reply}


def chunks(response, kind=""):
    assert response.status_code == 200, response.text
    *events, last = [line[6:] for line in response.text.split("\n") if line.startswith("data: ")]
    assert last == "[DONE]"
    return [chunk for chunk in map(json.loads, events) if chunk["type"].startswith(kind)]


def said(response):
    return "".join(chunk["delta"] for chunk in chunks(response, "text-delta"))


def reason(response):
    return chunks(response, "error")[0]["errorText"] if response.is_success else response.text


async def begin(request):
    """The request's task, once its response has begun. The transport gives only whole bodies."""
    _begun.set(begun := asyncio.Event())
    task = asyncio.create_task(request)
    _begun.set(None)
    await begun.wait()
    return task


class Visitor:
    def __init__(self, app, client, user="ada", chat="c", url="http://127.0.0.1"):
        async def watched(scope, receive, send):
            async def send_and_tell(message):
                if begun := _begun.get():
                    begun.set()
                await send(message)

            await app(scope, receive, send_and_tell)

        self.app, self.client, self.chat = app, client, chat
        self.path = f"/api/chat/{quote(chat, safe='')}"
        self.http = httpx2.AsyncClient(
            transport=httpx2.ASGITransport(watched), base_url=url, headers={"x-user": quote(user)}
        )

    def but(self, **changes):
        return Visitor(self.app, self.client, **changes)

    async def post(self, body):
        return await self.http.post("/api/chat", json={"id": self.chat} | body)

    async def get(self, path=None):
        response = await self.http.get(path or self.path)
        assert response.status_code == 200, response.text
        return response.json()

    async def texts(self):
        messages = (await self.get())["messages"]
        assert len({message["id"] for message in messages}) == len(messages)
        return ["".join(p["text"] for p in m["parts"] if p["type"] == "text") for m in messages]

    async def last(self):
        return (await self.get())["messages"][-1]

    async def calls(self):
        """The state of each tool call in the last message, by its id."""
        parts = (await self.last())["parts"]
        return {part["toolCallId"]: part["state"] for part in parts if "toolCallId" in part}


def named_in_a_header(request):
    return unquote(request.headers.get("x-user", ""))


@pytest.fixture
async def visit(tmp_path):
    """Gives Ada at a new worker each time. The workers share one store."""
    clients = []

    def start(model, *, tools=(), user=named_in_a_header, **settings):
        routes = model if isinstance(model, dict) else {"a": model}
        clients.append(client_for(routes, history=f"sqlite:///{tmp_path}/chats.db", **settings))
        return Visitor(create_app(clients[-1], user=user, tools=tools), clients[-1])

    yield start
    for client in clients:
        await client.aclose()
