"""Home Assistant's discovery messages: a device, with entities for each channel and for signals."""

from importlib.metadata import version

from sensord import messages
from sensord.sinks.mqtt.topics import Topics, identifier

# Home Assistant takes the text None as unknown. It ignores any other word, and keeps the old state.
_STATE_TEMPLATE = "{{ 'None' if value == 'unknown' else value }}"
# The empty payload that clears a topic can reach an entity before its removal does.
_PERCENT_TEMPLATE = "{{ 'None' if value in ('null', '') else (100 * value | float) | round(2) }}"


class Discovery:
    def __init__(self, topics: Topics, prefix: str) -> None:
        self._topics, self._prefix, release = topics, prefix, version("sensord")
        self.filter = f"{prefix}/+/{topics.node}/+/config"
        self._common = {
            "availability_topic": topics.availability,
            "device": {
                "identifiers": [topics.node],
                "name": topics.sensor,
                "model": "sensord",
                "sw_version": release,
            },
            "origin": {"name": "sensord", "sw_version": release},
        }

    def announce(self, channel: str) -> dict[str, bytes]:
        """The retained payloads, by topic."""
        topics = self._topics
        entities = {
            "binary_sensor": {
                "name": channel,
                "state_topic": topics.state(channel),
                "value_template": _STATE_TEMPLATE,
                "payload_on": "occupied",
                "payload_off": "idle",
                "icon": "mdi:radio-tower",
            },
            "sensor": {
                "name": f"{channel} occupancy",
                "state_topic": topics.occupancy(channel),
                "value_template": _PERCENT_TEMPLATE,
                "unit_of_measurement": "%",
                "state_class": "measurement",
            },
        }
        return {
            f"{self._prefix}/{kind}/{topics.node}/{identifier(channel)}/config": messages.encode(
                {"unique_id": entity["state_topic"], **entity, **self._common}
            )
            for kind, entity in entities.items()
        }

    def announce_signals(self) -> dict[str, bytes]:
        """No channel has these ids, as its underscores are followed by hexadecimal capitals."""
        topic, payloads = self._topics.signal_counts, {}
        for field, name, state_class in [
            ("count", "Signals", "total_increasing"),
            ("open", "Signals on the air", "measurement"),
        ]:
            entity = {
                "unique_id": f"{topic}/{field}",
                "name": name,
                "state_topic": topic,
                "value_template": f"{{{{ value_json.{field} if value else 'None' }}}}",
                "state_class": state_class,
                "icon": "mdi:waveform",
            }
            where = f"{self._prefix}/sensor/{self._topics.node}/_signals_{field}/config"
            payloads[where] = messages.encode(entity | self._common)
        return payloads
