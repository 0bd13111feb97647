import contextlib
import socket
from http.client import HTTPConnection

import pytest

from sensord.errors import InputError
from sensord.sinks import http
from sensord.sinks.http import HttpServer, Response
from tests.support.daemon import http_get


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "Mast.lan")
    monkeypatch.setattr(socket, "getfqdn", lambda: "mast.harbour.example")
    with contextlib.closing(HttpServer("127.0.0.1", 0, ["Roof.example"])) as server:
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


@pytest.mark.parametrize(
    ("hosts", "status"),
    [
        ("127.0.0.1 192.0.2.7:80 [::1] [::1]:9556 localhost LOCALHOST.:8080", 200),
        ("mast mast.lan mast.local:9556 mast.harbour.example roof.example:443", 200),
        ("other.example other.example:9556 127.0.0.1.other.example localhost.other.example", 403),
        ("mast.other.example a.roof.example example", 403),
    ],
)
def test_on_loopback_it_answers_only_to_addresses_and_its_own_names(server, hosts, status):
    for host in hosts.split():
        with contextlib.closing(HTTPConnection(*server.server_address, timeout=60)) as client:
            client.request("GET", "/echo?say=secret", headers={"Host": host})
            response = client.getresponse()
            assert (response.status, b"secret" in response.read()) == (status, status == 200), host


def test_a_client_that_names_no_host_is_no_browser_and_is_answered(server):
    with socket.create_connection(server.server_address, 60) as client:
        client.sendall(b"GET /echo?say=hi HTTP/1.0\r\n\r\n")
        with client.makefile("rb") as reply:
            assert reply.read().endswith(b"\r\n\r\nhi")


def test_a_listener_on_the_network_answers_to_any_name(monkeypatch):
    monkeypatch.setattr(HttpServer, "server_bind", lambda _: None)
    monkeypatch.setattr(HttpServer, "server_activate", lambda _: None)
    with contextlib.closing(HttpServer("*", 9556)) as server:
        assert server.answers_to("other.example")
