"""An S3-compatible server on loopback, which counts what it is asked for."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Thread
from unittest.mock import patch

import fsspec
from moto.server import create_backend_app
from werkzeug.serving import make_server


@dataclass
class Bucket:
    """`requests` has the bytes of each answer. A `fault` changes an answer's status and body."""

    options: dict = field(default_factory=dict)
    requests: list[int] = field(default_factory=list)
    fault: object = None

    def put(self, name: str, data: bytes) -> str:
        fsspec.filesystem("s3", **self.options).pipe(f"scenes/{name}", data)
        self.requests.clear()
        return f"s3://scenes/{name}"


@contextmanager
def bucket() -> Iterator[Bucket]:
    """Meanwhile the environment names only this server, with dummy keys, so that children use it too."""
    own, moto = Bucket(), create_backend_app("s3")

    def counting(environ, start_response):
        begun = []
        body = b"".join(moto(environ, lambda *given: begun.extend(given[:2])))
        status, headers = begun
        if environ["REQUEST_METHOD"] == "GET" and own.fault:
            status, body = own.fault(status, body)
            headers = [(name, str(len(body)) if name == "Content-Length" else text) for name, text in headers]
        own.requests.append(len(body))
        start_response(status, headers)
        return [body]

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, counting, threaded=True)
    Thread(target=server.serve_forever, daemon=True).start()
    endpoint = f"http://127.0.0.1:{server.port}"
    own.options = {"endpoint_url": endpoint, "key": "dummy", "secret": "dummy"}
    environment = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    try:
        with patch.dict(os.environ, environment):
            fsspec.filesystem("s3", **own.options).mkdir("scenes")
            yield own
    finally:
        server.shutdown()
