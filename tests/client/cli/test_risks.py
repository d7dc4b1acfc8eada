"""Which settings need trust. No config here is built, so no address in them is called."""

import shutil
from pathlib import Path

import pytest

from routing_client.cli.named_code import code_files
from routing_client.cli.risks import risks_of
from routing_client.config.file import load_config

ROUTE = '[routes.a]\nmodel = "openai:gpt-6-luna"\n'
DIALOG = '[routes.d]\nmodel = "colang:dialog"\n'
CLASSIFIER = '[classifier]\nexamples = "nlu.yml"\n'
ROUTER = '[router]\ntype = "llm"\nfallback = "a"\n'
RESPONDER = '[[responders]]\ntype = "intents"\n'


def risks(folder, text):
    (folder / "routing.toml").write_text(text if "routes.a" in text else f"{text}\n{ROUTE}")
    return risks_of(load_config(folder / "routing.toml"))


def risky_keys(folder, text):
    return [".".join(map(str, risk.place.keys)) for risk in risks(folder, text)]


@pytest.mark.parametrize(
    "text",
    [
        ROUTE + "options = { max_tokens = 9 }\nprice = { input = 1, output = 2 }",
        ROUTE + 'base_url = "http://localhost:11434/v1"\napi_key = "none"',
        'routes.a = "local:HuggingFaceTB/SmolLM2-135M-Instruct"',
        'history = "sqlite:///chats.db"\nretry.retries = 0\n[[budgets]]\ntokens = 1',
        DIALOG + 'llm = "a"',
        ROUTER + 'llm = "a"\nprompt_file = "prompts/route.j2"',
        CLASSIFIER + RESPONDER + 'retriever.folder = "help"\nanswers.hours = "9 to 5"',
    ],
)
def test_harmless_settings_need_no_trust(tmp_path, text):
    assert risky_keys(tmp_path, text) == []


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ('hooks = ["guards.py:Guard"]', "hooks.0"),
        ('[[hooks]]\ntype = "colang"\npath = "r"\nactions = "a.py"', "hooks.0.actions"),
        ('[[responders]]\ntype = "colang"\nactions = ["a.py"]', "responders.0.actions.0"),
        (DIALOG + 'actions = "actions.py"', "routes.d.actions"),
        (DIALOG + 'llm = "litellm:bedrock/m"', "routes.d.llm"),
        (DIALOG + 'embedding_model = "./model"', "routes.d.embedding_model"),
        ('routes.d = "colang:../dialog"', "routes.d.model"),
        ('routes.d = "local:~/model"', "routes.d.model"),
        ('routes.d = "litellm:bedrock/m"', "routes.d.model"),
        (ROUTE + 'api_key_env = "TOKEN"', "routes.a.api_key_env"),
        (ROUTE + 'base_url = "http://127.0.0.1:1"\napi_key_env = "TOKEN"', "routes.a.api_key_env"),
        (ROUTE + 'api_key = "theirs"', "routes.a.api_key"),
        (ROUTE + 'base_url = "https://models.invalid"', "routes.a.base_url"),
        (ROUTE + 'base_url = "http://localhost.invalid"', "routes.a.base_url"),
        (ROUTE + 'base_url = "http://127.0.0.1:1@models.invalid"', "routes.a.base_url"),
        (ROUTE + "extra_body.mcp_servers = []", "routes.a.extra_body"),
        (ROUTE + "options.extra_body.tools = []", "routes.a.options.extra_body"),
        (ROUTE + 'extra_headers.Authorization = "theirs"', "routes.a.extra_headers"),
        ('history = "postgresql://db.invalid/chats"', "history"),
        ('history = "sqlite:///../chats.db"', "history"),
        ('history = "sqlite:///~/chats.db"', "history"),
        ('history = "sqlite:///file:chats.db?uri=true"', "history"),
        ('gateway.keys.me = "USER"', "gateway.keys"),
        (CLASSIFIER + 'cache_dir = "cache"', "classifier.cache_dir"),
        (CLASSIFIER + 'api_key_env = "TOKEN"', "classifier.api_key_env"),
        ('classifier.examples = ["nlu.yml", "/notes.csv"]', "classifier.examples.1"),
        (ROUTER + 'prompt_file = ".env"', "router.prompt_file"),
        (ROUTER + 'llm = "litellm:bedrock/m"', "router.llm"),
        (RESPONDER + 'retriever.folder = "help/../.."', "responders.0.retriever.folder"),
        (RESPONDER + 'answers = "~/notes.yml"', "responders.0.answers"),
        (
            RESPONDER + 'classifier.base_url = "https://e.invalid"',
            "responders.0.classifier.base_url",
        ),
        (RESPONDER + "added_later = true", "responders.0.added_later"),
        ('router.type = "added_later"', "router"),
    ],
)
def test_any_other_setting_needs_trust(tmp_path, text, key):
    assert key in risky_keys(tmp_path, text)


@pytest.mark.parametrize(
    ("link", "text"),
    [
        ("help", RESPONDER + 'retriever.folder = "help"'),
        ("help/more/page.md", RESPONDER + 'retriever.folder = "help"'),
        ("chats.db", 'history = "sqlite:///chats.db"'),
        ("chats.db-wal", 'history = "sqlite:///chats.db"'),
        ("Xenova/all-MiniLM-L6-v2", CLASSIFIER),
    ],
)
def test_a_link_makes_a_harmless_setting_risky(tmp_path, link, text):
    (path := tmp_path / "clone" / link).parent.mkdir(parents=True)
    path.symlink_to(tmp_path / "elsewhere")
    assert len(risks(tmp_path / "clone", text)) == 1


@pytest.mark.parametrize(("mode", "keys"), [(0o600, []), (0o644, ["history"])])
def test_a_database_that_others_can_read_needs_trust(tmp_path, mode, keys):
    (tmp_path / "chats.db").touch()
    (tmp_path / "chats.db").chmod(mode)
    assert risky_keys(tmp_path, 'history = "sqlite:///chats.db"') == keys


@pytest.mark.parametrize(
    "text",
    [
        'history = "postgresql://me:SECRET@db.invalid/chats"',
        'history = "postgresql://db.invalid/chats?password=SECRET"',
        'history = "postgresql://db.invalid/chats?password=a@SECRET"',
        ROUTE + 'base_url = "https://me:SECRET@models.invalid/v1?key=SECRET"',
        ROUTE + 'api_key = "SECRET"\nextra_headers.key = "SECRET"',
        'gateway.keys.me = "SECRET"',
        CLASSIFIER + 'api_key_env = "sk-SECRET"',
    ],
)
def test_a_description_repeats_no_secret(tmp_path, text):
    effects = [risk.effect for risk in risks(tmp_path, text)]
    assert effects and "SECRET" not in str(effects)


def test_the_bank_example_needs_no_trust(tmp_path):
    example = Path(__file__).parents[3] / "examples" / "bank_assistant" / "routing.toml"
    assert risks_of(load_config(shutil.copy(example, tmp_path))) == []


def test_named_code_includes_dialogs_and_what_it_imports_from_the_folder(tmp_path):
    named = {
        "actions.py": "import json, helper\nfrom shop.orders import refund",
        "helper.py": "import actions",
        "shop/__init__.py": "",
        "shop/orders.py": "from . import prices",
        "shop/prices.py": "not Python",
        "guards/__init__.py": "",
        "dialog/flows/main.co": "",
    }
    for name, text in (named | {"unrelated.py": "", "dialog/kb/page.md": ""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    found = risks(tmp_path, f'hooks = ["guards:Guard"]\n{DIALOG}actions = "actions.py:book"')
    files = code_files([risk.code for risk in found], tmp_path)
    assert set(files) == {tmp_path / name for name in named}
