import socket

import pytest

from tests.certificates import no_certificates  # noqa: F401


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """LiteLLM has a default address for everything, and no test may reach one."""
    resolve, elsewhere = socket.getaddrinfo, []

    def guarded(host, *arguments, **keywords):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            elsewhere.append(host)
            raise socket.gaierror("only loopback may be reached")
        return resolve(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert elsewhere == []
