"""A small read-only HTTP server. Its threads are bounded, and no client can keep one."""

import contextlib
import logging
import os
import re
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler
from ipaddress import ip_address
from typing import Any, BinaryIO
from urllib.parse import parse_qsl

from sensord.errors import InputError

log = logging.getLogger(__name__)

MAX_CLIENTS = 32
CLIENT_TIMEOUT_S = 10.0
_RETRY_S = 0.1
_PART_BYTES = 1 << 18
_ADDRESS = re.compile(r"\d+(\.\d+){3}|\[.*:.*\]")


@dataclass(frozen=True)
class Response:
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    file: BinaryIO | None = None
    """Sent in place of the body, a part at a time, and then closed."""


Route = Callable[[Mapping[str, str]], Response]
"""Takes the query's parameters. Runs on a client's thread."""


def _fold(name: str) -> str:
    return name.lower().removesuffix(".")


class _Handler(BaseHTTPRequestHandler):
    """HTTP/1.0: one request a connection."""

    server: "HttpServer"
    server_version, sys_version = "sensord", ""
    timeout = CLIENT_TIMEOUT_S

    def do_GET(self) -> None:
        if not all(map(self.server.answers_to, self.headers.get_all("Host", []))):
            advice = b"this sensor does not answer to that name: add it to hosts under [http]\n"
            self._send(Response(advice, status=403))
            return
        path, _, query = self.path.partition("?")
        route = self.server.routes.get(path)
        response = route(dict(parse_qsl(query))) if route else Response(b"not found\n", status=404)
        with response.file or contextlib.nullcontext():
            self._send(response)

    def _send(self, response: Response) -> None:
        file = response.file
        self.send_response(response.status)
        headers = {
            "Content-Type": response.content_type,
            "Content-Length": str(os.fstat(file.fileno()).st_size if file else len(response.body)),
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
            **response.headers,
        }
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)
            while file and (part := file.read(_PART_BYTES)):
                self.server.extend(self.request)
                self.wfile.write(part)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass


class HttpServer(socketserver.ThreadingTCPServer):
    """Binds at once. Add to ``routes``, by exact path, and then ``start``.

    ``hosts`` are the names that it answers to on loopback, besides the host's own.
    """

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 2 * MAX_CLIENTS

    def __init__(self, host: str, port: int, hosts: Iterable[str] = ()) -> None:
        self.routes: dict[str, Route] = {}
        self._clients: dict[Any, float] = {}
        self._reported = False
        self._thread = threading.Thread(target=self.serve_forever, args=[0.1], name="http")
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__(("0.0.0.0" if host == "*" else host, port), _Handler)
        except OSError as error:
            raise InputError(
                f"http.listen: cannot listen on {host}:{port}: {error.strerror}. "
                "Stop the program that has it, or set another address under [http]"
            ) from None
        self._loopback = ip_address(str(self.server_address[0])).is_loopback
        own = socket.gethostname()
        short = own.partition(".")[0]
        self._names = set(map(_fold, ["localhost", host, own, short, f"{short}.local", *hosts]))

    def answers_to(self, host: str) -> bool:
        """Whether to serve this Host header.

        Any web page can point its own name at 127.0.0.1, and then read from here through the
        operator's browser (DNS rebinding). The header shows that name.
        """
        name = _fold(re.sub(r":\d*\Z", "", host.strip()))
        if not self._loopback or name in self._names or _ADDRESS.fullmatch(name):
            return True
        return name == self._qualified_name

    @cached_property
    def _qualified_name(self) -> str:
        """Not looked up at the start, which would then wait for a name server."""
        return _fold(socket.getfqdn())

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        if self._thread.is_alive():
            self.shutdown()
        self.server_close()

    def get_request(self) -> Any:
        """With no file handle for it, a connection stays pending, and the loop would spin."""
        try:
            return super().get_request()
        except OSError:
            time.sleep(_RETRY_S)
            raise

    def process_request(self, request: Any, client_address: Any) -> None:
        """When full, the oldest client makes room: stalled ones must not lock out a scrape."""
        for client in list(self._clients)[: 1 - MAX_CLIENTS]:
            self._cut_off(client)
        self.extend(request)
        super().process_request(request, client_address)

    def extend(self, client: Any) -> None:
        self._clients[client] = time.monotonic() + CLIENT_TIMEOUT_S

    def service_actions(self) -> None:
        """A socket's timeout alone would let a client stay for ever by trickling bytes."""
        for client, deadline in self._clients.copy().items():
            if time.monotonic() > deadline:
                self._cut_off(client)

    def shutdown_request(self, request: Any) -> None:
        self._clients.pop(request, None)
        super().shutdown_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError) and not self._reported:
            self._reported = True
            log.exception("an HTTP request failed; further failures are not logged")

    def _cut_off(self, client: socket.socket) -> None:
        with contextlib.suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)
