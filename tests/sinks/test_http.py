import contextlib
import socket

import pytest

from sensord.errors import InputError
from sensord.sinks import http
from sensord.sinks.http import HttpServer, Response
from tests.support.daemon import http_get


@pytest.fixture
def server():
    with contextlib.closing(HttpServer("127.0.0.1", 0)) as server:
        server.routes = {"/echo": lambda query: Response(query["say"].encode())}
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        server.start()
        yield server


def test_routes_go_by_exact_path(server):
    assert http_get(server.url + "/echo?say=a%20b") == (200, "a b")
    assert http_get(server.url + "/echo/more")[0] == 404


def test_idle_connections_cannot_lock_out_a_scrape(server):
    with contextlib.ExitStack() as stack:
        idle = [
            stack.enter_context(socket.create_connection(server.server_address, 60))
            for _ in range(http.MAX_CLIENTS + 8)
        ]
        assert http_get(server.url + "/echo?say=hi") == (200, "hi")
        assert [client.recv(1) for client in idle[:8]] == [b""] * 8


def test_a_port_in_use_is_refused(server):
    with pytest.raises(InputError, match=r"http\.listen: cannot listen .* Address already in use"):
        HttpServer(*server.server_address)
