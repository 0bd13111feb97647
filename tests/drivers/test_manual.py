"""The radios' pages agree with their drivers."""

import re
from pathlib import Path

import pytest

from sensord.config.file import load_config

PAGES = Path(__file__).parents[2] / "docs" / "radios"


@pytest.mark.parametrize("name", ["pluto", "kraken", "rtlsdr", "gnuradio"])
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
