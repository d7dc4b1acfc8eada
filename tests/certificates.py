"""Import `no_certificates` into a conftest.py whose tests speak only plain HTTP."""

import pytest


@pytest.fixture(autouse=True)
def no_certificates(monkeypatch, request):
    """Each new HTTP client would read the machine's certificates, but a folder is read lazily."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(request.config.rootpath / "tests"))
