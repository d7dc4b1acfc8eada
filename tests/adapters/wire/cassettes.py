"""Reading a VCR cassette, and picking out of its raw JSON what a reply must not lose."""

import gzip
import json
import re
from dataclasses import dataclass
from urllib.parse import unquote

import yaml

_APIS = {
    "gemini": r"/models/([^/:]+):(?:streamG|g)enerateContent",
    "bedrock": r"/model/([^/]+)/converse$",
    "anthropic": r"/v1/messages(?:\?.*)?$",
    "responses": r"/responses$",
    "chat": r"/chat/completions(?:\?.*)?$",
}
_SEALED = (
    "thoughtSignature",
    "thought_signature",
    "signature",
    "encrypted_content",
    "redactedContent",
)
_INPUT_COUNTS = ("prompt_tokens", "input_tokens", "promptTokenCount", "inputTokens")


@dataclass
class Exchange:
    api: str
    model: str
    request: dict
    status: int
    reply: dict | str
    """JSON, or the text of a stream."""

    @property
    def events(self):
        if not isinstance(self.reply, str):
            return [self.reply]
        return [json.loads(data) for data in re.findall(r"^data: ?(\{.*)", self.reply, re.M)]


class _Loader(yaml.CSafeLoader):
    pass


_Loader.add_multi_constructor("tag:yaml.org,2002:python/", lambda loader, tag, node: None)


def read_cassette(path):
    """Its calls to a model. Others, such as uploads, are left out."""
    exchanges = []
    for interaction in yaml.load(path.read_bytes(), _Loader)["interactions"]:
        request, response = interaction["request"], interaction["response"]
        for api, pattern in _APIS.items():
            if request["method"] == "POST" and (found := re.search(pattern, request["uri"])):
                sent = _body(request)
                model = unquote(found[1]) if found.groups() else sent.get("model", "model")
                exchanges.append(
                    Exchange(api, model, sent, response["status"]["code"], _body(response))
                )
    return exchanges


def _body(side):
    if "parsed_body" in side:
        return side["parsed_body"]
    body = side["body"]["string"] if isinstance(side["body"], dict) else side["body"]
    if isinstance(body, bytes):
        body = (gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body).decode()
    return json.loads(body) if body.startswith("{") else body


def nodes(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from nodes(item)


def values(data, *names):
    return [node[name] for node in nodes(data) for name in names if node.get(name)]


def signatures(data):
    """In one alphabet of base64, since Google's SDK rewrites them into the other."""
    found = (value for value in values(data, *_SEALED) if isinstance(value, str))
    return {value.replace("-", "+").replace("_", "/") for value in found}


def cited_sources(events):
    citations = values(events, "annotations", "groundingChunks", "citations", "search_results")
    return set(values(citations, "url", "uri", "filename"))


def input_tokens(events):
    return max(values(values(events, "usage", "usageMetadata"), *_INPUT_COUNTS), default=0)
