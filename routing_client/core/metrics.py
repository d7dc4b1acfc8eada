"""OpenTelemetry metrics, by the GenAI semantic conventions.

https://github.com/open-telemetry/semantic-conventions/blob/v1.41.0/docs/gen-ai/gen-ai-metrics.md
"""

import time

from opentelemetry.metrics import get_meter

from routing_client.core.telemetry import attempt_attributes
from routing_history.messages import Origin
from routing_history.usage import Usage

_SECONDS = [0.01 * 2**power for power in range(14)]
_TOKENS = [4**power for power in range(14)]

# Until the application sets a meter provider, these record nothing.
_meter = get_meter("routing_client")
_duration = _meter.create_histogram(
    "gen_ai.client.operation.duration",
    "s",
    "How long a request to a model took.",
    explicit_bucket_boundaries_advisory=_SECONDS,
)
_first_chunk = _meter.create_histogram(
    "gen_ai.client.operation.time_to_first_chunk",
    "s",
    "How long a model's stream took to begin.",
    explicit_bucket_boundaries_advisory=_SECONDS,
)
_tokens = _meter.create_histogram(
    "gen_ai.client.token.usage",
    "{token}",
    "The input or output tokens of a request to a model.",
    explicit_bucket_boundaries_advisory=_TOKENS,
)


class AttemptMeter:
    """Measures one request. Make it when the request is sent."""

    def __init__(self, origin: Origin, task: str) -> None:
        self._origin, self._task = origin, task
        self._sent_at = time.perf_counter()
        self._first_chunk_seconds: float | None = None
        self.response_model: str | None = None

    def note_chunk(self) -> None:
        if self._first_chunk_seconds is None:
            self._first_chunk_seconds = time.perf_counter() - self._sent_at

    def record(self, usage: Usage | None, error: BaseException | None) -> None:
        attributes = {"gen_ai.operation.name": "chat"}
        attributes |= attempt_attributes(self._origin, self._task)
        if self.response_model:
            attributes["gen_ai.response.model"] = self.response_model
        if error:
            attributes["error.type"] = type(error).__name__
        _duration.record(time.perf_counter() - self._sent_at, attributes)
        if self._first_chunk_seconds is not None:
            _first_chunk.record(self._first_chunk_seconds, attributes)
        # The conventions allow no estimate in place of the provider's count.
        if usage and usage.total_tokens and not usage.estimated:
            _tokens.record(usage.input_tokens, attributes | {"gen_ai.token.type": "input"})
            _tokens.record(usage.output_tokens, attributes | {"gen_ai.token.type": "output"})
