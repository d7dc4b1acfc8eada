"""Other embedding models, keyword search, and files as people have them."""

import pytest
from matplotlib.figure import Figure

from routing_client import ConfigurationError, InvalidInputError
from routing_client.embeddings.local import DEFAULT_MODEL, MULTILINGUAL_MODEL
from routing_client.policies import FolderRetriever, IntentClassifier, PartialIntentResponder
from tests.bots import Bot, client_for

CHINESE = {
    "weather": ["今天天气怎么样", "明天会下雨吗", "外面冷吗"],
    "card": ["我的银行卡丢了", "信用卡被偷了", "帮我挂失卡片"],
}
GERMAN = {
    "weather": ["Wie ist das Wetter?", "Regnet es morgen?", "Ist es kalt?"],
    "card": ["Meine Karte ist weg", "Karte gestohlen", "Bitte Karte sperren"],
}
ENGLISH = {
    "weather": ["How is the weather?", "Will it rain?", "Is it cold outside?"],
    "card": ["I lost my card", "My card was stolen", "Block my card"],
}
NLU = "nlu:\n- intent: greet\n  examples: |\n    - hi\n- intent: bye\n  examples: |\n    - bye\n"


@pytest.mark.parametrize(
    ("model", "examples", "near", "far"),
    [
        (None, CHINESE, "我找不到我的卡了", "谁写了红楼梦"),
        (None, GERMAN, "Ich habe meine Bankkarte verloren", "Wer schrieb Faust?"),
        ("intfloat/e5-small-v2", ENGLISH, "someone stole my bank card", "Who wrote Hamlet?"),
    ],
)
def test_the_default_thresholds_hold_for_other_models(model, examples, near, far):
    pytest.importorskip("sentence_transformers")
    classifier = IntentClassifier(examples, embedder=model)
    found, threshold = classifier.predict(near), classifier.default_thresholds.route
    assert (
        found.intent == "card" and found.confidence > threshold > classifier.predict(far).confidence
    )


def test_examples_that_the_model_cannot_read_are_refused():
    with pytest.raises(ConfigurationError, match=MULTILINGUAL_MODEL):
        IntentClassifier(CHINESE, embedder=DEFAULT_MODEL).prepare()


@pytest.mark.parametrize(
    ("examples", "model"),
    [
        (ENGLISH, DEFAULT_MODEL),
        (GERMAN, MULTILINGUAL_MODEL),
        ({"a": ["track my parcel", "chargeback"], "b": ["unsubscribe", "nginx"]}, DEFAULT_MODEL),
        (ENGLISH | {"wetter": GERMAN["weather"]}, DEFAULT_MODEL),
        ({"a": ["perdí mi tarjeta"], "b": ["quel temps fera-t-il demain"]}, MULTILINGUAL_MODEL),
    ],
)
def test_the_default_embedder_suits_most_of_the_examples(examples, model):
    assert IntentClassifier(examples).embedder.name.startswith(model)


def test_documents_choose_their_embedder_too(tmp_path):
    (tmp_path / "urlaub.md").write_text("Jeder Mitarbeiter erhält dreißig Ferientage.", "utf-8")
    (tmp_path / "kantine.md").write_text("Das Mittagessen kostet fünf Euro.", "utf-8")
    assert FolderRetriever(tmp_path).retrieve("Wie viel Urlaub habe ich?")[0].source == "urlaub.md"


def test_a_code_is_found_in_html_and_pdf(tmp_path):
    rows = "".join(f"<h2>Error E-{n}</h2><p>The pump has stopped.</p>" for n in range(1000, 1040))
    (tmp_path / "errors.html").write_text(f"<script>var hidden;</script>{rows}")
    (figure := Figure()).text(0, 0.5, "Part XJ9000 is the spare seal.")
    figure.savefig(tmp_path / "parts.pdf")
    (tmp_path / "damaged.pdf").write_text("%PDF-1.4")
    retriever = FolderRetriever(tmp_path, limit=1)
    assert retriever.retrieve("it shows e1027")[0].text == "Error E-1027\nThe pump has stopped."
    assert retriever.retrieve("xj9000?")[0].source == "parts.pdf"
    assert retriever.retrieve("Who wrote Hamlet?") == []


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1250", "Zgubiłem kartę płatniczą, proszę ją zablokować"),
        ("utf-8", "I\u200b lost my\u200b café card"),
        ("utf-16", "Grüße"),
    ],
)
def test_a_table_is_read_in_its_own_encoding(tmp_path, encoding, text):
    (file := tmp_path / "a.csv").write_text(f"text;intent\n{text};card\nhello;greet\n", encoding)
    assert IntentClassifier.from_file(file).examples[0] == (text.replace("\u200b", ""), "card")


def test_aliases_cannot_multiply_a_small_file(tmp_path):
    (file := tmp_path / "a.yml").write_text(
        f"a: &a [{'x,' * 9000}]\n" + "".join(f"i{n}: *a\n" for n in range(9000))
    )
    with pytest.raises(InvalidInputError, match="aliases"):
        IntentClassifier.from_file(file)


async def test_a_rasa_project_gives_examples_and_answers(tmp_path):
    files = {
        "data/nlu.yml": NLU,
        "data/flows.yml": "flows:\n  add:\n    steps:\n      - action: utter_added\n",
        "domain.yml": "responses:\n utter_greet:\n - text: Hello!\n utter_bye:\n - text: Bye {x}",
        "endpoints.yml": "action_endpoint:\n  url: ${URL}\n",
        "environment.yml": "channels: [a, b]\n",
        "deploy/chart.yaml": "{{ if .Values.x }}\n",
        "tests/nlu.yml": NLU.replace("greet", "held_out"),
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    classifier = IntentClassifier.from_file(tmp_path)
    assert classifier.intents == ("bye", "greet")
    assert PartialIntentResponder(classifier, answers=tmp_path).answers == {"greet": "Hello!"}

    parsed = {"text": "hi", "intent": {"name": "greet", "confidence": 0.9}, "entities": []}
    responder = PartialIntentResponder(lambda text: parsed, answers=tmp_path / "domain.yml")
    reply = await client_for({"a": Bot()}, responders=[responder]).get_response(
        "hi", session_id="s"
    )
    assert reply.text == "Hello!"
