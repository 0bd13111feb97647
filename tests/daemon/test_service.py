"""What the daemon takes from its configuration as it is put together."""

import contextlib
import socket
from http.client import HTTPConnection

from sensord.config.file import load_config
from sensord.daemon.engine import Engine
from sensord.daemon.service import assemble
from tests.support.daemon import free_port


def test_it_answers_to_the_names_of_a_proxy_and_warns_of_a_stray_range(
    tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr(Engine, "compile", lambda _: None)
    monkeypatch.setattr(socket, "getfqdn", socket.gethostname)
    (path := tmp_path / "roof.toml").write_text(
        '[detector]\nignore = ["868:869M"]\n[history]\nenabled = false\n'
        f'[zmq]\nbind = "tcp://127.0.0.1:{free_port()}"\n'
        f'[http]\nlisten = "127.0.0.1:{free_port()}"\nhosts = ["roof.example"]'
    )
    with assemble(config := load_config(path)):
        for host, status in ("roof.example", 200), ("other.example", 403):
            with contextlib.closing(HTTPConnection(*config.http.address, timeout=60)) as client:
                client.request("GET", "/metrics", headers={"Host": host})
                assert client.getresponse().status == status
    assert "868 MHz to 869 MHz is outside the band" in caplog.text
