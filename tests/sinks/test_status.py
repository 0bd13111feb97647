import json

from sensord import messages
from sensord.messages import ChannelStatus, SignalStatus, SourceStatus, Status
from sensord.sinks import vitals
from sensord.sinks.status import StatusPage


def test_a_hung_daemon_is_not_healthy_and_its_channels_are_not_idle(monkeypatch):
    channels = [ChannelStatus("a", 1e8, 1e4, "idle", 0.0, observed_s=9.0)]
    status = Status(
        1, "roof", 7, 0, True, "ok", SourceStatus("sim", "streaming"), channels=channels
    )
    status.signals = SignalStatus(count=3, open=0)
    answer = StatusPage(status).routes["/status.json"]
    monkeypatch.setattr(vitals, "STALE_S", 1e9)
    assert messages.decode(answer({}).body) == status
    assert answer({}).content_type == "application/json"

    monkeypatch.setattr(vitals, "STALE_S", -1)
    hung = json.loads(answer({}).body)
    assert (hung["healthy"], hung["channels"][0]["state"]) == (False, "unknown")
    assert "no progress" in hung["summary"] and hung["channels"][0]["observed_s"] == 9
    assert (hung["signals"]["count"], hung["signals"]["open"]) == (3, None)
