import dataclasses

import pytest
from sqlalchemy import event

from routing_history.memory import InMemoryHistoryProvider
from routing_history.sql import SqlHistoryProvider
from routing_history.testing import ExtendedHistoryProviderContract, HistoryProviderContract
from tests.history.helpers import application_engine
from tests.history.released import memory as released_memory


class TestMemory(ExtendedHistoryProviderContract):
    @pytest.fixture
    def provider(self):
        return InMemoryHistoryProvider()


class TestStoreFromTheReleasedDocs(ExtendedHistoryProviderContract):
    @pytest.fixture
    def provider(self):
        return released_memory.InMemoryHistoryProvider()


class TestSqliteInMemory(ExtendedHistoryProviderContract):
    @pytest.fixture
    def provider(self):
        return SqlHistoryProvider("sqlite://")


@pytest.mark.usefixtures("migrated")
class TestUrl(ExtendedHistoryProviderContract):
    @pytest.fixture
    def provider(self, url):
        return SqlHistoryProvider(url)

    @pytest.fixture
    def peer(self, url):
        return SqlHistoryProvider(url)


@pytest.mark.usefixtures("migrated")
class TestPooler(ExtendedHistoryProviderContract):
    @pytest.fixture
    def provider(self, pooled_url):
        return SqlHistoryProvider(pooled_url)


class TestApplicationsEngine(ExtendedHistoryProviderContract):
    """Two engines whose transactions are as unlike ours as an application can make them."""

    @pytest.fixture
    def provider(self, url):
        with application_engine(url, isolation_level="AUTOCOMMIT") as engine:
            yield SqlHistoryProvider(engine)

    @pytest.fixture
    def peer(self, url):
        with application_engine(url, isolation_level="SERIALIZABLE") as engine:
            if engine.name == "sqlite":
                event.listen(
                    engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN")
                )
            yield SqlHistoryProvider(engine)


class TestPsycopg2Engine(ExtendedHistoryProviderContract):
    @pytest.fixture
    def provider(self, postgres_url):
        with application_engine(postgres_url.replace("://", "+psycopg2://")) as engine:
            yield SqlHistoryProvider(engine)


def test_ids_keep_their_order_under_a_languages_collation(postgres):
    with postgres.database("LOCALE_PROVIDER icu ICU_LOCALE 'en-US'") as url:
        contract = HistoryProviderContract()
        contract.test_ids_are_exact_and_paged_by_code_point(provider=SqlHistoryProvider(url))


@pytest.mark.parametrize(
    ("mistake", "test"),
    [
        ({"expected": None}, "test_one_of_many_racers_wins"),
        ({"retract": 0}, "test_retractions_stay_on_record"),
        ({"usage": ()}, "test_usage_is_summed_with_no_invented_cost"),
        ({"route": None}, "test_a_route_set_in_mid_turn_stays"),
        ({"notes": {}}, "test_notes_are_merged"),
    ],
)
def test_the_contract_fails_a_provider_that_ignores_part_of_a_commit(mistake, test):
    class Careless(InMemoryHistoryProvider):
        async def commit(self, commit):
            return await super().commit(dataclasses.replace(commit, **mistake))

    provider = Careless()
    fixtures = {"provider": provider} | ({} if "usage" in mistake else {"peer": provider})
    with pytest.raises(AssertionError):
        getattr(HistoryProviderContract(), test)(**fixtures)
