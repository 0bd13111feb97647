"""The metrics, the alert rules and the dashboard, under a real Prometheus."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import pytest
from prometheus_client.parser import text_string_to_metric_families

from sensord.messages import Status
from tests.support.daemon import free_port, http_get, running, wait_until

ROOT = Path(__file__).parents[1]
MONITORING = ROOT / "monitoring"

pytestmark = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")),
    reason="needs Prometheus: apt install prometheus",
)


def promtool(*arguments, **options):
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    config = (
        '[source]\ndriver = "sim"\nantennas = 2\nsample_rate_hz = 0.6e6\n[history]\npath = "h.db"'
    ) + f"\n[signals]\n[site]\nfull_scale_dbm = -10\n[mqtt]\nport = {free_port()}"
    with running(tmp_path_factory.mktemp("daemon"), config, kinds="status") as daemon:
        daemon.wait_for(lambda status: isinstance(status, Status) and status.healthy)
        yield daemon


@pytest.fixture(scope="module")
def query(daemon, tmp_path_factory):
    """The shipped scrape example, with only its port and its pace changed."""
    folder, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{free_port()}"
    example = (MONITORING / "prometheus.yml").read_text()
    config = example.replace(":9556", f":{daemon.ports[1]}").replace("15s", "500ms")
    (folder / "prometheus.yml").write_text(config)
    shutil.copy(MONITORING / "alerts.yml", folder)
    options = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"]

    def query(expression):
        try:
            status, text = http_get(
                f"http://{address}/api/v1/query?{urlencode({'query': expression})}"
            )
        except OSError:
            return []
        assert status in (200, 503), text
        return json.loads(text)["data"]["result"] if status == 200 else []

    with subprocess.Popen(["prometheus", *options, f"--web.listen-address={address}"]) as server:
        try:
            wait_until(lambda: query("count_over_time(sensord_healthy[1m]) >= 4"), 120)
            yield query
        finally:
            server.kill()


def test_promtool_accepts_the_metrics_the_example_and_the_rules(daemon):
    promtool("check", "metrics", input=daemon.get("/metrics")[1])
    promtool("check", "config", MONITORING / "prometheus.yml")
    promtool("test", "rules", MONITORING / "alerts_test.yml")


def test_every_alert_has_a_unit_test():
    alerts = re.findall(r"- alert: (\w+)", (MONITORING / "alerts.yml").read_text())
    tests = (MONITORING / "alerts_test.yml").read_text()
    assert alerts == re.findall(r"alertname: (\w+)\n", tests)  # on a line of its own, it must fire


def test_every_dashboard_query_returns_numbers(query):
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    for target in (target for panel in panels for target in panel["targets"]):
        expression = target["expr"].replace("$instance", ".+").replace("$__rate_interval", "1m")
        values = [series["value"][1] for series in query(expression)]
        assert values and "NaN" not in values, expression


def test_the_alerts_read_series_that_exist(query):
    for name in set(re.findall(r"sensord_\w+", (MONITORING / "alerts.yml").read_text())):
        assert query(name), name
    assert query('up{job="sensord"} == 1')


def test_the_reference_lists_exactly_the_metrics(daemon, tmp_path):
    scan = '[source]\ndriver = "sim"\n[scan]\n[[channels]]\npreset = "ais"\n'
    scan += '[clips]\nfolder = "clips"'
    with running(tmp_path, scan, kinds="status") as scanning:
        scanning.wait_for(lambda status: True)
        text = daemon.get("/metrics")[1] + scanning.get("/metrics")[1]
    served = set(re.findall(r"^# TYPE (sensord_\w+)", text, re.M))
    listed = re.findall(r"^\| `(sensord_\w+)", (ROOT / "docs/metrics.md").read_text(), re.M)
    assert sorted(listed) == sorted(served)


def test_the_metrics_agree_with_each_other(daemon):
    values = {}
    for family in text_string_to_metric_families(daemon.get("/metrics")[1]):
        for name, labels, value, *_ in family.samples:
            if labels.get("channel", "voice") == "voice":
                values[name.removeprefix("sensord_"), labels.get("state")] = value
    window_s = 1024 * 16 / 0.6e6
    occupied, idle = values["decisions_total", "occupied"], values["decisions_total", "idle"]
    assert values["occupied_seconds_total", None] == pytest.approx(occupied * window_s, abs=1e-5)
    observed_s = values["observed_seconds_total", None]
    assert observed_s == pytest.approx((occupied + idle) * window_s, abs=1e-5)
    assert values["input_classified_samples_total", None] == pytest.approx(observed_s * 0.6e6)
    assert values["input_samples_total", None] >= observed_s * 0.6e6 > 0
    assert values["decision_latency_seconds_count", None] >= 4 * (occupied + idle)
