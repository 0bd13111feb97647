"""The PMT socket, read by GNU Radio's own parser and its stock ZMQ SUB Message Source."""

import contextlib
import itertools
import json
import math
import signal
import subprocess
from dataclasses import replace

import msgspec
import numpy as np
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

from sensord.errors import InputError
from sensord.messages import Decision, Event, encode
from sensord.sinks.composer import Composer
from sensord.sinks.pmt import PmtPublisher, serialise
from tests.support.daemon import DEADLINE_S, free_port, running, wait_until
from tests.support.findings import batch, findings
from tests.support.findings import signal as found_signal
from tests.support.radios.flowgraph import DEBIAN_PYTHON, need_gnuradio
from tests.support.scenes import BEACON

PARSER = """
import json, sys, pmt
print(json.dumps(pmt.to_python(pmt.deserialize_str(sys.stdin.buffer.read()))))
"""
FLOWGRAPH = """
import itertools, json, sys, time, pmt
from gnuradio import blocks, gr, zeromq
graph, source, store = gr.top_block(), zeromq.sub_msg_source(sys.argv[1]), blocks.message_debug()
graph.msg_connect(source, "out", store, "store")
graph.start()
for index in itertools.count():
    while store.num_messages() <= index:
        time.sleep(0.02)
    assert pmt.is_dict(store.get_message(index))
    print(json.dumps(pmt.to_python(store.get_message(index))), flush=True)
"""


def test_gnu_radio_parses_each_kind_of_value():
    need_gnuradio()
    fields = {"é/": "ü", "": "", "t": True, "f": False, "n": None, "i": -1, "l": 2**62, "d": 0.1}
    data = serialise(fields | {"nan": math.nan})
    parsed = json.loads(subprocess.check_output([DEBIAN_PYTHON, "-I", "-c", PARSER], input=data))
    assert repr(sorted(parsed.items())) == repr(sorted((fields | {"nan": None}).items()))


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=20),
    st.lists(st.integers(0, 20), max_size=4),
)
def test_just_the_changes_are_sent_however_the_batches_are_cut(states, cuts):
    endpoint, expected = f"tcp://127.0.0.1:{free_port()}", []
    whole, last, numbers = batch(states), {}, {"a": itertools.count(), "b": itertools.count()}
    for decision in Composer("roof").decisions(findings(origin_ns=5), whole):
        if last.get(decision.channel) != decision.state:
            last[decision.channel], decision.seq = decision.state, next(numbers[decision.channel])
            expected.append(serialise(msgspec.to_builtins(decision)))

    with zmq.Context() as context, context.socket(zmq.SUB) as client:
        with contextlib.closing(PmtPublisher("roof", endpoint)) as sink:
            client.subscribe(b"")
            client.connect(endpoint)
            assert sink._socket.poll(60_000)
            edges = sorted([0, *cuts, 20])
            for first, stop in itertools.pairwise(edges):
                part = batch(np.array(states[first:stop]), first_sample=1000 * first)
                sink.write(findings([part], origin_ns=5))
            sink._socket.send(b"end")
        client.rcvtimeo = 60_000
        assert list(iter(client.recv, b"end")) == expected


def test_gnu_radio_parses_a_signal_as_its_json_has_it():
    need_gnuradio()
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    found = replace(findings(), signals=[found_signal(5, 9, level_dbfs=-3.0)], full_scale_dbm=-9.0)
    with zmq.Context() as context, context.socket(zmq.SUB) as client:
        with contextlib.closing(PmtPublisher("roof", endpoint)) as sink:
            client.subscribe(b"")
            client.connect(endpoint)
            assert sink._socket.poll(60_000)
            sink.write(found)
        assert client.poll(60_000)
        parsed = subprocess.check_output([DEBIAN_PYTHON, "-I", "-c", PARSER], input=client.recv())
    assert json.loads(parsed) == json.loads(encode(*Composer("roof").signals(found)))


def test_an_endpoint_in_use_is_named():
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    with contextlib.closing(PmtPublisher("a", endpoint)), pytest.raises(InputError, match="pmt"):
        PmtPublisher("b", endpoint)


@contextlib.contextmanager
def flowgraph(endpoint, path):
    """Yield a function that lists the dictionaries so far which have these fields."""
    command = [DEBIAN_PYTHON, "-I", "-c", FLOWGRAPH, endpoint]

    def received(**fields):
        lines = path.read_text().split("\n")[:-1]
        return [m for m in map(json.loads, lines) if fields.items() <= m.items()]

    with (
        path.open("w") as out,
        subprocess.Popen(command, stdout=out, stderr=subprocess.STDOUT) as process,
    ):
        try:
            yield received
        finally:
            process.kill()


def test_a_flowgraph_of_stock_blocks_follows_the_daemon_through_a_reload_and_a_stop(tmp_path):
    need_gnuradio()
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    config = f"{BEACON}[pmt]\nbind = '{endpoint}'\n"
    with running(tmp_path, config) as daemon, flowgraph(endpoint, tmp_path / "out") as received:
        daemon.wait_for(lambda m: isinstance(m, Decision))
        wait_until(lambda: received(type="status", healthy=True), DEADLINE_S)
        end = wait_until(lambda: received(type="event", kind="end"))[0]
        same = daemon.wait_for(lambda m: isinstance(m, Event) and m.seq == end["seq"])
        assert end == json.loads(encode(same))

        daemon.write_config(tmp_path, config + "[[channels]]\ncount = 2")
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: received(channel="ch2", state="idle"))
        assert daemon.stop() == 0
        wait_until(lambda: received(type="decision", channel="ch2")[-1]["state"] == "unknown")
        changes = received(type="decision", channel="band")
    assert [change["seq"] for change in changes] == list(range(len(changes)))
    assert {"idle", "occupied"} <= {c["state"] for c in changes} and changes[-1]["score"] is None
    assert changes[0].keys() == {"type", *Decision.__struct_fields__}
    repeated = {a["state"] for a, b in itertools.pairwise(changes) if a["state"] == b["state"]}
    assert repeated <= {"unknown"}  # which is said again when the source opens


def test_a_second_flowgraph_is_told_a_state_that_has_not_changed():
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    with (
        zmq.Context() as context,
        context.socket(zmq.SUB) as first,
        context.socket(zmq.SUB) as second,
        contextlib.closing(PmtPublisher("roof", endpoint)) as sink,
    ):
        for client in (first, second):
            client.subscribe(b"")
            client.connect(endpoint)
            wait_until(lambda c=client: sink.write(findings([batch([1], "a")])) or c.poll(10))
            assert serialise({"state": "idle"})[:-1] in client.recv()
