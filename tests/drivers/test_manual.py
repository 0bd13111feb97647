"""The radios' pages agree with their drivers."""

import re
from pathlib import Path

import pytest

from sensord.config.file import load_config
from tests.support.radios.catalog import RADIOS

PAGES = Path(__file__).parents[2] / "docs" / "radios"


@pytest.mark.parametrize("name", ["pluto", "kraken", "rtlsdr", "soapy", "gnuradio"])
def test_the_examples_are_valid_and_every_setting_is_listed(name, tmp_path):
    page = (PAGES / f"{name}.md").read_text()
    settings = set()
    for example in re.findall(r"```toml\n(.*?)```", page, re.DOTALL):
        (path := tmp_path / "example.toml").write_text(example)
        config = load_config(path)
        assert config.plan(config.describe_source())
        settings.update(config.source.__struct_fields__)
    table = page.split("| Setting |")[1].split("\n\n")[0]
    first_cells = "".join(re.findall(r"^\|[^|]*", table, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", first_cells)) == settings


def test_the_table_of_radios_names_every_driver():
    rows = re.findall(r"^\|[^|]*\| \[`(\w+)`\]", (PAGES / "README.md").read_text(), re.MULTILINE)
    assert set(rows) == {*RADIOS, "file"}


@pytest.mark.parametrize("name", ["pluto", "kraken", "rtlsdr", "soapy"])
def test_the_services_example_is_valid(name):
    config = load_config(PAGES.parents[1] / "systemd" / "examples" / f"{name}.toml")
    assert config.driver == name and config.plan(config.describe_source())
