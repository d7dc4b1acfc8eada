import pytest

from routing_history.memory import InMemoryHistoryProvider
from routing_history.sql import SqlHistoryProvider
from tests.certificates import no_certificates  # noqa: F401
from tests.databases import migrated_sqlite
from tests.postgres import migrated  # noqa: F401


@pytest.fixture
def sqlite_file(tmp_path):
    return tmp_path / "chats.db"


@pytest.fixture
def sqlite_url(sqlite_file, request):
    if "migrated" in request.fixturenames:
        return migrated_sqlite(sqlite_file)
    return f"sqlite:///{sqlite_file}"


@pytest.fixture
def pooled_url(postgres, postgres_url):
    with postgres.pooled(postgres_url) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    """An empty database of each kind."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
async def open_store():
    """Opens providers, and closes them after the test."""
    opened = []

    def open_one(database, **options):
        opened.append(SqlHistoryProvider(database, **options))
        return opened[-1]

    yield open_one
    for provider in opened:
        await provider.aclose()


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def store(request, open_store, migrated):  # noqa: F811
    """Each built-in store, empty."""
    if request.param == "memory":
        return InMemoryHistoryProvider()
    return open_store(request.getfixturevalue(f"{request.param}_url"))
