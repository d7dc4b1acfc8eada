import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.postgres import postgres, postgres_url  # noqa: F401
from tests.referee import Referee

# No test may reach a hosted provider, or report to anyone.
for name in list(os.environ):
    if name.endswith(("_API_KEY", "_AUTH_TOKEN")) or name.startswith(("OPENAI_", "ANTHROPIC_")):
        del os.environ[name]
os.environ |= {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}
# The tests already use every core, and the models' threads spin while they wait for each other.
os.environ |= {f"{pool}_NUM_THREADS": "1" for pool in ("CANDLE", "OMP", "OPENBLAS", "RAYON")}

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The imported libraries are millions of objects. Don't search them for garbage."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


@pytest.fixture
def referee():
    with Referee(strict=True) as server:
        yield server
