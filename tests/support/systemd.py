"""systemd's side of a service: the notification socket, and the unit's system call filter."""

import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

SYSTEMD = Path(__file__).parents[2] / "systemd"

needs_systemd = pytest.mark.skipif(
    not shutil.which("systemd-analyze"), reason="needs systemd's tools: apt install systemd"
)


class Manager(socket.socket):
    def __init__(self, path):
        super().__init__(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.bind(str(path))
        self.heard = []

    def next(self, timeout_s=60):
        self.settimeout(timeout_s)
        self.heard.append(self.recv(4096).decode())
        return self.heard[-1]

    def wait_for(self, start):
        while not self.next().startswith(start):
            pass

    def hears_nothing_more(self):
        """The socket queues a few datagrams, and a live daemon sends four a second."""
        for _ in range(30):
            try:
                self.next(1)
            except TimeoutError:
                return True
        return False


def allowed_system_calls():
    listing = subprocess.check_output(["systemd-analyze", "syscall-filter"], text=True)
    listing = re.sub("#.*", "", listing)
    groups = {name: calls.split() for name, calls in re.findall(r"(@.*)\n((?: .*\n)*)", listing)}

    def expand(names):
        return {call for n in names for call in (expand(groups[n]) if n in groups else [n])}

    allowed, unit = set(), (SYSTEMD / "sensord@.service").read_text()
    for refuse, names in re.findall(r"^SystemCallFilter=(~?)(.*)", unit, re.M):
        calls = expand(names.split())
        allowed = allowed - calls if refuse else allowed | calls
    return allowed


# The two actions are libseccomp's ERRNO(EPERM) and ALLOW.
CONFINED = """
import ctypes, os
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x50001))
for name in os.environ["ALLOWED"].split():
    number = seccomp.seccomp_syscall_resolve_name(name.encode())
    seccomp.seccomp_rule_add(rules, 0x7FFF0000, number, 0)
assert seccomp.seccomp_load(rules) == 0
import sensord.__main__
"""
