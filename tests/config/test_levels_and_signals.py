"""``[site]``, ``[signals]`` and the least level."""

import pytest

from sensord.cli.options import configure
from sensord.errors import InputError
from tests.support.command import exit_status

FULL = """
[detector]
min_level_dbm = -90
[signals]
max_per_s = 50
[site]
description = "Harbour roof, discone"
latitude = 53.35
longitude = -6.26
full_scale_dbm = -12.5
"""


@pytest.fixture
def load(tmp_path):
    def load(text=FULL, **options):
        (tmp_path / "roof.toml").write_text(text)
        return configure(tmp_path / "roof.toml", **options)

    return load


def test_an_empty_table_turns_signals_on_and_an_option_keeps_its_keys(load):
    assert load("[detector]").signals is None
    assert load("[signals]").signals == load("[detector]", signals=True).signals is not None
    assert load(signals=True).signals.max_per_s == 50
    assert load(signals=False).signals is None


def test_a_least_level_in_either_unit_takes_the_place_of_the_file_s(load):
    assert load().min_level_dbfs == -77.5
    assert load(min_level_dbfs=-40).min_level_dbfs == -40
    assert load(full_scale_dbm=0).min_level_dbfs == -90
    in_dbfs = "[detector]\nmin_level_dbfs = -40"
    assert load(in_dbfs, min_level_dbm=-70, full_scale_dbm=-10).min_level_dbfs == -60


@pytest.mark.parametrize(
    ("old", "new", "options", "advice"),
    [
        ("full_scale_dbm = -12.5", "", {}, "needs full_scale_dbm under"),
        ("-90", "-5", {}, "is over the full scale"),
        ("-90", "-90\nmin_level_dbfs = -50", {}, "not both"),
        ("dbm = -90", "dbfs = 60", {}, "min_level_dbfs = 60 must be"),
        ("longitude = -6.26", "", {}, "both latitude and longitude"),
        ("53.35", "153.35", {}, "site.latitude = 153.35"),
        ("roof, ", "roof\\u001b", {}, "printable"),
        ("= 50", "= 0", {}, "signals.max_per_s = 0"),
        ("", "", {"min_level_dbfs": float("nan")}, "--min-level-dbfs nan must"),
        ("", "", {"full_scale_dbm": 1e9}, "--full-scale-dbm 1e.09 must"),
    ],
)
def test_a_mistake_is_named(load, old, new, options, advice):
    with pytest.raises(InputError, match=advice):
        load(FULL.replace(old, new), **options)


def test_check_says_what_they_mean(load, tmp_path, capsys):
    load()
    assert not exit_status("check", tmp_path / "roof.toml")
    printed = capsys.readouterr().out
    assert "on, at most 50 a second" in printed
    assert "discone; latitude 53.35, longitude -6.26; 0 dBFS is -12.5 dBm" in printed
    assert "under -77.5 dBFS" in printed
