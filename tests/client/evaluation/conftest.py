from tests.client.turns.conftest import start, stream  # noqa: F401
from tests.postgres import migrated  # noqa: F401
