import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from routing_client import ConfigurationError, InvalidInputError, policies
from routing_client.embeddings.local import LocalEmbedder
from routing_client.policies import IntentBasedRouter, IntentClassifier, Prediction
from routing_client.policies.intents.spelling import SpellingIndex
from tests.client.policies.bank import TWO_INTENTS, client_with

both_methods = pytest.mark.parametrize("method", ["blend", "neighbours"])


class CountingEmbedder(LocalEmbedder):
    def __init__(self):
        super().__init__()
        self.seen = []

    def embed(self, texts):
        self.seen += texts
        return super().embed(texts)


def test_the_exports_are_few_and_load_no_heavy_library():
    assert policies.__all__ == [
        "Embedder",
        "FolderRetriever",
        "IntentBasedRouter",
        "IntentClassifier",
        "LLMBasedRouter",
        "OpenAIEmbedder",
        "PartialIntentResponder",
        "Prediction",
        "Retriever",
    ]
    program = "import sys, routing_client.policies.settings; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "fastembed", "sklearn", "yaml", "jinja2", "openai"} & set(loaded)


@both_methods
def test_two_intents_of_three_examples_are_enough(method, cache):
    classifier = IntentClassifier(TWO_INTENTS, method=method, cache_dir=cache)
    thresholds = classifier.default_thresholds
    for text, intent in [("tell me my balance", "balance"), ("someone stole my card", "lost_card")]:
        assert classifier.predict(text).intent == intent
        assert classifier.predict(text).confidence > thresholds.answer
    for stray in ["is it going to rain in Paris", "qwrt zxcv", "wie spät ist es"]:
        assert classifier.predict(stray).confidence < thresholds.route


def test_neighbours_score_the_summed_cosine_of_the_nearest_five(bank, cache):
    classifier = IntentClassifier(bank.examples, method="neighbours", cache_dir=cache)
    texts, intents = zip(*bank.examples, strict=True)
    query = "what does it cost to send money"
    cosines = LocalEmbedder().embed(texts) @ LocalEmbedder().embed([query])[0]
    nearest = np.argsort(-cosines)[:5]
    assert len({intents[n] for n in nearest}) > 1

    prediction = classifier.predict(query)
    for intent in classifier.intents:
        expected = sum(cosines[n] for n in nearest if intents[n] == intent)
        assert prediction.score(intent) == pytest.approx(expected, abs=1e-4)
    assert prediction.confidence == prediction.score(prediction.intent)


@both_methods
@pytest.mark.parametrize(
    "text",
    ["какая завтра погода", "今天天气怎么样", "كيف حالك", "मौसम कैसा है", "날씨", "🎉🎉", " ", "?!"],
)
def test_text_that_the_model_cannot_read_matches_nothing(method, text, cache):
    # Under an English model, any two texts in such a script are close to each other.
    unread = {"other": ["где моя карта", "我的卡丢了", "أين بطاقتي", "मेरा कार्ड", "카드", "👍👍"]}
    classifier = IntentClassifier(TWO_INTENTS | unread, method=method, cache_dir=cache)
    prediction = classifier.predict(text)
    assert prediction == Prediction(None, 0)
    assert prediction.score("other") == 0


def test_examples_that_the_model_cannot_read_are_reported(cache, caplog):
    examples = {"a": ["где моя карта"], "b": ["my balance"]}
    IntentClassifier(examples, embedder="Xenova/all-MiniLM-L6-v2", cache_dir=cache).prepare()
    assert "cannot read 1 of the 2 examples" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "I LOST MY CARD 😭",
        "I lost my card in Zürich",
        "I lost my card\ud83d",
        "I lost my card. " * 10**5,
    ],
    ids=["emoji", "accent", "surrogate", "huge"],
)
def test_readable_text_stays_readable(bank, text):
    assert bank.predict(text).intent == "lost_card"


def test_fastembed_still_keeps_its_tokenizer_where_we_read_it():
    assert LocalEmbedder()._engine.tokenizer.token_to_id("card") is not None


def test_curly_apostrophes_and_full_width_letters_change_nothing(bank):
    assert bank.predict("\uff29 can\u2019t log in") == bank.predict("I can't log in")


def test_spelling_likeness_is_tf_idf_cosine():
    texts = ["transfer some money", "money money back", "reset the password", "ergo mattress"]
    reference = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    rows, index = reference.fit_transform(texts), SpellingIndex(texts)
    expected = (reference.transform(["tranfser monee"]) @ rows.T).toarray()[0]
    assert index.similarities("tranfser monee") == pytest.approx(expected, abs=1e-5)
    assert index.among(np.array([3, 0, 1])) == pytest.approx(
        (rows[[3, 0, 1]] @ rows[[3, 0, 1]].T).toarray(), abs=1e-5
    )
    assert index.among_all() == pytest.approx((rows @ rows.T).toarray(), abs=1e-5)
    assert not index.similarities("jjj").any()


def test_thousands_of_examples(tmp_path):
    class Letters:
        name = "letters"

        def embed(self, texts):
            counts = np.array([[text.count(c) for c in "abcdefgh"] for text in texts], np.float32)
            return counts / np.linalg.norm(counts, axis=1, keepdims=True)

    examples = {word: [f"{word} {n}" for n in range(1000)] for word in ("cab", "fed", "hag")}
    classifier = IntentClassifier(examples, embedder=Letters(), cache_dir=tmp_path)
    assert classifier.predict("fed 12345").intent == "fed"
    assert classifier.predict("fed 12345").confidence > 0.8


def test_only_new_examples_are_embedded_and_shown_as_progress(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)

    def start(examples):
        embedder = CountingEmbedder()
        prediction = IntentClassifier(examples, embedder=embedder, cache_dir=tmp_path).predict("hi")
        return set(embedder.seen) - {"hi"}, capsys.readouterr().err, prediction

    embedded, progress, first = start(TWO_INTENTS)
    assert len(embedded) == 6
    assert "6/6" in progress
    assert start(TWO_INTENTS) == (set(), "", first)
    assert start(TWO_INTENTS | {"greet": ["hello"]})[0] == {"hello"}


def test_without_a_terminal_progress_is_a_log_line(tmp_path, capsys, caplog):
    with caplog.at_level("INFO", "routing_client"):
        IntentClassifier(TWO_INTENTS, cache_dir=tmp_path).prepare()
    assert capsys.readouterr().err == ""
    assert "Embedding examples: 6 new texts" in caplog.messages


def test_a_relabelled_example_is_not_answered_from_the_cache(tmp_path):
    IntentClassifier([("hello", "a"), ("my card", "b")], cache_dir=tmp_path).prepare()
    swapped = IntentClassifier([("hello", "b"), ("my card", "a")], cache_dir=tmp_path)
    assert swapped.predict("hello").intent == "b"
    assert swapped.predict("hello").confidence > 0.9


@pytest.mark.parametrize("blocker", ["cache", "cache/vectors.db"])
def test_an_unusable_cache_only_costs_time(tmp_path, blocker, caplog):
    (tmp_path / blocker).parent.mkdir(exist_ok=True)
    (tmp_path / blocker).write_text("not a database" * 100)
    classifier = IntentClassifier(TWO_INTENTS, cache_dir=tmp_path / "cache")
    assert classifier.predict("my balance").intent == "balance"
    assert "not cached" in caplog.text


def test_threads_share_one_fit_and_agree(tmp_path):
    embedder = CountingEmbedder()
    classifier = IntentClassifier(TWO_INTENTS, embedder=embedder, cache_dir=tmp_path)
    texts = [f"my balance on day {n}" for n in range(40)]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(classifier.predict, texts))
    assert embedder.seen.count("I lost my card") == 1
    assert together == list(map(IntentClassifier(TWO_INTENTS, cache_dir=tmp_path).predict, texts))


async def test_the_event_loop_runs_while_examples_are_embedded(tmp_path):
    loop = asyncio.get_running_loop()

    class NeedsTheLoop(LocalEmbedder):
        def embed(self, texts):
            ran = threading.Event()
            loop.call_soon_threadsafe(ran.set)
            assert ran.wait(10)
            return super().embed(texts)

    classifier = IntentClassifier(TWO_INTENTS, embedder=NeedsTheLoop(), cache_dir=tmp_path)
    router = IntentBasedRouter(classifier, sticky={"cards": ["lost_card"]}, fallback="other")
    client = client_with("other", "cards", router=router)
    assert (await client.get_response("my card is gone", session_id="s")).route == "cards"


@pytest.mark.parametrize(
    ("examples", "problem"),
    [
        ({"only": ["one", "intent"]}, "2 to 2,000 intents"),
        ({"a": "a bare text", "b": ["x"]}, "list of texts"),
        ({"a": [1], "b": ["x"]}, "must be a text"),
        ("nlu.yml", "from_file"),
        (((str(n), "ab"[n % 2]) for n in range(10**9)), "limit of 200,000"),
    ],
)
def test_unusable_examples_are_refused(examples, problem):
    with pytest.raises(InvalidInputError, match=problem):
        IntentClassifier(examples)


def test_unknown_methods_and_models_are_named(cache):
    with pytest.raises(ConfigurationError, match="neighbours"):
        IntentClassifier(TWO_INTENTS, method="forest")
    with pytest.raises(ConfigurationError, match="'made-up' could not be loaded"):
        IntentClassifier(TWO_INTENTS, embedder="made-up", cache_dir=cache).prepare()


@pytest.mark.parametrize(
    ("build", "remedy"),
    [
        (lambda: IntentClassifier(None), "Give the examples as"),
        (lambda: IntentClassifier.from_file(["a.csv", "b.csv"]), "an argument of its own"),
        (lambda: IntentClassifier(TWO_INTENTS, embedder=len), "is not an embedder"),
        (lambda: IntentBasedRouter(str, sticky={"a": None}, fallback="a"), "a list of intents"),
        (lambda: policies.FolderRetriever(".", min_score=None), "is a cosine"),
        (lambda: policies.FolderRetriever(".", min_score=25), "is a cosine"),
    ],
)
def test_an_argument_of_the_wrong_kind_names_its_remedy(build, remedy):
    with pytest.raises((ConfigurationError, InvalidInputError), match=remedy):
        build()
