from types import SimpleNamespace

import pytest

from routing_client import ConfigurationError, FunctionAdapter, Message, UnknownRouteError
from routing_client.policies import IntentBasedRouter, IntentClassifier, Prediction
from tests.client.policies.bank import bot, client_with


def router_over(classifier, **settings):
    lists = {"sticky": {"pay": ["transfer_money"]}, "non_sticky": {"chat": ["small_talk"]}}
    return IntentBasedRouter(classifier, fallback="help", **lists | settings)


async def routes_taken(client, *texts):
    return [(await client.get_response(text, session_id="s")).route for text in texts]


async def test_a_sticky_intent_keeps_the_session_and_the_others_serve_one_turn(bank):
    asked = []

    def counting(text):
        asked.append(text)
        return bank.predict(text)

    client = client_with("chat", "pay", "help", router=router_over(counting))
    texts = ["hello!", "what is the overdraft fee", "zebra xylophone", "send money to Ann", "hello"]
    assert await routes_taken(client, *texts) == ["chat", "help", "help", "pay", "pay"]
    assert asked == texts[:4]
    await client.reset_active_route("s")
    assert await routes_taken(client, "hello") == ["chat"]


async def test_the_reply_names_the_intent_and_its_score(bank):
    client = client_with("chat", "pay", "help", router=router_over(bank))
    decision = (await client.get_response("send money to Ann", session_id="s")).decision
    assert (decision.by, decision.sticky, decision.intent) == ("router", True, "transfer_money")
    assert decision.score == bank.predict("send money to Ann").confidence


async def test_a_listed_intent_below_the_threshold_falls_back_for_one_turn(bank):
    client = client_with("chat", "pay", "help", router=router_over(bank, threshold=0.99))
    reply = await client.get_response("send money to Ann", session_id="s")
    assert (reply.route, reply.decision.intent) == ("help", "transfer_money")
    assert (await client.get_session("s")).route is None


async def test_a_finished_task_is_routed_afresh(bank):
    pay = FunctionAdapter(lambda said: Message.assistant("ok", finished=said[-1].text == "20"))
    client = client_with("chat", "help", routes={"pay": pay}, router=router_over(bank))
    taken = await routes_taken(client, "make a payment", "hello", "20", "hello")
    assert taken == ["pay", "pay", "pay", "chat"]


@pytest.mark.parametrize(
    ("intent", "confidence", "route", "sticky"),
    [
        ("fees", 0.9, "strict", True),
        ("fees", 0.7, "lax", True),
        ("fees", 0.3, "help", False),
        ("savings", 0.7, "help", False),
        ("small_talk", 0.9, "chat", False),
    ],
)
async def test_an_unlisted_intent_goes_to_a_route_that_it_triggers(
    intent, confidence, route, sticky
):
    routes = {
        "strict": bot("strict", triggers={"fees": 0.8, "savings": 0.8, "small_talk": 0}),
        "lax": bot("lax", triggers={"fees": None}),
    }
    router = router_over(lambda text: (intent, confidence))
    client = client_with("chat", "pay", "help", routes=routes, router=router)
    decision = (await client.get_response("x", session_id="s")).decision
    assert (decision.route, decision.sticky) == (route, sticky)


class AsyncClassifier:
    async def predict(self, text):
        return SimpleNamespace(intent="small_talk", confidence=0.9)


@pytest.mark.parametrize(
    ("classifier", "route"),
    [
        (AsyncClassifier(), "chat"),
        (lambda text: Prediction("small_talk", 0.9), "chat"),
        (lambda text: {"intent": "small_talk", "confidence": 1}, "chat"),
        (lambda text: "small_talk", "chat"),
        (lambda text: None, "help"),
    ],
)
async def test_the_users_own_classifier(classifier, route):
    client = client_with("pay", "chat", "help", router=router_over(classifier))
    assert await routes_taken(client, "x") == [route]


async def test_a_classifiers_unusable_result_is_named():
    client = client_with("pay", "chat", "help", router=router_over(lambda text: 0.9))
    with pytest.raises(ConfigurationError, match=r"returned 0\.9"):
        await routes_taken(client, "x")


async def test_a_retrieval_intent_stands_for_its_topics(cache):
    examples = {"faq/hours": ["when are you open"], "faq/fees": ["the fees"], "bye": ["goodbye"]}
    router = IntentBasedRouter(
        IntentClassifier(examples, cache_dir=cache),
        non_sticky={"faq": ["faq"], "fees": ["faq/fees"]},
        fallback="help",
    )
    client = client_with("help", "faq", "fees", router=router)
    assert await routes_taken(client, "when are you open", "the fees") == ["faq", "fees"]


def test_mistakes_are_caught_at_construction(bank):
    with pytest.raises(ConfigurationError, match="Did you mean 'transfer_money'"):
        router_over(bank, sticky={"pay": ["transfer_mony"]})
    with pytest.raises(ConfigurationError, match="'small_talk' twice"):
        router_over(bank, sticky={"pay": ["small_talk"]})
    with pytest.raises(ConfigurationError, match="threshold"):
        router_over(bank, threshold=float("nan"))
    with pytest.raises(ConfigurationError, match="not a classifier"):
        router_over("nlu.yml")
    with pytest.raises(UnknownRouteError, match="'help'"):
        client_with("pay", "chat", router=router_over(bank))
    with pytest.raises(ConfigurationError, match="triggers of route 'help'"):
        routes = {"help": bot("help", triggers={"feez": 0})}
        client_with("pay", "chat", routes=routes, router=router_over(bank))


async def test_a_dialog_is_triggered_by_the_intents_that_the_classifier_knows(bank, tmp_path):
    from routing_client.colang import ColangAdapter

    (tmp_path / "a.co").write_text(
        'define user fees\n  "what are your fees"\ndefine user sing\n  "sing a song"\n'
        'define bot quote\n  "None."\n'
        "define flow a\n  user fees\n  bot quote\ndefine flow b\n  user sing\n  bot quote\n"
    )
    routes = {"dialog": ColangAdapter(tmp_path, llm="help", embeddings_only=True)}
    client = client_with("pay", "chat", "help", routes=routes, router=router_over(bank))
    assert await routes_taken(client, "what are your fees") == ["dialog"]
