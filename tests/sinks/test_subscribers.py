"""Publishers in a process of their own, which has no file handle left."""

import socket
import subprocess
import sys

import pytest

from tests.support.daemon import free_port

SCRIPT = """
import resource, sys, time
from sensord.sinks.{module} import {name}
publisher = {name}("roof", sys.argv[1])
resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
print(flush=True)
began_s = time.monotonic()
while time.monotonic() < began_s + 1 or not publisher.subscribers.shortage:
    time.sleep(0.01)
publisher.close()
"""


@pytest.mark.parametrize(("module", "name"), [("zmq", "Publisher"), ("pmt", "PmtPublisher")])
def test_a_publisher_closes_while_it_cannot_accept_a_connection(module, name):
    """libzmq reports each failure to accept, and blocks once its monitor's queue is full."""
    port = free_port()
    script = SCRIPT.format(module=module, name=name)
    command = [sys.executable, "-c", script, f"tcp://127.0.0.1:{port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            with socket.create_connection(("127.0.0.1", port)):
                assert process.wait(20) == 0
        finally:
            process.kill()
