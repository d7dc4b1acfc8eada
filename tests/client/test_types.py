"""What a user's type checker makes of the public signatures."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
from typing import assert_type
from pydantic import BaseModel
from routing_client import RoutePersistingRoutingChatClient

class City(BaseModel):
    name: str

async def ask(client: RoutePersistingRoutingChatClient) -> None:
    reply = await client.get_response("Where?", session_id="s", output_type=City)
    assert_type(reply.value, City | None)
    assert_type((await client.dispatch("Where?", output_type=City)).value, City | None)
    async for update in client.get_streaming_response("Where?", session_id="s", output_type=City):
        if update.response:
            assert_type(update.response.value, City | None)

def ask_blocking(client: RoutePersistingRoutingChatClient) -> None:
    reply = client.sync.get_response("Where?", session_id="s", output_type=City)
    assert_type(reply.value, City | None)
    assert_type(client.sync.get_response("Hi", session_id="s").text, str)
    for update in client.sync.get_streaming_response("Where?", session_id="s", output_type=City):
        if update.response:
            assert_type(update.response.value, City | None)
"""


def test_a_replys_value_has_the_output_type(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    # Run in the project, so that the cache of `make lint` is used.
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", tmp_path / "program.py"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert checked.returncode == 0, checked.stdout
