import re
import textwrap
import zlib

import numpy as np
import pytest

from routing_client import (
    FunctionAdapter,
    InMemoryHistoryProvider,
    RetryPolicy,
    RoutePersistingRoutingChatClient,
)
from routing_client.colang import ColangAdapter


class WordEmbedder:
    """Texts are as similar as the words that they share."""

    name = "words"

    def embed(self, texts):
        vectors = np.zeros((len(texts), 512), np.float32)
        for row, text in enumerate(texts):
            for word in re.findall(r"\w+", text.lower()):
                vectors[row, zlib.crc32(word.encode()) % 512] += 1
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


class Model(FunctionAdapter):
    """Gives its answers in order, raising those that are errors, and then "bot fallback"."""

    def __init__(self):
        super().__init__(self.answer)
        self.answers, self.prompts = [], []

    async def answer(self, messages):
        self.prompts.append("\n\n".join(message.text for message in messages))
        answer = self.answers.pop(0) if self.answers else "bot fallback"
        if isinstance(answer, Exception):
            raise answer
        return answer


class Chat:
    def __init__(self, routes, **settings):
        self.history = settings.setdefault("history", InMemoryHistoryProvider())
        retry = RetryPolicy(retries=1, initial_delay=0)
        self.client = RoutePersistingRoutingChatClient(routes, retry=retry, **settings)

    async def reply(self, text, session_id="s", **arguments):
        return await self.client.get_response(text, session_id=session_id, **arguments)

    async def texts(self, *said):
        return [(await self.reply(text)).text for text in said]


@pytest.fixture(autouse=True)
def _own_vector_cache(tmp_path_factory, monkeypatch, request):
    if "real_embeddings" not in request.fixturenames:
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def real_embeddings():
    """For a test that uses the default embedding model, from the user's own cache."""


@pytest.fixture
def model():
    return Model()


@pytest.fixture
def write(tmp_path):
    def write(source, config=None, name="dialog"):
        folder = tmp_path / name
        folder.mkdir(exist_ok=True)
        (folder / "flows.co").write_text(textwrap.dedent(source).lstrip("\n"), encoding="utf-8")
        if config is not None:
            (folder / "config.yml").write_text(textwrap.dedent(config).lstrip("\n"))
        return folder

    return write


@pytest.fixture
def dialog(write, model):
    def dialog(source, config=None, name="dialog", **settings):
        settings = {"llm": model, "embedding_model": WordEmbedder()} | settings
        return ColangAdapter(write(source, config, name), **settings)

    return dialog


@pytest.fixture
def terse(dialog):
    """A dialog in which the user says an intent's name, and the bot says a form's in capitals."""

    def terse(source, config=None, **settings):
        source = textwrap.dedent(source)
        for intent in {"other", *re.findall(r"(?<!define )user (\w+)$", source, re.MULTILINE)}:
            source += f'\ndefine user {intent}\n  "{intent}"'
        for form in {"fallback", *re.findall(r"(?<!define )bot (\w+)$", source, re.MULTILINE)}:
            if f"define bot {form}\n" not in source:
                source += f'\ndefine bot {form}\n  "{form.upper()}"'
        return dialog(source, config, embeddings_only=True, **settings)

    return terse


@pytest.fixture
def chat():
    def chat(routes, **settings):
        return Chat(routes if isinstance(routes, dict) else {"script": routes}, **settings)

    return chat


@pytest.fixture(params=["route", "responder"])
def placed(request, chat):
    def placed(script):
        if request.param == "route":
            return chat(script)
        return chat({"open": FunctionAdapter(lambda messages: "open")}, responders=[script])

    return placed
