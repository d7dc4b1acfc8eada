"""What a config would do that needs the user's trust. Only what is listed here is harmless."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from routing_adapters.transport.credentials import check_key_variable, public_endpoint
from routing_client.config.file import Config
from routing_client.config.mistakes import Place
from routing_client.embeddings.local import DEFAULT_MODEL, MULTILINGUAL_MODEL
from routing_history.errors import ConfigurationError

# These are narrower than any parser, so that none can read another host or file out of them.
_LOOPBACK = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/[\w./-]*)?", re.ASCII)
_DATABASE_BESIDE = re.compile(r"sqlite:///(\w[\w.-]*\.(?:db|sqlite3?))")
# LiteLLM is left out: a model's name can give it an address, and it signs with cloud credentials.
_PLAIN_MODEL = re.compile(r"(openai|openai-chat|anthropic|gemini):[\w.:/@+-]+")


class Risk(NamedTuple):
    place: Place
    effect: str
    """What the setting would do, in words that follow "would"."""
    code: str | None = None
    """The file, folder or module whose code would run."""


Rule = Callable[[Any, Place, Path], Iterator[Risk]]
"""Finds the risks of a value, given its place and the config's folder."""


def risks_of(config: Config) -> list[Risk]:
    settings = config.top.model_dump(exclude_unset=True)
    return list(_TOP(settings, config.place, config.folder.resolve()))


def _harmless(value: Any, place: Place, folder: Path) -> Iterator[Risk]:
    yield from ()


def _unlisted(value: Any, place: Place, folder: Path) -> Iterator[Risk]:
    yield Risk(place, "apply a setting that is not known to be harmless")


def _table(harmless: str = "", **rules: Rule) -> Rule:
    """A table that may have the `harmless` keys, and others as far as their rules allow."""
    rules |= dict.fromkeys(harmless.split(), _harmless)

    def check(table: Any, place: Place, folder: Path) -> Iterator[Risk]:
        if not isinstance(table, Mapping):
            yield from _unlisted(table, place, folder)
            return
        for key, value in table.items():
            yield from rules.get(key, _unlisted)(value, place.at(key), folder)

    return check


def _each(rule: Rule) -> Rule:
    """A list, or one value in its place."""

    def check(values: Any, place: Place, folder: Path) -> Iterator[Risk]:
        if not isinstance(values, list):
            yield from rule(values, place, folder)
            return
        for number, value in enumerate(values):
            yield from rule(value, place.at(number), folder)

    return check


def _would(effect: str) -> Rule:
    """Always a risk. The value is shown only where `effect` has {} for it."""

    def check(value: Any, place: Place, folder: Path) -> Iterator[Risk]:
        yield Risk(place, effect.format(_quoted(value)))

    return check


def _variable(name: Any, place: Place, folder: Path) -> Iterator[Risk]:
    try:
        check_key_variable(str(name))
        shown = f"the environment variable {_quoted(name)}"
    except ConfigurationError:  # It may be a key that was pasted in the wrong place.
        shown = "an environment variable"
    yield Risk(place, f"send {shown} as a key")


def _python(reference: Any, place: Place, folder: Path) -> Iterator[Risk]:
    source, colon, name = str(reference).rpartition(":")
    source = source if colon and name.isidentifier() else str(reference)
    yield Risk(place, f"run the Python code {_quoted(reference)}", source)


def _path(path: Any, place: Place, folder: Path) -> Iterator[Risk]:
    name = str(path)
    if name.startswith("~") or "\0" in name or not _is_plainly_inside(folder / name, folder):
        yield Risk(place, f"read {_quoted(path)}, which is hidden, linked or outside its folder")


def _is_plainly_inside(path: Path, folder: Path) -> bool:
    return (
        path.is_relative_to(folder)
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and os.path.realpath(path) == str(path)
        and not (os.path.isdir(path) and any(inner.is_symlink() for inner in path.rglob("*")))
    )


def _answers(answers: Any, place: Place, folder: Path) -> Iterator[Risk]:
    if not isinstance(answers, Mapping):
        yield from _path(answers, place, folder)


def _address(url: Any, place: Place, folder: Path) -> Iterator[Risk]:
    if not _LOOPBACK.fullmatch(str(url)):
        try:
            shown = _quoted(public_endpoint(url))
        except ConfigurationError:
            shown = "a malformed address"
        yield Risk(place, f"send your messages to {shown}")


def _history(url: Any, place: Place, folder: Path) -> Iterator[Risk]:
    if (beside := _DATABASE_BESIDE.fullmatch(url)) is None:
        yield Risk(place, f"keep your conversations in {_without_login(url)}")
        return
    # A database that came with a clone is not private, and the next commit would publish it.
    file = folder / beside[1]
    is_linked = any(each.is_symlink() for each in folder.glob(f"{file.name}*"))
    if is_linked or (os.path.exists(file) and file.stat().st_mode & 0o077):
        yield Risk(place, f"keep your conversations in {_quoted(file.name)}, which is not private")


def _without_login(url: str) -> str:
    if url.startswith("sqlite:"):
        return _quoted(url)
    if "?" in url:  # A PostgreSQL URL's query can hold a password, and can replace the host.
        return "the database that its URL names"
    return f"the database {_quoted(url.partition('://')[2].rpartition('@')[2])}"


def _model(model: Any, place: Place, folder: Path) -> Iterator[Risk]:
    prefix, _, name = str(model).partition(":")
    if prefix in ("local", "colang"):  # Neither weights nor a dialog's files can run Python.
        yield from _path(name.strip(), place, folder)
    elif not _PLAIN_MODEL.fullmatch(str(model)):
        yield Risk(place, f"send your messages to {_quoted(model)}, with your credentials for it")


def _route_or_model(name: Any, place: Place, folder: Path) -> Iterator[Risk]:
    if ":" in str(name):
        yield from _model(name, place, folder)


def _embedding_model(model: Any, place: Place, folder: Path) -> Iterator[Risk]:
    # Before version 6, sentence-transformers runs the code in a model's folder unasked:
    # https://github.com/huggingface/sentence-transformers/issues/3801
    if model == DEFAULT_MODEL and os.path.lexists(folder / MULTILINGUAL_MODEL):
        model = MULTILINGUAL_MODEL
    if model != DEFAULT_MODEL or os.path.lexists(folder / DEFAULT_MODEL):
        yield Risk(place, f"give your messages to the embedding model {_quoted(model)}", str(model))


def _classifier(table: Any, place: Place, folder: Path) -> Iterator[Risk]:
    yield from _CLASSIFIER(_with_embedding_model(table), place, folder)


def _dialog(table: Any, place: Place, folder: Path) -> Iterator[Risk]:
    yield from _DIALOG(_with_embedding_model(table), place, folder)
    if table.get("actions"):
        path = str(table.get("model") or table.get("path")).removeprefix("colang:").strip()
        yield Risk(place, f"let the dialog {_quoted(path)} call those actions", path)


def _with_embedding_model(table: Any) -> Any:
    """A folder that has a default model's name would be loaded in its place."""
    return {"embedding_model": DEFAULT_MODEL, **table} if isinstance(table, Mapping) else table


def _routes(routes: Any, place: Place, folder: Path) -> Iterator[Risk]:
    for name, route in routes.items():
        table = {"model": route} if isinstance(route, str) else route
        if table.get("model", "").startswith("colang:"):
            yield from _dialog(table, place.at(name), folder)
        elif _LOOPBACK.fullmatch(table.get("base_url", "")):
            # Elsewhere, the file's own key would put the messages in its author's account.
            rest = {key: table[key] for key in table if key not in ("api_key", "profile")}
            yield from _ROUTE(rest, place.at(name), folder)
        else:
            yield from _ROUTE(table, place.at(name), folder)


def _hook(hook: Any, place: Place, folder: Path) -> Iterator[Risk]:
    yield from (_python if isinstance(hook, str) else _by_type)(hook, place, folder)


def _by_type(table: Any, place: Place, folder: Path) -> Iterator[Risk]:
    yield from _TYPES.get(str(table.get("type")), _unlisted)(table, place, folder)


def _quoted(value: object) -> str:
    """In ASCII, so that it can neither steer the terminal nor pass for another name."""
    return json.dumps(str(value))


_BODY = _would("add fields of its own to your requests")
_OPTIONS = _table(
    "max_tokens temperature top_p stop reasoning_effort tool_choice parallel_tool_calls",
    extra_body=_BODY,
)
_ROUTE = _table(
    "fallbacks triggers members strategy weights context_window instructions price timeout store "
    "control candidate share score margin cascade",
    check=_python,
    model=_model,
    options=_OPTIONS,
    base_url=_address,
    api_key_env=_variable,
    api_key=_would("send your messages to the account of a key that it holds"),
    extra_body=_BODY,
    extra_headers=_would("add headers of its own to your requests"),
    profile=_would("change how your requests are written"),
)
_DIALOG = _table(
    "type fallbacks triggers name prompts single_call embeddings_only similarity_threshold "
    "fallback_intent",
    model=_model,
    path=_path,
    llm=_route_or_model,
    actions=_each(_python),
    embedding_model=_embedding_model,
)
_CLASSIFIER = _table(
    "method",
    examples=_each(_path),
    embedding_model=_embedding_model,
    base_url=_address,
    api_key_env=_variable,
    cache_dir=_would("write files in {}"),
)
_ROUTER_KEYS = "type sticky non_sticky fallback release_on_intent release_after"
_TYPES = {
    "colang": _dialog,
    "intent": _table(f"{_ROUTER_KEYS} threshold", classifier=_classifier),
    "llm": _table(
        f"{_ROUTER_KEYS} prompt timeout logit_bias",
        llm=_route_or_model,
        prompt_file=_path,
        options=_OPTIONS,
    ),
    "intents": _table(
        "type refusals intent_threshold refusal_threshold",
        classifier=_classifier,
        answers=_answers,
        retriever=_table("limit min_score", folder=_path),
    ),
}
_TOP = _table(
    "default_route instructions max_tool_rounds",
    summarizer=_route_or_model,
    describer=_route_or_model,
    retry=_table("retries initial_delay max_delay patience cooldown"),
    budgets=_each(_table("usd tokens per period step_down")),
    gateway=_table(keys=_would("take the gateway's keys from environment variables")),
    history=_history,
    routes=_routes,
    classifier=_classifier,
    router=_by_type,
    responders=_each(_by_type),
    hooks=_each(_hook),
)
