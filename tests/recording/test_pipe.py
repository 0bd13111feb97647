import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensord.errors import EndOfStream, InputError
from sensord.recording import Pipe, Reader, open_recording
from sensord.sources.reading import read_blocks


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(path := tmp_path / "iq_433.92M_250k.cu8")
    return path


def connect(path, **settings):
    """Return the source, and the writer's end."""
    source = Pipe(path, **settings)
    assert source.read(0) is None
    return source, path.open("wb", buffering=0)


@given(
    format=st.sampled_from(["cu8", "cs16", "cs32"]),
    antennas=st.integers(1, 5),
    sizes=st.lists(st.integers(1, 700), min_size=1, max_size=12),
)
def test_samples_are_those_of_a_file_however_the_writes_are_cut(
    tmp_path_factory, format, antennas, sizes
):
    folder, rng = tmp_path_factory.mktemp("pipe"), np.random.default_rng(0)
    writes = [rng.bytes(size) for size in (*sizes, 40)]
    settings = dict(format=format, antennas=antennas, sample_rate_hz=1e6)
    (folder / "file").write_bytes(b"".join(writes))
    expected = [block.samples for block in Reader(open_recording(folder / "file", **settings))]

    os.mkfifo(folder / "fifo")
    source, writer = connect(folder / "fifo", **settings)
    with writer:
        blocks = [block for data in writes if writer.write(data) and (block := source.read(0))]
    blocks += read_blocks(source)
    source.close()
    assert [b.first_sample for b in blocks] == [0, *(b.end_sample for b in blocks[:-1])]
    assert all(block.samples.flags.c_contiguous for block in blocks)
    np.testing.assert_array_equal(np.hstack([b.samples for b in blocks]), np.hstack(expected))


def test_a_silent_writer_is_waited_for_and_one_that_leaves_is_the_end(fifo, caplog):
    source, writer = connect(fifo)
    assert (source.info.center_hz, source.info.sample_rate_hz) == (433.92e6, 250e3)
    with writer:
        writer.write(bytes(1001))
        assert source.read(0).end_sample == 500
        assert source.read(0.01) is None
    for _ in range(2):
        with pytest.raises(EndOfStream):
            source.read(1)
    source.close()
    source.close()
    assert caplog.text.count("the last sample is cut off") == 1


def test_describing_a_fifo_does_not_let_its_writer_start(fifo):
    source = Pipe(fifo)
    with pytest.raises(OSError, match="No such device"):
        os.open(fifo, os.O_WRONLY | os.O_NONBLOCK)
    source.close()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "ended with no samples"),
        (b"RIFF\xff\xff\xff\xffWAVE" + bytes(400), "must carry bare IQ"),
        (b"\xfd7zXZ\0" + bytes(20), "must carry bare IQ"),
        (bytes(257) + b"ustar" + bytes(400), "must carry bare IQ"),
    ],
    ids=["empty", "wav", "xz", "tar"],
)
def test_what_is_not_iq_is_refused_even_a_byte_at_a_time(fifo, data, message):
    source, writer = connect(fifo)
    with pytest.raises(InputError, match=message):
        with writer:
            for byte in data:
                writer.write(bytes([byte]))
                assert source.read(0) is None
        source.read(0)
    source.close()
