import httpx2
import pytest

from tests.client.cli.user import COMMAND
from tests.client.web.visitor import said, submit
from tests.servers import free_port, serving


@pytest.mark.parametrize("workers", [1, 2])
def test_the_page_and_a_turn_are_served(user, workers):
    user.keep_only_the_first_route()
    command = [*COMMAND, "web", "--port", port := free_port(), "--workers", workers]
    with (
        serving(command, port, cwd=user.folder, env=user.env),
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as http,
    ):
        assert http.get("/").headers["content-type"].startswith("text/html")
        assert said(http.post("/api/chat", json={"id": "c"} | submit("q", "Hi"))) == "ok"
    assert user.texts("c") == ["Hi", "ok"]


def test_another_address_is_refused_with_a_remedy(user):
    assert "user=" in user.run("web", "--host", "chat.invalid", status=1).stderr
