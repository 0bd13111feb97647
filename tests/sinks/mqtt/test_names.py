"""Topics and discovery ids, whatever a user calls a sensor or a channel."""

import json
import re
from urllib.parse import unquote

import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensord.sinks.mqtt.discovery import Discovery
from sensord.sinks.mqtt.topics import Topics

NAMES = st.text("a_2F/%+#.-$ é\u2028\uffff", min_size=1, max_size=6) | st.text(min_size=1)


@given(NAMES, NAMES)
def test_a_name_is_one_level_and_can_be_read_back(sensor, channel):
    topic = Topics(sensor).state(channel)
    assert topic.isprintable() and not set(topic) & set("+#")
    assert [unquote(level) for level in topic.split("/")] == ["sensord", sensor, "state", channel]


@given(NAMES, NAMES)
def test_a_discovery_id_is_legal_and_can_be_read_back(sensor, channel):
    for topic in Discovery(Topics(sensor), "homeassistant").announce(channel):
        match = re.fullmatch(r"homeassistant/\w+/sensord_([\w-]+)/([\w-]+)/config", topic, re.ASCII)
        assert [unquote(part.replace("_", "%")) for part in match.groups()] == [sensor, channel]


@pytest.mark.parametrize(
    ("entity", "payload", "shown"),
    [
        (0, "occupied", "occupied"),
        (0, "idle", "idle"),
        (0, "unknown", "None"),
        (1, "0.1234", "12.34"),
        (1, "0.0", "0.0"),
        (1, "null", "None"),
        (1, "", "None"),
    ],
)
def test_home_assistants_templates_keep_unknown_unknown(entity, payload, shown):
    configs = [*map(json.loads, Discovery(Topics("roof"), "ha").announce("{{ x }}").values())]
    assert (configs[0]["payload_on"], configs[0]["payload_off"]) == ("occupied", "idle")
    assert configs[0]["unique_id"] != configs[1]["unique_id"]
    assert jinja2.Template(configs[entity]["value_template"]).render(value=payload) == shown
