import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from routing_client.embeddings.local import LocalEmbedder
from routing_client.policies import IntentClassifier
from tests.client.policies.bank import BANK


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("vectors")


@pytest.fixture(scope="session")
def bank(cache):
    return IntentClassifier.from_file(BANK / "nlu.yml", cache_dir=cache)


class EmbeddingsEndpoint(BaseHTTPRequestHandler):
    """Serves the real model's vectors, scaled and out of order, as the protocol allows."""

    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        self.server.requests.append((self.headers, texts))
        rows = [
            {"index": index, "embedding": [*(3 * vector).tolist(), *self.server.shared]}
            for index, vector in enumerate(LocalEmbedder().embed(texts))
        ]
        status, answer = self.server.script.pop(0) if self.server.script else (200, None)
        body = json.dumps(answer or {"data": rows[::-1]}).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), EmbeddingsEndpoint) as server:
        server.requests, server.script = [], []
        server.shared = []  # Numbers that end every vector.
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
