"""Reading a file that changes meanwhile."""

import subprocess
import sys

CUT_WHILE_DECODING = """
import os, sys
from pathlib import Path
from sensord.errors import InputError
from sensord.recording import Reader, open_recording
from sensord.recording.layout import Encoding

path, decode = Path(sys.argv[1]), Encoding.decode

def cut_and_decode(*arguments):
    os.truncate(path, 0)
    return decode(*arguments)

Encoding.decode = cut_and_decode
try:
    for block in Reader(open_recording(path), 50_000):
        print(block.end_sample, set(block.samples[0].tolist()))
except InputError as error:
    print(error)
"""


def test_a_file_that_is_cut_under_the_block_in_hand_is_reported(tmp_path):
    (path := tmp_path / "take_1k.cs8").write_bytes(b"\x40\x20" * 100_000)
    command = [sys.executable, "-c", CUT_WHILE_DECODING, path]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    first, message = result.stdout.splitlines()
    assert first == "50000 {(0.5+0.25j)}"
    assert "became shorter while it was read" in message
