"""Events, signals, and each channel's state and occupancy, for MQTT.

Windows are too many to publish, and one in a thousand is a false alarm. So a channel is occupied
from the start of an event, and unknown from a window that could not be judged. It is idle once
neither has held from one status to the next.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sensord import messages
from sensord.channels.occupancy import occupied_share
from sensord.config.mqtt import MqttConfig
from sensord.frames import Findings
from sensord.interfaces import Sink
from sensord.messages import ChannelStatus, SignalStatus, StateName, Status
from sensord.sinks.composer import Composer
from sensord.sinks.mqtt.access import check_access
from sensord.sinks.mqtt.discovery import Discovery
from sensord.sinks.mqtt.outbox import Outbox
from sensord.sinks.mqtt.topics import Topics

_TOO_SLOW = (
    "the MQTT broker takes messages more slowly than they come, so events are dropped: "
    "check it and its network, or lower detector.false_alarm"
)


@dataclass(slots=True)
class _Channel:
    state_topic: str
    occupancy_topic: str
    event_topic: str
    state: StateName = "unknown"
    in_event: bool = False
    unsettled: bool = True
    """It has been in an event, or unknown, since the last status."""
    occupancy: float | None = None
    totals: ChannelStatus | None = None
    """As they stood when the present period of occupancy began."""


class MqttSink(Sink):
    """Only fills the outbox, so no broker can hold up the processing thread."""

    def __init__(self, sensor: str, settings: MqttConfig) -> None:
        check_access(settings)
        from sensord.sinks.mqtt.link import BrokerLink

        self._composer, self._topics = Composer(sensor), Topics(sensor)
        self._period_s, self._period_end_s = settings.occupancy_period_s, 0.0
        self._channels: dict[str, _Channel] = {}
        self._plan: list[str] = []
        discovery = Discovery(self._topics, settings.discovery_prefix)
        self._discovery = discovery if settings.discovery else None
        self._finds_signals = False
        self.outbox = Outbox()
        self._dropped, self._dropping = 0, False
        filters = [*self._topics.retained_filters, discovery.filter]
        self.link = BrokerLink(settings, self._topics, filters, self.outbox)

    @property
    def problem(self) -> str:
        """Why messages are not getting through, or nothing."""
        return self.link.problem or (_TOO_SLOW if self._dropping else "")

    def configure(self, settings: Mapping[str, object]) -> None:
        self._period_end_s = 0.0
        for channel in self._channels.values():
            channel.totals = None  # they may start again from 0

    def write(self, findings: Findings) -> None:
        for batch in findings.decisions:
            if not batch.state.all():
                for column in np.flatnonzero(~batch.state.all(axis=0)).tolist():
                    self._unsettle(self._channel(batch.channels[column].name), "unknown")
        for event in self._composer.events(findings):
            channel = self._channel(event.channel)
            channel.in_event = event.kind == "start"
            self._unsettle(channel, "unknown" if event.cut_short else "occupied")
            self.outbox.post(channel.event_topic, messages.encode(event))
        for signal in self._composer.signals(findings):
            self.outbox.post(self._topics.signal, messages.encode(signal))

    def status(self, status: Status) -> None:
        self.link.feed()
        self._dropping, self._dropped = self.outbox.dropped > self._dropped, self.outbox.dropped
        plan = [channel.name for channel in status.channels]
        if (plan, status.signals is not None) != (self._plan, self._finds_signals):
            self._publish_plan(plan, status.signals)
        if period_over := time.monotonic() >= self._period_end_s:
            self._period_end_s = time.monotonic() + self._period_s
        if status.signals:
            self.outbox.retain(self._topics.signal_counts, _counts(status.signals))
        for latest in status.channels:
            channel = self._channels[latest.name]
            unknown = not status.healthy or latest.state == "unknown"
            if unknown or channel.in_event:
                self._unsettle(channel, "unknown" if unknown else "occupied")
            elif channel.unsettled:
                channel.unsettled = False
            else:
                self._show(channel, "idle")
            if period_over or channel.totals is None:
                self._publish_occupancy(channel, latest)

    def close(self) -> None:
        self.link.close()

    def _channel(self, name: str) -> _Channel:
        """Findings may come before the status that lists their channel."""
        if name not in self._channels:
            topics = self._topics
            self._channels[name] = _Channel(
                topics.state(name), topics.occupancy(name), topics.event(name)
            )
        return self._channels[name]

    def _unsettle(self, channel: _Channel, state: StateName) -> None:
        channel.unsettled = True
        self._show(channel, state)

    def _show(self, channel: _Channel, state: StateName) -> None:
        if state != channel.state:
            channel.state = state
            if self._plan:
                self.outbox.retain(channel.state_topic, state.encode())

    def _publish_plan(self, plan: list[str], signals: SignalStatus | None) -> None:
        """``online`` goes last, so that it never vouches for an earlier run's states."""
        self._plan, self._channels = plan, {name: self._channel(name) for name in plan}
        payloads: dict[str, bytes] = {}
        for name, channel in self._channels.items():
            payloads |= self._discovery.announce(name) if self._discovery else {}
            payloads[channel.state_topic] = channel.state.encode()
            payloads[channel.occupancy_topic] = messages.encode(channel.occupancy)
        self._finds_signals = signals is not None
        if signals:
            payloads |= self._discovery.announce_signals() if self._discovery else {}
            payloads[self._topics.signal_counts] = _counts(signals)
        self.outbox.retain_only(payloads | {self._topics.availability: b"online"})

    def _publish_occupancy(self, channel: _Channel, latest: ChannelStatus) -> None:
        before = channel.totals or latest
        observed_s = latest.observed_s - before.observed_s
        if channel.totals and observed_s == 0 and latest.state != "unknown":
            return  # its window is longer than the period
        share = occupied_share(latest.occupied_s - before.occupied_s, observed_s)
        channel.totals, channel.occupancy = latest, share and round(share, 4)
        self.outbox.retain(channel.occupancy_topic, messages.encode(channel.occupancy))


def _counts(signals: SignalStatus) -> bytes:
    return messages.encode({key: getattr(signals, key) for key in ("count", "open", "omitted")})
