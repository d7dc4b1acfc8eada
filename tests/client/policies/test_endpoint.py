import pytest

from routing_client import AuthenticationError, ProviderError
from routing_client.policies import IntentBasedRouter, IntentClassifier, OpenAIEmbedder
from tests.client.policies.bank import TWO_INTENTS, client_with


def test_an_endpoint_classifies_as_its_model_does_locally(endpoint, tmp_path):
    embedder = OpenAIEmbedder("mini", base_url=endpoint.url)
    remote = IntentClassifier(TWO_INTENTS, embedder=embedder, cache_dir=tmp_path)
    expected = IntentClassifier(TWO_INTENTS, cache_dir=tmp_path).predict("my card is gone")

    assert remote.predict("my card is gone").intent == "lost_card"
    assert remote.predict("my card is gone").confidence == pytest.approx(expected.confidence, 1e-3)
    assert sorted(len(texts) for _, texts in endpoint.requests) == [1, 6]
    assert remote.predict("").intent is None


def test_the_vendors_key_goes_only_to_the_vendors_endpoint(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "vendor-secret")
    monkeypatch.setenv("OPENAI_ORG_ID", "vendor-org")
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("TEAM_KEY", "team-secret")
    OpenAIEmbedder("mini", base_url=endpoint.url).embed(["hi"])
    OpenAIEmbedder("mini", base_url=endpoint.url, api_key_env="TEAM_KEY").embed(["hi"])
    IntentClassifier(TWO_INTENTS, embedder="openai:mini").embedder.embed(["hi"])

    keyless, named, vendors = (headers for headers, _ in endpoint.requests)
    assert "vendor" not in str(keyless) + str(named)
    assert named["Authorization"] == "Bearer team-secret"
    assert vendors["Authorization"] == "Bearer vendor-secret"


def test_a_refused_key_is_not_repeated_in_the_error(endpoint):
    endpoint.script.append((401, {"error": {"message": "Incorrect key: sk-very-secret"}}))
    embedder = OpenAIEmbedder("mini", base_url=endpoint.url, api_key="sk-very-secret")
    with pytest.raises(AuthenticationError, match="Incorrect key") as caught:
        embedder.embed(["hi"])
    assert "very-secret" not in f"{caught.value} {caught.value.__cause__} {embedder!r}"


def test_a_transient_error_is_retried(endpoint):
    endpoint.script.append((503, {"error": {"message": "busy"}}))
    assert OpenAIEmbedder("mini", base_url=endpoint.url).embed(["hi"]).shape == (1, 384)


@pytest.mark.parametrize(
    "answer",
    [{"ok": 1}, {"data": []}, {"data": [{"embedding": [1]}] * 2}, {"data": [{"embedding": 1}]}],
)
def test_an_answer_without_the_vectors_is_an_error(endpoint, answer):
    endpoint.script.append((200, answer))
    with pytest.raises(ProviderError, match="one vector for each text"):
        OpenAIEmbedder("mini", base_url=endpoint.url).embed(["hi"])


def test_the_router_falls_back_for_one_turn_while_the_endpoint_fails(endpoint, tmp_path, caplog):
    embedder = OpenAIEmbedder("mini", base_url=endpoint.url)
    classifier = IntentClassifier(TWO_INTENTS, embedder=embedder, cache_dir=tmp_path)
    router = IntentBasedRouter(classifier, sticky={"cards": ["lost_card"]}, fallback="other")
    endpoint.script.append((404, {"error": {"message": "no such model"}}))
    with client_with("cards", "other", router=router).sync as client:
        during = client.get_response("I lost my card", session_id="s")
        after = client.get_response("I lost my card", session_id="s")
    assert (during.route, after.route) == ("other", "cards")
    assert during.decision.reason.startswith("the classifier failed with ")
    assert "no such model" in caplog.text and "no such model" not in during.decision.reason


def test_a_failing_endpoint_releases_no_session(endpoint, tmp_path):
    embedder = OpenAIEmbedder("mini", base_url=endpoint.url)
    classifier = IntentClassifier(TWO_INTENTS, embedder=embedder, cache_dir=tmp_path)
    router = IntentBasedRouter(
        classifier, sticky={"cards": ["lost_card"]}, fallback="other", release_after=0
    )
    with client_with("cards", "other", router=router).sync as client:
        client.get_response("I lost my card", session_id="s")
        endpoint.script.append((404, {"error": {"message": "no such model"}}))
        during = client.get_response("It was a debit card", session_id="s")
        assert (during.route, client.get_session("s").route) == ("cards", "cards")


def test_vectors_that_all_look_alike_are_centred(endpoint, tmp_path):
    endpoint.shared = [6]  # Any two texts now have a cosine of about 0.8, as they do with E5.
    embedder = OpenAIEmbedder("crowded", base_url=endpoint.url)
    classifier = IntentClassifier(TWO_INTENTS, embedder=embedder, cache_dir=tmp_path)
    near, far = map(classifier.predict, ["someone stole my card", "a recipe for onion soup"])
    assert near.intent == "lost_card"
    assert near.confidence > classifier.default_thresholds.route > 2 * far.confidence
