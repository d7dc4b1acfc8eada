from tests.client.turns.conftest import start, stream  # noqa: F401
