"""examples/support_service, with each request going to the other of two workers."""

import itertools
import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import httpx2
import pytest

from tests.client.web.visitor import chunks, decide, reason, said, submit
from tests.referee import Reply
from tests.servers import free_port, serving
from tests.warm import warm_python

EXAMPLE = Path(__file__).parents[1] / "examples/support_service"
ADA, BOB = ("ada", "kettle"), ("bob", "teapot")


@pytest.fixture
def start(tmp_path, referee):
    """Starts the service with the referee for its models, and gives a way to send requests."""
    folder = shutil.copytree(EXAMPLE, tmp_path / "service", ignore=shutil.ignore_patterns("*.db*"))
    config, workers = folder / "routing.toml", []
    model = f'"openai-chat:gpt-4.1"\nbase_url = "{referee.url("openai")}"'

    def start_with(tokens="100_000"):
        config.write_text(re.sub('"local:.*', model, config.read_text()).replace("100_000", tokens))
        for _ in range(2):
            command = [*warm_python(), "-m", "uvicorn", "app:app", "--port", port := free_port()]
            stack.enter_context(serving(command, port, cwd=folder))
            workers.append(f"http://127.0.0.1:{port}")
        urls = itertools.cycle(workers)
        return lambda method, path, auth=ADA, **more: httpx2.request(
            method, next(urls) + path, auth=auth, timeout=60, **more
        )

    with ExitStack() as stack:
        yield start_with


def test_a_customer_signs_in_and_approves_a_refund_of_their_own_order(start, referee):
    send = start()
    for wrong in (None, ("ada", "teapot"), ("李雷", "")):
        assert send("GET", "/", wrong).headers["www-authenticate"].startswith("Basic")
    assert send("GET", "/", None, headers={"authorization": "Basic ?a"}).status_code == 401
    assert send("GET", "/").status_code == 200

    def refund(chat, customer):
        referee.script(
            Reply(calls=[("list_orders", {}), ("refund", {"order": 555})]), Reply("Done")
        )
        asked = send("POST", "/api/chat", customer, json={"id": chat} | submit("q", "Refund it"))
        [orders], [call] = chunks(asked, "tool-output"), chunks(asked, "tool-approval-request")
        verdict = {"id": chat} | decide("reply-q", {call["toolCallId"]: True})
        approved, copy = (send("POST", "/api/chat", customer, json=verdict) for _ in range(2))
        assert said(approved) == said(copy) == "Done"
        return list(orders["output"]), chunks(approved, "tool-output")[0]["output"]

    assert refund("his", BOB) == (["7"], "This customer has no order 555.")
    assert refund("hers", ADA) == (["42", "555"], "Order 555 is refunded.")
    assert refund("again", ADA)[1] == "Order 555 was refunded before."
    assert send("GET", "/api/chat/hers", BOB).status_code == 404

    send("PUT", "/api/chat/hers/route", json={"route": "large"})
    thanked = send("POST", "/api/chat", json={"id": "hers"} | submit("r", "Thanks"))
    assert chunks(thanked)[-1]["messageMetadata"]["route"] == "large"


def test_each_customer_has_a_budget(start):
    send = start(tokens="1")
    first, second, his = (
        send("POST", "/api/chat", customer, json={"id": chat} | submit("q", "Hi"))
        for chat, customer in [("one", ADA), ("two", ADA), ("his", BOB)]
    )
    assert (said(first), said(his)) == ("ok", "ok")
    assert reason(second) == "You have reached your usage limit."
