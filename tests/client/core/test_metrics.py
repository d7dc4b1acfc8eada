import json
import subprocess
import sys

# A meter provider is set once for a whole process, and here only after the import.
PROGRAM = """
import sys
from opentelemetry import metrics
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from routing_adapters.providers.openai.chat import OpenAIChatAdapter
from routing_client import OverloadedError, RetryPolicy
from tests.bots import Bot, client_for

routes = {
    "main": Bot(OverloadedError("SECRET error")),
    "spare": OpenAIChatAdapter("gpt-4.1", base_url=sys.argv[1], api_key="referee-key"),
}
retry = RetryPolicy(retries=1, initial_delay=0)
client = client_for(routes, fallbacks={"main": ["spare"]}, retry=retry).sync
client.get_response("Not measured", session_id="other", route="spare")
metrics.set_meter_provider(MeterProvider([reader := InMemoryMetricReader()]))
*_, last = client.get_streaming_response("SECRET question", session_id="SECRET")
usage = last.response.usage + client.get_response("And?", session_id="SECRET", route="spare").usage
print(usage.input_tokens, usage.output_tokens, reader.get_metrics_data().to_json())
"""


def test_each_attempt_is_measured_without_content(referee, pytestconfig):
    command = [sys.executable, "-c", PROGRAM, referee.url("openai")]
    output = subprocess.check_output(command, cwd=pytestconfig.rootpath, text=True)
    assert "SECRET" not in output
    read, written, data = output.split(" ", 2)
    [scope] = json.loads(data)["resource_metrics"][0]["scope_metrics"]
    points = {(m["name"], m["unit"]): m["data"]["data_points"] for m in scope["metrics"]}

    failed, answered = points["gen_ai.client.operation.duration", "s"]
    assert (failed["count"], failed["attributes"]["error.type"]) == (2, "OverloadedError")
    assert answered["count"] == 2 and "error.type" not in answered["attributes"]
    assert {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "gpt-4.1",
        "gen_ai.response.model": "gpt-4.1",
        "server.address": "127.0.0.1",
        "routing_client.route": "spare",
    }.items() <= answered["attributes"].items()
    assert answered["explicit_bounds"][::13] == [0.01, 81.92]

    [first_chunk] = points["gen_ai.client.operation.time_to_first_chunk", "s"]
    assert first_chunk["count"] == 1 and 0 < first_chunk["sum"] < answered["sum"]

    tokens = points["gen_ai.client.token.usage", "{token}"]
    sums = {point["attributes"]["gen_ai.token.type"]: point["sum"] for point in tokens}
    assert sums == {"input": int(read), "output": int(written)}
    assert tokens[0]["explicit_bounds"][::13] == [1, 67_108_864]
