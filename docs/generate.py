"""An MkDocs hook that writes the reference for the command and for routing.toml."""

import json
import re

import typer
from pydantic_core import to_jsonable_python

from routing_adapters.options import ChatOptions
from routing_adapters.price import Price
from routing_client.cli.app import app
from routing_client.colang.settings import ColangSettings, RailsSettings
from routing_client.config import tables
from routing_client.policies import settings

TABLES = {
    "The top of the file": tables.TopTable,
    "`[routes.NAME]`": tables.RemoteRoute,
    "`[routes.NAME]` with a `local:` model": tables.LocalRoute,
    "`[routes.NAME]` as a pool": tables.PoolRoute,
    "`[routes.NAME]` as a rollout": tables.RolloutRoute,
    "`[routes.NAME]` as a cascade": tables.CascadeRoute,
    "A route's `options`": ChatOptions,
    "A route's `price`": Price,
    "`[retry]`": tables.RetryTable,
    "`[[budgets]]`": tables.BudgetTable,
    "`[gateway]`": tables.GatewayTable,
    "`[classifier]`": settings.ClassifierSettings,
    '`[router]` with `type = "intent"`': settings.IntentRouterSettings,
    '`[router]` with `type = "llm"`': settings.LLMRouterSettings,
    '`[[responders]]` with `type = "intents"`': settings.IntentResponderSettings,
    "A responder's `retriever`": settings.RetrieverSettings,
    'A `colang:` route, or `[[responders]]` with `type = "colang"`': ColangSettings,
    '`[[hooks]]` with `type = "colang"`': RailsSettings,
}
KINDS = {"string": "text", "integer": "whole number", "array": "list", "object": "table"}


def on_page_markdown(markdown, **context):
    pages = {"command": lambda: commands(typer.main.get_command(app)), "config": config}
    return re.sub(r"<!-- generated: (\w+) -->", lambda m: "\n".join(pages[m[1]]()), markdown)


def commands(command, name="routing-client"):
    if inner := getattr(command, "commands", None):
        for word, each in inner.items():
            yield from commands(each, f"{name} {word}")
        return
    yield f"## `{name}`\n\n{command.help}\n\n| Argument | Meaning | Default |\n|---|---|---|"
    for parameter in command.params:
        is_option = parameter.param_type_name == "option"
        words = ", ".join(parameter.opts) if is_option else parameter.metavar or parameter.name
        default = f"`{parameter.default}`" if parameter.default else ""
        yield f"| `{words}` | {parameter.help or ''} | {default} |"
    yield ""


def config():
    for title, model in TABLES.items():
        schemas = model.model_json_schema()["properties"]
        yield f"## {title}\n\n| Key | Type | Default |\n|---|---|---|"
        for key, field in model.model_fields.items():
            given = None if field.is_required() else to_jsonable_python(field.default)
            default = (
                "Required" if field.is_required() else f"`{json.dumps(given)}`" if given else ""
            )
            if not field.exclude:
                yield f"| `{key}` | {kind_of(schemas[key])} | {default} |"
        yield ""


def kind_of(schema):
    if choices := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return ", ".join(f'`"{choice}"`' for choice in choices)
    if options := schema.get("anyOf"):
        return " or ".join(kind_of(each) for each in options if each.get("type") != "null")
    kind = schema.get("type", "object")
    return KINDS.get(kind, kind)
