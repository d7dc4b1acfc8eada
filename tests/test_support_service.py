"""examples/support_service, with each request going to the other of two workers."""

import itertools
import json
import re
import shutil
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import httpx2

from tests.adapters.calls import sse
from tests.adapters.stand_in import stand_in
from tests.servers import free_port, serving

EXAMPLE = Path(__file__).parents[1] / "examples/support_service"


def test_two_workers_serve_one_conversation(tmp_path):
    numbers = itertools.count(1)

    def words(request):
        yield sse({"choices": [{"delta": {"content": f"Answer {next(numbers)}"}}]}).encode()
        while request.json["messages"][-1]["content"] == "Ramble":
            yield b": thinking\n\n"
            time.sleep(0.05)
        yield sse({"choices": [{"delta": {}, "finish_reason": "stop"}]}).encode()

    with ExitStack() as stack:
        model = stack.enter_context(stand_in(lambda request: (200, words(request))))
        folder = shutil.copytree(
            EXAMPLE, tmp_path / "service", ignore=shutil.ignore_patterns("*.db*")
        )
        config = folder / "routing.toml"
        config.write_text(
            re.sub('"local:.*', f'"openai-chat:m"\nbase_url = "{model.url}"', config.read_text())
        )
        clients = []
        for _ in range(2):
            command = [sys.executable, "-m", "uvicorn", "app:app", "--port", port := free_port()]
            stack.enter_context(serving(command, port, cwd=folder))
            http = httpx2.Client(
                base_url=f"http://127.0.0.1:{port}", headers={"x-user": "ada"}, timeout=60
            )
            clients.append(stack.enter_context(http))
        workers = itertools.cycle(clients)

        chat = "/chats/" + next(workers).post("/chats", json={"title": "Parcel"}).json()["id"]
        next(workers).post(chat, json={"text": "Where is my kettle?"})
        next(workers).post(chat, json={"regenerate": True})
        with next(workers).stream("POST", chat, json={"text": "Ramble"}) as stream:
            assert json.loads(next(stream.iter_lines())) == {"text": "Answer 3"}
        next(workers).post(chat, json={"text": "Refund order 42"})
        [call] = next(workers).get(chat).json()["pending"]
        for _ in range(2):
            next(workers).post(chat, json={"approvals": {call["id"]: True}})

        said = [(m["text"], m["stopped"]) for m in next(workers).get(chat).json()["messages"]]
        assert [text for text, _ in said] == [
            *("Where is my kettle?", "Answer 2", "Ramble", "Answer 3"),
            *("Refund order 42", "Order 42 is refunded.", "Answer 4"),
        ]
        assert [text for text, stopped in said if stopped] == ["Answer 3"]
        assert [c["title"] for c in next(workers).get("/chats?q=KETTLE").json()] == ["Parcel"]
        assert sum(day["calls"] for day in next(workers).get("/usage").json()) == 4
        stranger = {"x-user": "bob"}
        assert next(workers).get("/chats", headers=stranger).json() == []
        assert next(workers).get(chat, headers=stranger).status_code == 404
