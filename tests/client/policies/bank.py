"""What the policies' tests share: the bank example, and routes that say who they are."""

from pathlib import Path

from routing_client import FunctionAdapter, RoutePersistingRoutingChatClient

BANK = Path(__file__).parents[3] / "examples" / "bank_assistant"

TWO_INTENTS = {
    "balance": ["what is my balance", "how much money do I have", "show my account balance"],
    "lost_card": ["I lost my card", "my card was stolen", "I can't find my debit card"],
}


def bot(name, **settings):
    return FunctionAdapter(lambda messages: name, **settings)


def client_with(*names, routes=(), **settings):
    return RoutePersistingRoutingChatClient({n: bot(n) for n in names} | dict(routes), **settings)
