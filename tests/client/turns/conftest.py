import pytest

from routing_client import InMemoryHistoryProvider
from tests.bots import client_for
from tests.databases import migrated_sqlite
from tests.postgres import migrated  # noqa: F401


@pytest.fixture(params=["memory", "sqlite", "postgres"])
async def start(request, tmp_path, migrated):  # noqa: F811
    """Builds clients that share one store, as the workers of a service do."""
    history, clients = InMemoryHistoryProvider(), []
    if request.param == "sqlite":
        history = migrated_sqlite(tmp_path / "chats.db")
    elif request.param == "postgres":
        history = request.getfixturevalue("postgres_url")

    def start_one(routes, **settings):
        clients.append(client_for(routes, history=history, **settings))
        return clients[-1]

    yield start_one
    for client in clients:
        await client.aclose()


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param
