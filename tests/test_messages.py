import json
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from sensord import frames, messages
from sensord.sinks.composer import Composer
from tests.support.findings import batch, event, findings, signal

ORIGIN_NS = 1_700_000_000 * 10**9


def on_the_wire(message):
    """Strict JSON, as any language reads it: NaN is not allowed."""
    return json.loads(messages.encode(message), parse_constant=lambda name: 1 / 0)


def decisions_of(composer, decided, origin_ns=0):
    return composer.decisions(findings([decided], origin_ns=origin_ns), decided)


def test_a_decision_has_the_documented_fields():
    decisions = decisions_of(Composer("roof"), batch([[0, 1], [1, 2]]), ORIGIN_NS)
    assert on_the_wire(decisions[-1]) == {
        "type": "decision",
        "version": 1,
        "sensor": "roof",
        "seq": 1,
        "time_ns": ORIGIN_NS + 2_000_000,
        "channel": "b",
        "center_hz": 100.01e6,
        "bandwidth_hz": 1e4,
        "start_sample": 1000,
        "end_sample": 2000,
        "state": "occupied",
        "score": 0.2,
        "snr_db": 7.3,
        "detector": "cm-lstm",
    }
    assert [(d["channel"], d["state"], d["score"]) for d in map(on_the_wire, decisions[:3])] == [
        ("a", "unknown", None),
        ("b", "idle", 0.1),
        ("a", "idle", 0.1),
    ]


def test_numbers_run_by_topic_and_count_what_was_not_sent():
    composer = Composer("roof")
    composer.skip(batch([1, 1, 1], ["a"]))
    decisions = decisions_of(composer, batch([[1, 1], [1, 1]]), 0)
    assert [(d.channel, d.seq) for d in decisions] == [("a", 3), ("b", 0), ("a", 4), ("b", 1)]


def test_only_the_end_of_an_event_has_a_duration():
    composer, channel = Composer("roof"), frames.Channel("a", 1e8, 1e4)
    edges = findings([], [event(channel, 1000), event(channel, 1000, 251_000)], ORIGIN_NS)
    start, end = map(on_the_wire, composer.events(edges))
    assert (start["kind"], start["seq"], start["time_ns"]) == ("start", 0, ORIGIN_NS + 10**6)
    assert {key: end[key] for key in end.keys() - start.keys()} == {
        "end_sample": 251_000,
        "duration_s": 0.25,
        "snr_db": None,
        "cut_short": False,
        "level_dbfs": None,
    }
    assert (end["seq"], end["time_ns"]) == (1, ORIGIN_NS + 251 * 10**6)


def test_a_signal_has_the_documented_fields():
    measured = {"id": "s1", "snr_db": 12.345, "level_dbfs": -40.126, "steady_line": True}
    so_far = signal(1000, id="s1", snr_db=11.0, level_dbfs=-41.5)
    edges = [so_far, signal(990, 250_990, 1.0001e8 + 0.04, 9e3, **measured)]
    found = replace(findings(origin_ns=ORIGIN_NS), signals=edges)
    start, end = sent = Composer("roof").signals(found)
    assert on_the_wire(start) == {
        "type": "signal",
        "version": 1,
        "sensor": "roof",
        "seq": 0,
        "time_ns": ORIGIN_NS + 10**6,
        "id": "s1",
        "kind": "start",
        "center_hz": 1e8,
        "bandwidth_hz": 1e4,
        "start_sample": 1000,
        "steady_line": False,
        "snr_db": 11,
        "level_dbfs": -41.5,
    }
    assert on_the_wire(end) == on_the_wire(start) | {
        "seq": 1,
        "time_ns": ORIGIN_NS + 250_990_000,
        "kind": "end",
        "center_hz": 1.0001e8,
        "bandwidth_hz": 9e3,
        "start_sample": 990,
        "steady_line": True,
        "end_sample": 250_990,
        "duration_s": 0.25,
        "snr_db": 12.35,
        "level_dbfs": -40.13,
        "cut_short": False,
    }
    assert [messages.decode(messages.encode(message)) for message in sent] == sent


def test_a_level_is_in_dbm_too_once_the_full_scale_is_known():
    ended = replace(event(frames.Channel("a", 1e8, 1e4), 10, 20), level_dbfs=-40.0)
    events = [event(ended.channel, 10), ended]
    signals = [signal(10, level_dbfs=-30.0), signal(10, 20)]
    found = replace(findings([], events), signals=signals, full_scale_dbm=0.0)
    composer = Composer("roof")
    sent = map(on_the_wire, composer.events(found) + composer.signals(found))
    assert [message.get("level_dbm", "absent") for message in sent] == ["absent", -40, -30, None]


@given(st.lists(st.text("a/%2F", min_size=1, max_size=4), min_size=2, unique=True))
def test_no_channels_topic_starts_anothers(names):
    first, *others = (messages.topic("decision", name) for name in names)
    assert not any(other.startswith(first) or first.startswith(other) for other in others)


@given(st.text(min_size=1))
def test_any_name_survives_the_wire(name):
    (decision,) = decisions_of(Composer(name), batch([2], [name]), 0)
    assert messages.decode(messages.encode(decision)) == decision
