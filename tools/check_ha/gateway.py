"""An HTTPS proxy that serves qaknn under a path, and keeps all that passes through it."""

import json
import ssl
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import requests

_PREFIX = "/indoors"


class Gateway(ThreadingHTTPServer):
    def __init__(self, folder: Path, upstream: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = upstream
        self.url = f"https://127.0.0.1:{self.server_port}{_PREFIX}"
        self.pushes: list[dict[str, Any]] = []
        self.certificate = folder / "gateway.pem"
        key = folder / "gateway.key"
        command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=gateway -addext"
        files = ["-keyout", str(key), "-out", str(self.certificate)]
        subprocess.run(
            [*command.split(), "subjectAltName=IP:127.0.0.1", *files],
            check=True,
            capture_output=True,
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, key)
        self.socket = context.wrap_socket(self.socket, server_side=True)

    @contextmanager
    def running(self) -> Iterator[None]:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        with self:
            try:
                yield
            finally:
                self.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: Gateway

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path != f"{_PREFIX}/api/readings":
            self.send_error(404)
            return
        self.server.pushes.append(json.loads(body))
        headers = {"Authorization": self.headers["Authorization"]}
        url = f"{self.server.upstream}/api/readings"
        try:
            reply = requests.post(url, body, headers=headers, timeout=10)
        except requests.ConnectionError:
            self.send_error(502)
            return
        self.send_response(reply.status_code)
        self.send_header("Content-Type", reply.headers["Content-Type"])
        self.send_header("Content-Length", str(len(reply.content)))
        self.end_headers()
        self.wfile.write(reply.content)

    def log_message(self, *_: Any) -> None:
        pass
