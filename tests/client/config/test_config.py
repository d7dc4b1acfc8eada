import traceback

import pytest

from routing_client import (
    ConfigurationError,
    RetryPolicy,
    RoutePersistingRoutingChatClient,
    RoutingClientError,
    ServiceManagedHistoryError,
    UnknownRouteError,
)
from routing_client.config import read_config
from tests.referee import Reply

ROUTE = '[routes.fast]\nmodel = "openai:gpt-5-mini"\nbase_url = "http://127.0.0.1:9/v1"\n'
LLM_ROUTER = '[router]\ntype = "llm"\nllm = "fast"\nsticky.fast = "Anything"\n'
KEY = "gsk_Zq81LmWx4Tb7Rc2Vn5Yd0Hs"


@pytest.fixture
def file(tmp_path, monkeypatch):
    """A config that is not in the current folder, under a name that a URL would have to escape."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my app?%41").mkdir()
    return tmp_path / "my app?%41" / "routing.toml"


def load(file, text):
    file.write_text(text, encoding="utf-8")
    return RoutePersistingRoutingChatClient.from_config(file)


async def test_every_setting_reaches_the_wire(file, referee, monkeypatch):
    monkeypatch.setenv("TEAM_KEY", "team-key")
    text = f"""
        default_route = "deep"
        instructions = "Be brief."
        retry = {{ retries = 0 }}

        [routes.fast]
        model = "openai-chat:gpt-4.1"
        base_url = "{referee.url("openai")}"
        context_window = 5000
        timeout = 30
        options = {{ temperature = 0.5, stop = "END" }}
        extra_body = {{ seed = 7 }}
        extra_headers = {{ X-Team = "blue" }}
        profile = {{ supports_tools = false }}

        [routes.deep]
        model = "anthropic:claude-sonnet-5-5"
        base_url = "{referee.url("anthropic")}"
        api_key_env = "TEAM_KEY"
        fallbacks = ["fast"]
    """
    referee.script(Reply(status=529))
    async with load(file, text) as client:
        reply = await client.get_response("Hi", session_id="s")

    deep, fast = referee.requests
    assert reply.route == "fast"
    assert deep.headers["authorization"] == "Bearer team-key"
    assert fast.headers["x-team"] == "blue"
    assert (fast.body["temperature"], fast.body["stop"], fast.body["seed"]) == (0.5, ["END"], 7)
    assert fast.body["messages"][0]["content"] == "Be brief."
    profile = client.routes["fast"].profile
    assert (profile.context_window, profile.supports_tools) == (5000, False)


def test_the_clients_own_settings(file):
    file.write_text(f'summarizer = "fast"\nmax_tool_rounds = 3\n[retry]\ncooldown = 0\n{ROUTE}')
    arguments = read_config(file)
    assert arguments["summarizer"] == "fast"
    assert arguments["max_tool_rounds"] == 3
    assert arguments["retry"] == RetryPolicy(cooldown=0)
    assert "history" not in arguments


@pytest.mark.parametrize("url", ["sqlite:///chats.db", "sqlite:///file:chats.db?uri=true"])
async def test_a_sqlite_path_is_relative_to_the_file(file, url):
    async with load(file, f'history = "{url}"\n{ROUTE}') as client:
        await client.add_messages("s", "Hi")
    assert list(file.parent.parent.rglob("*.db")) == [file.with_name("chats.db")]


def test_a_model_folder_is_relative_to_the_file(file):
    file.with_name("tuned").mkdir()
    text = """
        routes.hub = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
        routes.own = { model = "local:tuned", extra_body = { top_k = 5 }, options.max_tokens = 9 }
    """
    routes = load(file, text).routes
    assert routes["hub"].model == "HuggingFaceTB/SmolLM2-135M-Instruct"
    assert routes["own"].model == str(file.with_name("tuned"))
    assert (routes["own"].options.extra_body, routes["own"].options.max_tokens) == ({"top_k": 5}, 9)


def test_dialogs_and_policies_are_built_from_files_beside_it(file):
    file.with_name("nlu.csv").write_text("text,intent\nhello,greet\nmy balance,balance\n")
    file.with_name("hi.co").write_text(
        'define user greet\n  "hello"\ndefine bot greet\n  "Hi!"\n'
        "define flow\n  user greet\n  bot greet\n"
    )
    file.write_text(f"""{ROUTE}triggers = {{ balance = 0.7 }}
        [routes.script]
        model = "colang:hi.co"
        llm = "fast"
        fallbacks = ["fast"]

        [classifier]
        examples = "nlu.csv"

        [router]
        type = "intent"
        fallback = "fast"

        [[responders]]
        type = "intents"
        answers.greet = "Hello!"

        [[responders]]
        type = "colang"
        path = "hi.co"
        llm = "fast"
    """)
    arguments = read_config(file)
    curated, dialog = arguments["responders"]
    assert curated.classifier is arguments["router"].classifier
    assert curated.classifier.intents == ("balance", "greet")
    assert list(dialog.triggers) == list(arguments["routes"]["script"].triggers) == ["greet"]
    assert arguments["routes"]["fast"].triggers == {"balance": 0.7}
    assert arguments["fallbacks"] == {"script": ["fast"]}


def test_a_byte_order_mark_and_windows_line_ends_are_fine(file):
    file.write_bytes(ROUTE.replace("\n", "\r\n").encode("utf-8-sig"))
    assert list(read_config(file)["routes"]) == ["fast"]


@pytest.mark.parametrize(
    ("text", "key", "fix"),
    [
        ("", "routes", "[routes.NAME]"),
        ('[routes]\nmodel = "openai:gpt-5"', "routes", "needs a name"),
        (ROUTE.replace("routes", "route"), "route", "Did you mean `routes`?"),
        (ROUTE.replace("model", "Model"), "routes.fast.Model", "Did you mean `model`?"),
        ('[routes."my route"]', 'routes."my route".model', "missing"),
        (ROUTE.replace("openai:", "opnai:"), "routes.fast.model", "Did you mean `openai`?"),
        (ROUTE.replace("openai:", ""), "routes.fast.model", "PREFIX:MODEL"),
        (ROUTE.replace("http://", ""), "routes.fast", "must start with http://"),
        (ROUTE.replace("base_url", "api_base"), "routes.fast.api_base", "`base_url`?"),
        (ROUTE.replace("openai:", "local:"), "routes.fast.base_url", "does not apply here"),
        (ROUTE + "temperature = 0", "routes.fast.temperature", "options.temperature"),
        (ROUTE + "options.max_token = 5", "routes.fast.options.max_token", "`max_tokens`?"),
        (ROUTE + "profile.support_tools = false", "routes.fast", "`supports_tools`?"),
        (ROUTE + 'default_route = "fast"', "routes.fast.default_route", "above the first [table]"),
        (ROUTE + 'timeout = "30s"', "routes.fast.timeout", "number, without quotes"),
        (ROUTE + "context_window = true", "routes.fast.context_window", "whole number"),
        (ROUTE + "[retry]\nretrys = 1", "retry.retrys", "`retries`?"),
        (ROUTE + "[retry]\nretries = -1", "retry.retries", "greater than or equal to 0"),
        ('history = "chats.db"\n' + ROUTE, "history", "sqlite:///chats.db"),
        (ROUTE + '[responders]\ntype = "intents"', "responders", "[[responders]]"),
        (ROUTE + '[[responders]]\ntype = "intent"', "responders[1].type", "`intents`?"),
        (ROUTE + LLM_ROUTER + 'falback = "fast"', "router.falback", "`fallback`?"),
        (ROUTE + "[classifier]\nexamples = 3", "classifier.examples", "text in quotes"),
        (ROUTE + '[routes.bot]\nmodel = "colang:x.co"\nlmm = "fast"', "routes.bot.lmm", "`llm`?"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_fix(file, text, key, fix):
    with pytest.raises(ConfigurationError) as raised:
        load(file, text)
    assert str(raised.value).startswith(f"{file}: {key}: ")
    assert fix in str(raised.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[routes.a]\nmodel = “openai:gpt-5”".encode(), "line 2.*straight quotes"),
        (ROUTE.encode() * 2, "appears twice"),
        (ROUTE.encode("utf-16"), "Save it as UTF-8"),
        (b"a = " + b"[" * 5000, "nested too deeply"),
        (b"#" * (2**20 + 1), "1 MiB at most"),
    ],
    ids=["quotes", "repeat", "utf-16", "deep", "large"],
)
def test_an_unreadable_file_says_why(file, content, cause):
    file.write_bytes(content)
    with pytest.raises(ConfigurationError, match=f"routing.toml: .*{cause}"):
        read_config(file)


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ('default_route = "fats"\n' + ROUTE, "default_route"),
        ('summarizer = "fats"\n' + ROUTE, "summarizer"),
        (ROUTE + 'fallbacks = ["fats"]', "routes.fast.fallbacks"),
        (ROUTE + LLM_ROUTER + 'fallback = "fats"', "router"),
    ],
)
def test_an_unknown_route_keeps_its_error_type(file, text, key):
    with pytest.raises(UnknownRouteError, match=rf"toml: {key}: .*Did you mean `fast`\?"):
        load(file, text)


@pytest.mark.parametrize("table", ["", "options.", "extra_body.", "options.extra_body."])
@pytest.mark.parametrize("setting", ["store = true", 'previous_response_id = "resp_1"'])
def test_service_managed_history_is_refused_wherever_it_is_written(file, table, setting):
    with pytest.raises(ServiceManagedHistoryError, match=r"toml: routes\.fast"):
        load(file, ROUTE + table + setting)


def test_turning_it_off_is_fine(file):
    assert not load(file, ROUTE + "store = false").routes["fast"].service_managed_history


@pytest.mark.parametrize(
    "text",
    [
        ROUTE + f"api_key = {KEY}",
        ROUTE + f'api_key = ["{KEY}"]',
        ROUTE + f'apikey = "{KEY}"',
        ROUTE + f'api_key_env = "{KEY}"',
        ROUTE + f'api_key = "{KEY}"\napi_key_env = "OTHER"',
        ROUTE + f'extra_headers = "Authorization: {KEY}"',
        ROUTE + f'options.api_key = "{KEY}"',
        ROUTE.replace("http://", f"htp://me:{KEY}@"),
        ROUTE + f'[classifier]\nexamples = "x"\napi_key = "{KEY}"',
        f'history = "postgres:/me:{KEY}@127.0.0.1/db"\n' + ROUTE,
    ],
)
def test_a_key_in_the_file_is_never_echoed(file, text):
    with pytest.raises(RoutingClientError) as raised:
        load(file, text)
    assert KEY not in "".join(traceback.format_exception(raised.value))
