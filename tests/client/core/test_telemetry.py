import json
import subprocess
import sys

import pytest

# A tracer provider is set once for a whole process, so each test has a process of its own.
PROGRAM = """
import json, sys
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from routing_client import Budget, QuotaExceededError
from tests.bots import Bot, calling, client_for

exporter, provider = InMemorySpanExporter(), TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)

def lookup(query: str) -> str:
    return "SECRET result"

routes = {
    "main": Bot(QuotaExceededError("SECRET error")),
    "spare": Bot(calling(("lookup", {"query": "SECRET query"})), "SECRET answer"),
}
client = client_for(routes, fallbacks={"main": ["spare"]})
list(client.sync.get_streaming_response("SECRET question", session_id="s", tools=[lookup]))
if "budget" in sys.argv:
    spent = client_for(routes, budgets=[Budget(tokens=0, step_down="spare")])
    spent.sync.get_response("Hi", session_id="s")
print(json.dumps([json.loads(span.to_json()) for span in exporter.get_finished_spans()]))
"""


@pytest.fixture
def run(pytestconfig):
    command = [sys.executable, "-c", PROGRAM]
    return lambda *more: subprocess.check_output(
        [*command, *more], cwd=pytestconfig.rootpath, text=True
    )


def test_spans_cover_the_turn_each_attempt_and_each_tool_without_content(run):
    output = run()
    *children, turn = json.loads(output)
    assert "SECRET" not in output
    assert [span["name"] for span in children] == [
        "chat Bot",
        "chat Bot",
        "execute_tool lookup",
        "chat Bot",
    ]
    assert {span["parent_id"] for span in children} == {turn["context"]["span_id"]}
    assert children[0]["attributes"]["error.type"] == "QuotaExceededError"
    assert children[0]["attributes"]["routing_client.route"] == "main"
    assert {
        "gen_ai.conversation.id": "s",
        "routing_client.route": "spare",
        "routing_client.decision.by": "default",
    }.items() <= turn["attributes"].items()


def test_content_is_recorded_on_request(run, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    output = run()
    assert all(f"SECRET {what}" in output for what in ("question", "query", "result", "answer"))


def test_a_turns_span_says_that_a_budget_chose_its_route(run):
    assert json.loads(run("budget"))[-1]["attributes"]["routing_client.decision.detour"] == "budget"
