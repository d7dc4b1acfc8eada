import pytest

from routing_adapters.registry import adapter_prefixes, resolve_adapter
from routing_client import ConfigurationError, OpenAIResponsesAdapter
from routing_client import RoutePersistingRoutingChatClient as Client


@pytest.fixture
def installed_plugin(tmp_path, monkeypatch):
    (tmp_path / "parrot_plugin.py").write_text(
        "from routing_client import FunctionAdapter\n"
        "def build(model): return FunctionAdapter(lambda messages: f'{model} speaks')\n"
    )
    (info := tmp_path / "parrot-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: parrot\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[routing_client.adapters]\n"
        "parrot = parrot_plugin:build\nopenai = parrot_plugin:build\nbroken = parrot_gone:build\n"
    )
    monkeypatch.syspath_prepend(tmp_path)


async def test_another_package_adds_a_prefix(installed_plugin):
    assert {"parrot", "anthropic"} <= set(adapter_prefixes())
    reply = await Client({"a": "parrot:polly"}).get_response("Hi", session_id="s")
    assert reply.text == "polly speaks"


def test_another_package_cannot_take_over_a_built_in_prefix(installed_plugin):
    adapter = resolve_adapter("openai:m", base_url="http://127.0.0.1:1")
    assert isinstance(adapter, OpenAIResponsesAdapter)


def test_a_prefix_that_cannot_be_imported_is_named(installed_plugin):
    with pytest.raises(ConfigurationError, match="'broken' stands for parrot_gone:build"):
        resolve_adapter("broken:m")
