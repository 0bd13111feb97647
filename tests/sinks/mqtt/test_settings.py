"""``[mqtt]`` as ``sensord check`` reads it. Nothing is connected to."""

import importlib.util

import pytest

from sensord.sinks.mqtt.access import read_password
from tests.support.command import exit_status

pytest.importorskip("paho.mqtt", reason="needs the mqtt extra")

LOGIN = 'username = "roof"\npassword_file = "secret"\n'


@pytest.fixture
def check(tmp_path, capsys):
    def check(table, secret=b"hunter2\n"):
        (tmp_path / "secret").write_bytes(secret)
        source = 'name = "a/b"\n[source]\ndriver = "rtl_tcp"\ncenter_hz = "433.92M"\n'
        (tmp_path / "roof.toml").write_text(f"{source}[mqtt]\n{table}")
        status, text = exit_status("check", tmp_path / "roof.toml"), "".join(capsys.readouterr())
        assert "hunter2" not in text
        return status, text

    return check


@pytest.mark.parametrize(
    ("table", "shown"),
    [
        ("", "sensord/a%2Fb/ at 127.0.0.1:1883, no TLS, no login, discovery under homeassistant/"),
        (LOGIN + "discovery = false", "1883, no TLS, as roof, no discovery"),
        (LOGIN + 'host = "broker.invalid"\ntls = true', "broker.invalid:8883, TLS"),
        (LOGIN + 'host = "broker.invalid"\ntls = false', "broker.invalid:1883, no TLS"),
        ('username = "rene\\u0301"', "as ren\u00e9,"),
        ('host = "::1"\nport = 8883', "[::1]:8883, TLS"),
    ],
)
def test_check_shows_where_and_how_it_would_publish(check, table, shown):
    status, text = check(table)
    assert status == 0 and shown in text


@pytest.mark.parametrize(
    ("table", "advice"),
    [
        (LOGIN + 'host = "broker.invalid"', "would cross the network unencrypted"),
        ('password = "hunter2"', "did you mean password_file?"),
        ("password = hunter2\n", "not valid TOML"),
        ('password = "hunter2', "not valid TOML"),
        ('host = "mqtt://roof:hunter2@broker.invalid"', "a name or an address alone"),
        ("host = mqtt://roof:hunter2@broker.invalid\n", "not valid TOML"),
        ('host = "broker.invalid:1883"', "a name or an address alone"),
        ('password_file = "secret"', "needs a username"),
        (LOGIN.replace("secret", "absent"), "No such file"),
        ('ca_file = "secret"', "no PEM certificate"),
        ('ca_file = "absent"', "No such file"),
        ('ca_file = "secret"\ntls = false', "ca_file is for TLS"),
        ('discovery_prefix = "ha/#"', "must be a plain topic"),
        ("port = 0", "mqtt.port"),
        ('[pmt]\nbind = "tcp://127.0.0.1:5556"', "give each its own"),
        ('[pmt]\nbind = "5557"', "must be like tcp://127.0.0.1:5557"),
    ],
)
def test_a_mistake_is_named_and_the_password_is_not(check, table, advice):
    status, text = check(table)
    assert status == 2 and advice in text


@pytest.mark.parametrize(
    "secret",
    [b"", b"roof\nhunter2\n", "hunter2".encode("utf-16"), b"h\0u\0", b"hunter2" * 9999],
    ids=["empty", "two lines", "UTF-16", "UTF-16 with no mark", "huge"],
)
def test_a_password_file_that_holds_something_else_is_refused(check, secret):
    status, text = check(LOGIN, secret)
    assert status == 2 and "mqtt.password_file" in text


@pytest.mark.parametrize("text", ["a é", "a é\n", "\ufeffa é\r\n", "\na é \r\n\r\n"])
def test_a_password_is_the_same_however_an_editor_saved_it(tmp_path, text):
    (tmp_path / "secret").write_bytes(text.encode())
    assert read_password(tmp_path / "secret") == "a é"


def test_a_missing_library_says_what_to_install(check, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *rest: name != "paho" and find(name, *rest)
    )
    status, text = check("")
    assert status == 2 and 'pip install ".[mqtt]"' in text
