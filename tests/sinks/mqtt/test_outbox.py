from hypothesis import given, settings
from hypothesis import strategies as st

from sensord.sinks.mqtt.outbox import Outbox

STEPS = st.tuples(
    st.sampled_from(["post", "post", "retain", "plan", "take", "take", "confirm", "lose"]),
    st.sampled_from("abc"),
)


@settings(max_examples=300)
@given(st.lists(STEPS, max_size=40))
def test_the_broker_ends_with_the_latest_values_and_every_event_that_was_not_counted(steps):
    outbox, in_flight = Outbox(max_events=3), []
    wanted, posted, retained, delivered = {}, 0, {}, []

    def confirm(letter):
        if letter.retain:
            retained[letter.topic] = letter.payload
        else:
            delivered.append(int(letter.payload))

    for number, (step, topic) in enumerate(steps):
        payload = b"%d" % number
        if step == "post":
            outbox.post("event", payload)
            posted += 1
        elif step == "retain":
            outbox.retain(topic, payload)
            wanted[topic] = payload
        elif step == "plan":
            outbox.retain_only(wanted := {topic: payload})
        elif step == "take" and (letter := outbox.take()):
            in_flight.append(letter)
        elif step == "confirm" and in_flight:
            confirm(in_flight.pop(0))
        elif step == "lose":
            outbox.restart(in_flight)
            in_flight = []
        assert outbox.queued <= 3
    for letter in [*in_flight, *iter(outbox.take, None)]:
        confirm(letter)
    assert {topic: payload for topic, payload in retained.items() if payload} == wanted
    assert delivered == sorted(set(delivered)) and len(delivered) + outbox.dropped == posted
