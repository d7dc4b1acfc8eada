import asyncio
import threading
import time
from contextlib import ExitStack, contextmanager

import pytest
import uvicorn

from routing_client.gateway import create_app
from tests.bots import client_for
from tests.certificates import no_certificates  # noqa: F401
from tests.databases import migrated_sqlite
from tests.routes import NATIVE, route_for


class PromptServer(uvicorn.Server):
    """uvicorn looks for its end ten times a second, and then pauses for as long again."""

    async def main_loop(self):
        await self.on_tick(0)
        await asyncio.to_thread(self.stopping.wait)

    async def shutdown(self, sockets=None):
        for listener in self.servers:
            listener.close()
        while self.server_state.connections or self.server_state.tasks:
            for connection in list(self.server_state.connections):
                connection.shutdown()
            await asyncio.sleep(0.002)
        await self.lifespan.shutdown()


@contextmanager
def running(app):
    server = PromptServer(
        uvicorn.Config(app, host="127.0.0.1", port=0, log_config=None, access_log=False, ws="none")
    )
    server.stopping = threading.Event()
    (thread := threading.Thread(target=server.run)).start()
    while not server.started:
        assert thread.is_alive()
        time.sleep(0.005)
    try:
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    finally:
        server.stopping.set()
        thread.join()


@pytest.fixture
def gateway(referee, tmp_path):
    """Starts a gateway and gives its URL. All share one database, and nothing else."""
    with ExitStack() as stack:

        def start(routes=None, keys=None, aliases=None, **settings):
            routes = routes or {name.split()[-1]: route_for(referee, name) for name in NATIVE}
            client = client_for(routes, history=migrated_sqlite(tmp_path / "chats.db"), **settings)
            return stack.enter_context(running(create_app(client, keys=keys, aliases=aliases)))

        yield start
