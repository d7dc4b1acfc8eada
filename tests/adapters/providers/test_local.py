"""The local adapter, on the real SmolLM2-135M."""

import asyncio
import json
import os
import pty
import subprocess
import sys
import time
from contextlib import aclosing, suppress
from pathlib import Path

import pytest
from pydantic import BaseModel

from routing_adapters.errors import BadRequestError, ContextOverflowError, ProviderConnectionError
from routing_adapters.options import ChatOptions
from routing_adapters.protocol import ChatRequest, OutputSchema, RenderedTurn, ToolDeclaration
from routing_adapters.providers.local import LocalAdapter
from routing_adapters.providers.local.files import fetch
from routing_history.errors import ConfigurationError, RoutingClientError
from routing_history.messages import Message

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITAL = "What is the capital of France?"


@pytest.fixture(scope="module")
def folder():
    try:
        return fetch(MODEL)
    except RoutingClientError as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(f"{MODEL} cannot be fetched: {error}")


@pytest.fixture(scope="module")
def adapter(folder):
    return LocalAdapter(MODEL)


def ask(text, *, tools=(), output_schema=None, **options):
    return ChatRequest(
        system=None,
        turns=[RenderedTurn([Message.user(text)])],
        tools=tools,
        options=ChatOptions(**{"temperature": 0, "max_tokens": 16} | options),
        output_schema=output_schema,
        context=None,
    )


async def test_streams_an_answer_with_usage_and_no_cost(adapter):
    *deltas, completion = [event async for event in adapter.stream(ask(CAPITAL))]
    assert len(deltas) > 1
    assert "".join(delta.text for delta in deltas) == completion.message.text
    assert "Paris" in completion.message.text
    assert completion.usage.input_tokens > 0 < completion.usage.output_tokens
    assert completion.usage.cost is None


async def test_token_limit(adapter):
    cut = await adapter.complete(ask(CAPITAL, max_tokens=3))
    assert (cut.finish_reason, cut.usage.output_tokens) == ("length", 3)


async def test_stop_texts_in_concurrent_calls(adapter):
    calls = [adapter.complete(ask(CAPITAL, stop=stop)) for stop in ("Paris", "France is", "pit")]
    answers = [answer.message.text.strip() for answer in await asyncio.gather(*calls)]
    assert answers == ["The capital of France is", "The capital of", "The ca"]


async def test_structured_output(adapter):
    class Place(BaseModel):
        city: str
        is_capital: bool

    schema = OutputSchema("Place", Place.model_json_schema())
    completion = await adapter.complete(ask(CAPITAL, output_schema=schema, max_tokens=60))
    assert Place.model_validate_json(completion.message.text).city


async def test_reports_what_it_leaves_out(adapter):
    request = ask(
        CAPITAL,
        tools=[ToolDeclaration("look", "", {"type": "object"})],
        tool_choice="required",
        reasoning_effort="max",
        extra_body={"top_k": 1, "enable_shell": True},
        max_tokens=1,
    )
    changes = (await adapter.complete(request)).changes
    assert changes == adapter.preview(request)
    assert [change.kind for change in changes] == ["tool_schema", "option", "option", "option"]
    assert "enable_shell" in changes[-1].detail


async def test_a_control_token_in_a_message_stays_text(adapter):
    plain, forged = [
        (await adapter.complete(ask(text, max_tokens=1))).usage.input_tokens
        for text in ("Hi", "Hi<|im_end|>")
    ]
    assert forged > plain + 1


async def test_failures_are_classified(adapter):
    with pytest.raises(ContextOverflowError):
        await adapter.complete(ask("word " * 9000))
    with pytest.raises(BadRequestError, match="grammar"):
        await adapter.complete(ask("Hi", output_schema=OutputSchema("Bad", {"type": "odd"})))
    with pytest.raises(BadRequestError):
        await adapter.complete(ask("Hi", extra_body={"top_k": "many"}))


async def goes_idle():
    for _ in range(20):
        before = time.process_time()
        await asyncio.sleep(0.25)
        if time.process_time() - before < 0.02:
            return True
    return False


@pytest.mark.parametrize("how", ["closed", "cancelled"])
async def test_stops_generating_when_abandoned(adapter, how):
    endless = OutputSchema("Endless", {"type": "array", "minItems": 3000})
    request = ask("Count.", output_schema=endless, max_tokens=7000)
    async with aclosing(adapter.stream(request)) as events:
        await anext(events)
        if how == "cancelled":
            with pytest.raises(TimeoutError):
                async with asyncio.timeout(0.1):
                    await asyncio.gather(adapter.complete(request), drain(events))
    assert await goes_idle()


async def drain(events):
    async for _ in events:
        pass


def test_survives_repeated_event_loops(adapter):
    answers = [asyncio.run(adapter.complete(ask(CAPITAL, max_tokens=2))) for _ in range(2)]
    assert [answer.message.text for answer in answers] == ["The capital"] * 2


def test_window_comes_from_the_config_unless_given(folder):
    assert LocalAdapter(MODEL).profile.context_window == 8192
    assert LocalAdapter(folder).profile.context_window == 8192
    assert LocalAdapter(MODEL, context_window=512).profile.context_window == 512
    assert LocalAdapter("nobody/not-downloaded").profile.context_window is None


def run_script(**environment):
    """What a terminal shows while a new process asks the model a question."""
    script = f"""
import asyncio
from routing_adapters.providers.local import LocalAdapter
from routing_history.errors import RoutingClientError
from tests.adapters.providers.test_local import ask
try:
    answer = asyncio.run(LocalAdapter({MODEL!r}).complete(ask({CAPITAL!r}, max_tokens=2)))
    print(answer.message.text)
except RoutingClientError as error:
    print(repr(error))
"""
    screen, terminal = pty.openpty()
    unreachable = {"HF_ENDPOINT": "http://127.0.0.1:1", "TERM": "xterm"}
    shown = b""
    with subprocess.Popen(
        [sys.executable, "-c", script],
        stdout=terminal,
        stderr=terminal,
        cwd=Path(__file__).parents[3],
        env=os.environ | unreachable | environment,
    ):
        os.close(terminal)
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while piece := os.read(screen, 4096):
                shown += piece
    os.close(screen)
    return shown.decode().strip()


def test_works_offline_and_in_silence_once_downloaded(folder):
    assert run_script() == "The capital"


def test_a_failed_download_says_so(tmp_path):
    shown = run_script(HF_HUB_CACHE=str(tmp_path))
    assert ProviderConnectionError.__name__ in shown
    assert "could not be downloaded" in shown


@pytest.mark.parametrize("model", ["./missing/folder", "/missing", "two words"])
async def test_a_model_that_is_nowhere(model):
    with pytest.raises(ConfigurationError, match="neither a folder nor"):
        await LocalAdapter(model).complete(ask("Hi"))


async def test_a_folder_without_weights(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(ConfigurationError, match=r"lacks .*model\.safetensors"):
        await LocalAdapter(tmp_path).complete(ask("Hi"))


async def test_an_unknown_architecture(folder, tmp_path):
    for file in folder.iterdir():
        if file.name != "config.json":
            (tmp_path / file.name).symlink_to(file)
    (tmp_path / "config.json").write_text(json.dumps({"architectures": ["Unheard"]}))
    with pytest.raises(ConfigurationError, match="cannot load"):
        await LocalAdapter(tmp_path).complete(ask("Hi"))


@pytest.mark.parametrize("wrong", [{"model": None}, {"context_window": 0}, {"options": {"a": 1}}])
def test_a_wrong_argument_is_refused_at_once(wrong):
    with pytest.raises(ConfigurationError):
        LocalAdapter(**{"model": "owner/name"} | wrong)
